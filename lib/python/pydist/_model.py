from __future__ import annotations

import os
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import (Csr, Integers, Label, Reals, csr, flag, integers, is_sparse, key_words, reals,
                      spelled_list)
from ._frames import columns_of, index_of, require_one_order
from ._ranks import Ranks
from ._shocks import after_tables, factors, payoff_tables, terms_of
from ._warnings import warn

State = tuple[int, ...]
Choice = tuple[Any, float, Iterable[tuple[Sequence[int], float]]]

_PROBLEM_KEYS = ("objective", "criterion", "discount", "discount_rate", "horizon", "temperature",
                 "initial", "goal")


def _is_reward(objective: str) -> bool:
    if objective not in ("min", "max"):
        raise ValueError(f'objective takes "min" or "max", and not {objective!r}')
    return objective == "max"


def _either(cost: Any, reward: Any) -> Any:
    if (cost is None) == (reward is None):
        raise ValueError("give either cost= or reward=")
    return cost if reward is None else reward


def _options(terminal: Any, rates: Any, normalize: Any) -> tuple[bool, bool, list[str]]:
    return flag(rates, "rates"), flag(normalize, "normalize"), spelled_list(terminal)


def _require_function(given: Any, name: str) -> None:
    if not callable(given):
        raise ValueError(f"{name}: must be a function, and not {type(given).__name__}")


def _require_state_order(arrays: dict[str, Any], states: Sequence[Label],
                         actions: Sequence[Label]) -> None:
    """For arrays that have a row for each state, or for each state and action."""
    indexes = {f"the rows of {name}": index_of(array) for name, array in arrays.items()}
    for name, index in indexes.items():
        if index is None:
            continue
        expected: Iterable[Label] = states
        if len(index) != len(states):
            expected = list(product(states, actions)) if index.nlevels > 1 else range(len(index))
        require_one_order({name: index, "the model's states": expected})
    require_one_order(indexes)
    require_one_order({"the columns of the payoffs": columns_of(arrays["the payoffs"]),
                       "the model's actions": actions})


def _require_column_order(P: Any, states: int) -> None:
    if (columns := columns_of(P)) is not None:
        require_one_order({"the columns of P": columns, "the model's states": range(states),
                           "its rows": index_of(P)})


def _payoff_table(payoffs: ArrayLike, states: int, actions: int) -> Reals:
    table = reals(payoffs, "payoffs")
    if table.shape == (states,) and actions > 1:
        return np.repeat(table, actions)
    if table.shape not in ((states, actions), (states * actions,)):
        raise ValueError(f"payoffs: their shape is {table.shape}, but P has {states} states and "
                         f"{actions} actions\n  fix: give a row a state, and a column an action")
    return table.reshape(-1)


def _rows_by_state(P: Any, states: int | None = None) -> tuple[Csr, int]:
    """The rows of some states, by default of all, and how many actions each has."""
    rows, shape = csr(P, "P"), P.shape if is_sparse(P) else np.shape(P)
    states = rows.width if states is None else states
    if states == 0 or rows.rows == 0 or rows.rows % states or shape[:-2] not in ((), (states,)):
        raise ValueError(f"P: its shape is {shape}, which is not (states * actions, S) or (states, "
                         f"actions, S) for {states} states\n  fix: put the transitions of state s "
                         "and action a in row s * actions + a")
    return rows, rows.rows // states


def _rows_of_block(P: Any, payoffs: Any, block: range | None = None) -> tuple[_core.Rows, int]:
    """The rows of these states, by default of all, and how many states the model has."""
    rows, actions = _rows_by_state(P, None if block is None else len(block))
    states = range(rows.width) if block is None else block
    table = _payoff_table(payoffs, len(states), actions)
    _require_state_order({"P": P, "the payoffs": payoffs}, states, range(actions))
    _require_column_order(P, rows.width)
    return _core.Rows(*rows[:3], table, actions, states.start), rows.width


class _Pairs(NamedTuple):
    states: Integers
    actions: Integers
    labels: Any  # of the rows, if they came from pandas


def _rows_of_pairs(P: Any, given: Any, listed: Any) -> tuple[_core.Rows, int, _Pairs]:
    if not hasattr(listed, "__len__") or len(listed) != 2 or hasattr(listed, "columns"):
        raise ValueError("pairs: must be (states, actions), with an item of each for a row of P")
    rows, payoffs = csr(P, "P"), reals(given, "payoffs")
    states, actions = (integers(numbers, "pairs") for numbers in listed)
    if not states.shape == actions.shape == payoffs.shape == (rows.rows,):
        raise ValueError(f"pairs: P has {rows.rows} rows, and each needs one state, one action and "
                         "one payoff")
    if np.any(states >= rows.width):
        raise ValueError(f"pairs: a state is {states.max()}, and the last is {rows.width - 1}")
    indexes = dict(zip(("the payoffs", "the pairs' states", "the pairs' actions", "the rows of P"),
                       map(index_of, (given, *listed, P))))
    require_one_order(indexes)
    require_one_order({"the columns of P": columns_of(P), "the model's states": range(rows.width)})
    labels = next((index for index in indexes.values() if index is not None), None)
    order = np.argsort(states << 31 | actions, kind="stable").astype(np.int64)
    return (_core.Rows(*rows[:3], payoffs, states[order], actions[order], order), rows.width,
            _Pairs(states, actions, labels))


def parsed_labels(labels: list[str]) -> list[Any]:
    try:
        numbers: list[Any] = [int(label) for label in labels]
    except ValueError:
        return labels
    return numbers if list(map(str, numbers)) == labels else labels


class Model:
    """A Markov decision process, which never changes. It keeps its own copy of the arrays.

    `P` is sparse of shape (S * A, S), with state s and action a in row s * A + a, or dense of shape
    (S, A, S). Give either `cost` or `reward`, of shape (S, A). With `pairs=(s, a)`, P and the
    payoffs have one row for each listed pair. An action is unavailable where its row is empty, its
    cost is inf or its reward is -inf.

    `terminal` lists the states where the process ends. `normalize` rescales rows whose sum is not
    1. With `rates`, P holds the rates of a continuous-time model, and payoffs are for a unit of
    time. With `comm`, an mpi4py communicator, each rank keeps one block of the states.
    """

    _pairs: _Pairs | None = None
    _axes: tuple[Any, Any] = (None, None)  # the labels of the first payoffs, if from pandas
    _has_tuples = False
    _sums_payoffs = False
    _default_keys: dict[str, Any] = {}

    def __init__(self, P: Any, *, cost: ArrayLike | None = None, reward: ArrayLike | None = None,
                 pairs: tuple[ArrayLike, ArrayLike] | None = None,
                 terminal: Iterable[int] | int | None = None, normalize: bool = False,
                 rates: bool = False, comm: Any = None) -> None:
        def prepare() -> tuple[_core.Rows, int, tuple[bool, bool, list[str]]]:
            given = _either(cost, reward)
            if pairs is None:
                rows, states = _rows_of_block(P, given)
                self._axes = index_of(given), columns_of(given)
            else:
                rows, states, self._pairs = _rows_of_pairs(P, given, pairs)
            return rows, states, _options(terminal, rates, normalize)

        self._ranks = Ranks(comm)
        rows, states, options = self._ranks.agree(prepare)
        self._model = _core.from_blocks(states, lambda first, last: rows, reward is not None,
                                        *options, self._ranks.core)
        warn([], self._ranks)

    @classmethod
    def _of(cls, model: _core.Model, /, **known: Any) -> Model:
        made = cls.__new__(cls)
        vars(made).update(known, _model=model)
        warn([], made._ranks)
        return made

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, comm: Any = None, **keys: Any) -> Model:
        """Read any format of `dist vi-solve`, with its [model] keys as keywords.

        Keys that state the problem, such as `discount`, become the defaults of `solve`. With
        `comm`, each rank reads only its own block.
        """
        defaults = {key: keys.pop(key) for key in _PROBLEM_KEYS if key in keys}

        def prepare() -> tuple[bytes, list[tuple[str, str]]]:
            if defaults.get("criterion") == "reach" or "goal" in defaults:
                keys.update(criterion="reach", goal=defaults.get("goal"))
            return os.fsencode(path), key_words(keys)

        ranks = Ranks(comm)
        model = _core.read(*ranks.agree(prepare), ranks.core)
        warn(model.warnings)
        return cls._of(model, _ranks=ranks, _default_keys=defaults)

    @classmethod
    def from_blocks(cls, states: int, block: Callable[[int, int], tuple[Any, ArrayLike]], *,
                    objective: str = "min", terminal: Iterable[int] | int | None = None,
                    normalize: bool = False, rates: bool = False, comm: Any = None) -> Model:
        """Build a model from `block(first, last)`, which returns the rows of P and the payoffs of
        the states first, ..., last - 1. They are costs for "min", and rewards for "max".

        It is called for one piece of the states after another, so that the whole of P never exists.
        With `comm`, each rank calls it only for its own states.
        """
        def rows_of(first: int, last: int) -> _core.Rows:
            P, payoffs = block(first, last)
            rows, width = _rows_of_block(P, payoffs, range(first, last))
            if width != states:
                raise ValueError(f"P: has {width} columns, and the model has {states} states")
            return rows

        def prepare() -> tuple[int, bool, tuple[bool, bool, list[str]]]:
            _require_function(block, "block")
            count = integers(states, "states", least=1).item()
            return count, _is_reward(objective), _options(terminal, rates, normalize)

        ranks = Ranks(comm)
        count, is_reward, options = ranks.agree(prepare)
        return cls._of(_core.from_blocks(count, rows_of, is_reward, *options, ranks.core),
                       _ranks=ranks)

    @classmethod
    def from_shocks(cls, after: Any, shock: Any, *, cost: Any = None, reward: Any = None,
                    terminal: Iterable[int] | int | None = None, normalize: bool = False,
                    comm: Any = None) -> Model:
        """Build a model in which a choice is followed by a shock, without its transition matrix.

        Action a in state s draws the next state from row `after[s, a]` of `shock`, which is dense,
        sparse, or a tuple of such matrices that stands for their Kronecker product. `after` and
        the payoffs are broadcast to (S, A), and a tuple of arrays stands for their sum. Where the
        payoff makes an action unavailable, `after` may be any whole number.

        With `comm`, every rank gives the same arguments, and keeps one block of the states.
        """
        def prepare() -> tuple[Any, ...]:
            matrices = factors(shock)
            states = prod(matrix.width for matrix in matrices)
            rows = after_tables(after, states)
            payoffs = payoff_tables(_either(cost, reward), states)
            actions = max(table.shape[1] for table in rows + payoffs)
            return (actions, terms_of(rows, "after", actions), matrices,
                    terms_of(payoffs, "payoffs", actions), reward is not None,
                    *_options(terminal, False, normalize), ranks.core)

        ranks = Ranks(comm)
        return cls._of(_core.from_shocks(*ranks.agree(prepare)), _ranks=ranks, _sums_payoffs=True)

    @classmethod
    def explore(cls, start: Sequence[int], step: Callable[[State], Iterable[Choice]], *,
                objective: str = "min", comm: Any = None) -> Model:
        """Build the model of the states that can be reached from `start`, a tuple of integers.

        `step(state)` returns [(action, payoff, [(next_state, probability), ...]), ...]. An action
        is a number or a word. A state with no action is terminal.
        """
        def prepare() -> tuple[list[int], bool]:
            _require_function(step, "step")
            return _core.state_of(start), _is_reward(objective)

        ranks = Ranks(comm)
        first, is_reward = ranks.agree(prepare)
        return cls._of(_core.explore(first, step, is_reward, ranks.core), _ranks=ranks,
                       _has_tuples=True)

    def with_payoff(self, payoffs: Any) -> Model:
        """The model with other costs or rewards, of the same shape. It shares the transitions, and
        all that was prepared for solving them, unless other actions become unavailable. A model
        from `from_shocks` takes them in the same forms as that does."""
        if self._sums_payoffs:
            terms = self._ranks.agree(
                lambda: terms_of(payoff_tables(payoffs, self.states), "payoffs", self.actions))
            return self._of(self._model.with_payoff(terms), **vars(self))
        labels = self._labels_for(payoffs)
        table = self._ranks.agree(lambda: self._table_of(payoffs, labels))
        return self._of(self._model.with_payoff([(table, True, True)]), **vars(self))

    def _table_of(self, payoffs: Any, labels: list[Label] | None) -> Reals:
        """New payoffs, for each state and action."""
        if self._sums_payoffs:
            terms = terms_of(payoff_tables(payoffs, self.states), "payoffs", self.actions)
            return sum((term[0] for term in terms), np.zeros((self.states, self.actions)))
        if self._pairs is None:
            if labels is not None:
                _require_state_order({"the payoffs": payoffs}, labels, self.action_labels)
            for first, given in zip(self._axes, (index_of(payoffs), columns_of(payoffs))):
                require_one_order({"the payoffs": given, "the model's first ones": first})
            return _payoff_table(payoffs, self.states, self.actions)
        states, actions, index = self._pairs
        listed = reals(payoffs, "payoffs")
        if listed.shape != states.shape:
            raise ValueError(f"payoffs: their shape is {listed.shape}, and the model has "
                             f"{len(states)} pairs")
        require_one_order({"the payoffs": index_of(payoffs),
                           "the pairs": range(len(states)) if index is None else index})
        table = np.zeros((self.states, self.actions))
        table[states, actions] = listed
        return table

    def _labels_for(self, array: Any) -> list[Label] | None:
        """Collective. The states' labels, if any rank has an index to compare with them."""
        return self.labels if any(self._ranks.gather(lambda: index_of(array) is not None)) else None

    @property
    def states(self) -> int:
        """How many states there are."""
        return self._model.states

    @property
    def actions(self) -> int:
        """One more than the largest action."""
        return self._model.actions

    @property
    def transitions(self) -> int:
        """How many transitions there are."""
        return self._model.transitions

    @cached_property
    def labels(self) -> list[Label]:
        """The states' labels, in the order of a solution's values. Collective, when first read."""
        labels = self._model.state_labels()
        if self._has_tuples:
            return [tuple(map(int, label.split(","))) for label in labels]
        return parsed_labels(labels)

    @cached_property
    def action_labels(self) -> list[Label]:
        """The label of each action of a policy. Whole numbers from 0 are their own labels."""
        return parsed_labels(self._model.action_labels())

    def __repr__(self) -> str:
        return f"<pydist.Model of {self.states:,} states and {self.transitions:,} transitions>"
