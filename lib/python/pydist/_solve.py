from __future__ import annotations

import os
from functools import cached_property
from typing import Any, Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Label, Reals, integers, items, reals, spelled, spelled_list
from ._controller import Controller, controller_of, moves_of
from ._frames import columns_of, index_of, require_one_order
from ._model import Model
from ._warnings import warn


class Solution:
    """An answer within the tolerance.

    Under a finite horizon, each array has the stage as a first axis. If the model has a
    communicator, an array is gathered on every rank when it is first read, so all must read it.
    """

    def __init__(self, model: Model, solution: _core.Solution) -> None:
        self._states, self._actions, self._solution = model.states, model.actions, solution

    def _shaped(self, array: NDArray[Any], *last: int) -> NDArray[Any]:
        stages = self._solution.stages
        return array.reshape(*([stages] if stages else []), self._states, *last)

    @cached_property
    def values(self) -> Reals:
        """Each state's value; under "average", its bias."""
        return self._shaped(self._solution.values())

    @cached_property
    def policy(self) -> NDArray[np.int32]:
        """Each state's action, or -1 if it is terminal. With shocks, the likeliest action."""
        return self._shaped(self._solution.policy())

    @property
    def value(self) -> float | None:
        """The value at `initial`, or at the model's own initial state; None if there is neither.

        Under a finite horizon it is that of the first stage, and under "average" the gain.
        """
        return self._solution.value

    @property
    def error_bound(self) -> float:
        """No value is further than this from the exact one; under "average", no gain is."""
        return self._solution.error_bound

    @property
    def gain(self) -> float | None:
        """The long-run payoff for a step, or for a unit of time, under "average".

        It is that of the initial state, or of all states if they share one, and otherwise None.
        """
        return self._solution.gain

    @cached_property
    def gains(self) -> Reals | None:
        """Each state's own gain under "average", and otherwise None."""
        gains = self._solution.gains()
        return gains if len(gains) else None

    @property
    def iterations(self) -> int:
        """How many iterations the solver took."""
        return self._solution.iterations

    def q_values(self) -> Reals:
        """Of shape (S, A), with the worst infinity where an action is unavailable."""
        return self._shaped(self._solution.q_values(), self._actions)

    def choice_probabilities(self) -> Reals:
        """Of shape (S, A): the probability of each action, which is 0 or 1 without shocks."""
        return self._shaped(self._solution.choice_probabilities(), self._actions)

    def distribution(self) -> Reals:
        """The long-run share of time in each state, from `initial` or else from a uniform start."""
        return self._solution.distribution()

    def reached(self) -> Controller:
        """The policy, in just the states that it reaches from the initial one."""
        return controller_of(self._solution.reached())

    def __repr__(self) -> str:
        return f"<pydist.Solution of {self._states:,} states, within {self.error_bound:.1e}>"


def _require_model(model: Model) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a pydist.Model, and not {type(model).__name__}")


def _by_stage(model: Model, payoffs: Any, horizon: Any,
              labels: list[Label] | None) -> Callable[[int], Reals]:
    """A function from the stage to its checked table."""
    if callable(payoffs):
        def table_at(stage: int) -> Reals:
            given = payoffs(stage)
            try:
                return model._table_of(given, labels)
            except ValueError as error:
                raise ValueError(f"stage_payoffs: at stage {stage}, {error}") from None

        return table_at
    stages = reals(payoffs, "stage_payoffs")
    if stages.ndim < 2 or horizon not in (None, len(stages)):
        raise ValueError(f"stage_payoffs: their shape is {stages.shape}, and the horizon is "
                         f"{horizon}\n  fix: give an array (horizon, states, actions)")
    return _by_stage(model, stages.__getitem__, horizon, None)


def _options(model: Model, keys: dict[str, Any], labels: list[Label] | None) -> _core.SolveOptions:
    keys = {key: value for key, value in (model._default_keys | keys).items() if value is not None}
    for key in ("init", "terminal_values"):
        if isinstance(keys.get(key), (str, os.PathLike)):
            keys[f"{key}_file"] = os.fsencode(keys.pop(key))
        elif key in keys:
            keys[key] = reals(keys[key], key)
            if keys[key].size == 0:
                raise ValueError(f"{key}: it has 0 items, but the model has {model.states} states")
    if "stage_payoffs" in keys:
        keys["stage_payoffs"] = _by_stage(model, keys["stage_payoffs"], keys.get("horizon"), labels)
    if "initial" in keys:
        keys["initial"] = spelled(keys["initial"])
    for key in ("terminal", "goal"):
        if key in keys:
            keys[key] = spelled_list(keys[key], model._has_tuples)
    return _core.SolveOptions(keys)


def _answer(model: Model, keys: dict[str, Any],
            policy: Callable[[], Any]) -> Solution:
    ranks = model._ranks
    # So may reading the labels, which a pandas object's index must agree with.
    may_have_index = ranks.gather(lambda: callable(keys.get("stage_payoffs"))
                                  or index_of(keys.get("terminal_values")) is not None)
    labels = model.labels if any(may_have_index) else None
    # Reading a solution's values may take all ranks.
    from_solution = ranks.gather(lambda: isinstance(keys.get("init"), Solution))
    if any(from_solution):
        if not all(from_solution):
            raise ValueError("init: is a Solution on only some ranks\n  fix: give every rank the "
                             "same")
        keys["init"] = keys["init"].values

    def prepare() -> tuple[Any, _core.SolveOptions]:
        require_one_order({"terminal_values": index_of(keys.get("terminal_values")),
                           "the model's states": labels})
        return policy(), _options(model, keys, labels)

    solution = _core.solve(model._model, *ranks.agree(prepare))
    warn(solution.warnings, ranks)
    return Solution(model, solution)


def _action_numbers(model: Model, policy: Any) -> NDArray[np.int32]:
    actions = items(policy, "policy")
    if actions.ndim not in (1, 2) or actions.shape[-1] != model.states:
        raise ValueError(f"policy: its shape is {actions.shape}, but the model has {model.states} "
                         "states")
    if actions.dtype.kind in "UOT":
        numbers = {"": -1, "None": -1, "-1": -1}
        numbers |= {str(label): number for number, label in enumerate(model.action_labels)}
        if unknown := {word for word in actions.flat if isinstance(word, str)} - numbers.keys():
            raise ValueError(f"policy: the model has no action {str(min(unknown))!r}")
        actions = np.fromiter((numbers[item] if isinstance(item, str) else -1 if item is None
                               else item for item in actions.flat), object, actions.size)
    return integers(actions, "policy", least=-1).astype(np.int32, order="C")


def solve(model: Model, **keys: Any) -> Solution:
    """Find the optimal values and a policy.

    The keywords are the [model] and [solver] keys of `dist vi-solve` that state the problem and the
    method, such as objective, criterion, discount, horizon, terminal, goal, method and tolerance.
    An unknown one is refused with a list of all. Besides those, `init` takes the values to start
    from, a Solution, or a file as --init does; and `ranks` a number of threads.

    Under a finite horizon, `terminal_values` takes each state's value after the last stage, or a
    file. `stage_payoffs` takes the place of the model's payoffs: an array (horizon, S, A), or a
    function from the stage to (S, A). The solution reads them again for its Q-values, its choice
    probabilities and a pickle, and refuses those if they have changed.
    """
    _require_model(model)
    return _answer(model, keys, lambda: None)


def evaluate(model: Model, policy: ArrayLike | Controller, **keys: Any) -> Solution:
    """Find the values of a given policy, with the keywords of `solve`.

    The policy has an action's number or its word for each state, and may have a row for each stage.
    As in `Solution.policy`, a number is a position in `model.action_labels` if the model has those.
    Give the labels themselves as strings, even if they are integers. A Controller may have memory,
    chances and gaps.
    """
    _require_model(model)
    if isinstance(controller := policy, Controller):
        return _answer(model, keys, lambda: moves_of(controller))
    labels = model._labels_for(policy)

    def numbered() -> NDArray[np.int32]:
        index, columns = index_of(policy), columns_of(policy)
        require_one_order({"the policy": index if columns is None else columns,
                           "the model's states": labels})
        if columns is not None:
            require_one_order({"the policy's rows": index, "the stages": range(len(index))})
        return _action_numbers(model, policy)

    return _answer(model, keys, numbered)
