"""Hands a raw DataFrame, column by column, to the encoder of `dist ps-train`."""

from __future__ import annotations

from collections import Counter
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import items, plain, spelled_list
from ._frames import index_of, is_frame, require_one_order, with_columns
from ._labels import EXACT
from ._ranks import Ranks


def _is_category(column: Any) -> bool:
    return bool(column.dtype.name == "category")


def is_raw(X: Any) -> bool:
    """Whether this is a DataFrame with words, categories, dates or gaps."""
    return is_frame(X) and any(
        _is_category(column) or column.dtype.kind in "mM" or column.hasnans
        or (column.dtype.kind not in "biufc"
            and any(isinstance(cell, (str, bytes)) for cell in column))
        for _, column in X.items())


def _moment(cell: object) -> str:
    """By itself, since pandas would write it as its neighbours suggest."""
    return str(cell).removesuffix(" 00:00:00")


def _word(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, (Real, Decimal)) and not isinstance(cell, (Integral, np.floating)):
        return str(float(cell))  # a Fraction would spell itself 1/2
    return str(cell)


def _add_column(frame: _core.Frame, name: Any, column: Any, is_listed: bool) -> None:
    kind, numbers, codes, words = column.dtype.kind, np.empty(0), np.empty(0), []
    if kind == "c":
        raise ValueError(f"X: the column {name!r} holds complex numbers")
    if kind in "iuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    # Long integers may be identifiers, which must keep their digits.
    if kind not in "iuf" or (kind != "f" and (np.abs(numbers) >= EXACT).any()):
        numbers = np.empty(0)
        try:
            codes, cells = column.factorize()
        except TypeError:
            raise ValueError(f"X: the column {name!r} holds lists or such\n  fix: give each cell "
                             "one word or number") from None
        words = [_word(cell).encode() for cell in (map(_moment, cells) if kind in "mM" else cells)]
    frame.add(str(name).encode(), plain(numbers, np.float64), plain(codes, np.int32), words,
              is_listed, column.dtype.name.lower() == "float32")


class Table(NamedTuple):
    """How a frame is read, alike on every rank."""

    columns: list[Any]
    categorical: tuple[Any, ...] = ()
    missing: tuple[str, ...] = ()
    hash_bits: int = 0
    label: str = ""

    def frame_of(self, X: Any) -> _core.Frame:
        """What is no DataFrame yet may be a dict of columns, or rows that go by position."""
        import pandas

        if isinstance(X, dict):
            require_one_order({f"column {name!r}": index_of(cells) for name, cells in X.items()})
            X = pandas.DataFrame(X)
        elif isinstance(X, list) and X and hasattr(X[0], "keys"):
            X = pandas.DataFrame(X)
        elif not is_frame(X):
            rows = items(X, "X")
            if rows.shape != (0,) and rows.shape[1:] != (len(self.columns),):
                raise ValueError(f"X: its shape is {rows.shape}, and the model takes rows of "
                                 f"{len(self.columns)} columns\n  fix: give a DataFrame")
            X = pandas.DataFrame(rows if rows.size else None, columns=self.columns)
        X = with_columns(X, self.columns)
        frame = _core.Frame(len(X), [mark.encode() for mark in self.missing], self.hash_bits,
                            self.label.encode())
        for name, column in X.items():
            _add_column(frame, name, column, name in self.categorical)
        return frame


def _named(given: Any, key: str, names: list[Any]) -> list[Any]:
    listed = [] if given is None else [given] if np.isscalar(given) else list(given)
    for name in listed:
        if name not in names:
            raise ValueError(f"{key}: X has no column {name!r}\n  fix: give a column's name")
    return listed


def take_table(X: Any, y: Any, names: list[Any] | None, keys: dict[str, Any],
               ranks: Ranks) -> Table | None:
    """Collective. Takes a table's keywords out of `keys`. None if X is taken as an array."""
    given = {key: keys.pop(key, None) for key in ("categorical", "ignore", "missing", "hash_bits")}
    asked = next((key for key, value in given.items() if value is not None), None)
    is_scaled = is_frame(X) and keys.get("standardize") is True
    if not any(ranks.gather(lambda: bool(asked) or is_scaled or is_raw(X))):
        return None

    def mine() -> tuple[Table, list[Any], Any]:
        if names is None:
            raise ValueError(f"{asked}: X must be a DataFrame" if asked else "X: it has no columns")
        for name, count in Counter(map(str, names)).items():
            if count > 1:
                raise ValueError(f"X: {count} columns are named {name!r}\n  fix: rename them")
        bits = given["hash_bits"]
        if bits is not None and bits not in range(1, 31):
            raise ValueError(f"hash_bits: must be from 1 to 30, and not {bits!r}")
        ignored = _named(given["ignore"], "ignore", names)
        table = Table([name for name in names if name not in ignored],
                      tuple(_named(given["categorical"], "categorical", names)),
                      tuple(spelled_list(given["missing"])), int(bits or 0))
        typed = [name for name, column in X.items() if _is_category(column)] if is_frame(X) else []
        return table, typed, getattr(y, "name", None)

    tables, typed, labels = zip(*ranks.gather(mine))
    table: Table = tables[0]
    if any(other != table for other in tables):
        raise ValueError("the options differ from rank to rank")
    label = next((name for name in labels if isinstance(name, str)), "")
    return table._replace(categorical=sum(map(tuple, typed), table.categorical),
                          label="" if label in table.columns else label)
