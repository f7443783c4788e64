"""The arguments of Model.from_shocks, where a tuple stands for a sum or a Kronecker product."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from ._arrays import Csr, Integers, csr, integers, is_sparse, plain, reals
from ._frames import columns_of, index_of, require_one_order

Term = tuple[NDArray[Any], bool, bool]  # its items, and whether they vary by state and by action


def factors(shock: Any) -> list[Csr]:
    if isinstance(shock, list) and any(is_sparse(row) or np.ndim(row) > 1 for row in shock):
        raise ValueError("shock: is a list of matrices\n  fix: give a tuple, which stands for "
                         "their Kronecker product")
    matrices = shock if isinstance(shock, tuple) else (shock,)
    if not matrices:
        raise ValueError("shock: is an empty tuple")
    found = []
    for matrix in matrices:
        rows = csr(matrix, "shock")
        if not is_sparse(matrix) and np.ndim(matrix) != 2:
            raise ValueError(f"shock: its shape is {np.shape(matrix)}, which is not that of a "
                             "matrix")
        require_one_order({"the rows of shock": index_of(matrix), "after": range(rows.rows)})
        require_one_order({"the columns of shock": columns_of(matrix),
                           "the model's states": range(rows.width)})
        found.append(rows)
    return found


def _signed(array: Any, name: str) -> Integers:
    """Post-decision states may be many more than states, and a term of one may be negative."""
    if type(array) is not np.ndarray or array.dtype.kind not in "iu":
        return integers(array, name, least=1 - 2**31)
    if array.size and max(-int(array.min()), int(array.max())) > 2**53:
        raise ValueError(f"{name}: holds a number beyond 2**53")
    return plain(array, np.int64)


def _tables(given: Any, name: str, convert: Callable[[Any, str], NDArray[Any]], states: int,
            lone_by_state: bool = False) -> list[NDArray[Any]]:
    terms = given if isinstance(given, tuple) else (given,)
    if isinstance(given, tuple) and (not given or any(isinstance(term, (tuple, list))
                                                      for term in given)):
        raise ValueError(f"{name}: a tuple stands for the sum of its arrays\n  fix: make each "
                         "term, or the whole table, a NumPy array")
    tables = []
    for term in terms:
        table, rows, columns = convert(term, name), index_of(term), columns_of(term)
        if lone_by_state and table.shape == (states,):
            table = table[:, None]
        elif table.ndim < 2:
            table, rows, columns = table.reshape(1, -1), None, rows
        if table.ndim > 2 or table.size == 0 or len(table) not in (1, states):
            raise ValueError(f"{name}: its shape is {np.shape(term)}, and shock has {states} "
                             "columns\n  fix: give a row a state, and a column an action")
        require_one_order({f"the rows of {name}": rows, "the model's states": range(states)})
        require_one_order({f"the columns of {name}": columns,
                           "the model's actions": range(table.shape[1])})
        tables.append(table)
    return tables


def after_tables(after: Any, states: int) -> list[NDArray[Any]]:
    return _tables(after, "after", _signed, states)


def payoff_tables(payoffs: Any, states: int) -> list[NDArray[Any]]:
    tables = _tables(payoffs, "payoffs", reals, states, not isinstance(payoffs, tuple))
    if len(tables) > 1 and sum(map(_largest_finite, tables)) == np.inf:
        raise ValueError("payoffs: their terms may add up to more than float64 holds\n  fix: "
                         "change the units")
    return tables


def _largest_finite(table: NDArray[Any]) -> float:
    finite = np.isfinite(table)
    return float(max(table.max(initial=0, where=finite), -table.min(initial=0, where=finite)))


def terms_of(tables: list[NDArray[Any]], name: str, actions: int) -> list[Term]:
    for table in tables:
        if table.shape[1] not in (1, actions):
            raise ValueError(f"{name}: has {table.shape[1]} columns, and the model has {actions} "
                             "actions\n  fix: give a row a state, and a column an action")
    return [(table, len(table) > 1, table.shape[1] > 1) for table in tables]
