from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Iterable, Mapping, NamedTuple, Union, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Label, Reals, flag, key_words, spelled
from ._controller import Controller, controller_of, moves_of
from ._model import parsed_labels
from ._ranks import Ranks
from ._solve import Solution
from ._warnings import warn

Source = Union[str, "os.PathLike[str]"]

_OPTIONS = ("tolerance", "absolute_tolerance", "max_iterations", "reduce", "ranks")
_BOOLEAN, _INTEGER = 0, 1  # as in dist::Answer::Type


class _OverStates(NamedTuple):
    values: NDArray[Any]
    policy: NDArray[np.int32]
    controller: Controller
    variables: dict[str, NDArray[Any]]
    labels: list[Label]
    action_labels: list[Label]


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """The answer to a property at the initial state: a number, or True or False.

    The exact value lies from `lower` to `upper`. What covers all states needs `states=True`, and
    has them in the order of `Model.read`.
    """

    name: str
    text: str
    constants: dict[str, float]  # of those with a range, the ones that the property uses
    value: float
    lower: float
    upper: float
    pareto: Reals  # of multi with two =?, a row for each corner of the front; else it has no rows
    _over_states: _OverStates | None = None

    def _states(self) -> _OverStates:
        if self._over_states is None:
            raise AttributeError("the answer is for the initial state only\n  fix: check with "
                                 "states=True")
        return self._over_states

    @property
    def values(self) -> NDArray[Any]:
        """Each state's value, within the tolerance."""
        return self._states().values

    @property
    def policy(self) -> NDArray[np.int32]:
        """Each state's place in `action_labels`, or -1 where the property chooses no action. With
        stages there is a row for each, and with other memory or chances it is the likeliest first
        action."""
        whole = self.controller
        if whole.kind != "stage":
            return self._states().policy
        stages = np.full((whole.memory.max() + 1, len(self.values)), -1, np.int32)
        stages[whole.memory, whole.state] = whole.action
        return stages

    @property
    def controller(self) -> Controller:
        """The whole policy, which `check` takes as `policy=`."""
        return self._states().controller

    @property
    def variables(self) -> dict[str, NDArray[Any]]:
        """For each variable of a model in the PRISM language, its value in each state."""
        return self._states().variables

    @property
    def labels(self) -> list[Label]:
        """The states' labels, as in `Model.labels`."""
        return self._states().labels or list(range(len(self.values)))

    @property
    def action_labels(self) -> list[Label]:
        """The label of each action of the policy."""
        return self._states().action_labels

    @property
    def infeasible(self) -> bool:
        """Whether no policy meets the thresholds of multi beside a =?."""
        return len(self.pareto) == 0 and bool(np.isnan(self.lower))

    def __bool__(self) -> bool:
        """Of a truth value only, so that `assert check(...)` cannot pass by mistake."""
        if not isinstance(self.value, bool):
            raise TypeError(f"the answer to {self.text} is a number\n  fix: compare its value")
        return self.value

    def __repr__(self) -> str:
        if len(self.pareto):
            corners = f"{len(self.pareto)} corner{'s' * (len(self.pareto) > 1)}"
            return f"<pydist.Answer to {self.text}: a front of {corners}>"
        if self.infeasible:
            return f"<pydist.Answer to {self.text}: infeasible>"
        bounds = f", from {self.lower!r} to {self.upper!r}" if self.lower < self.upper else ""
        return f"<pydist.Answer to {self.text}: {self.value!r}{bounds}>"


def _typed(number: float, kind: int) -> float:
    if kind == _BOOLEAN:
        return number != 0
    return int(number) if kind == _INTEGER and number.is_integer() else number + 0.0


def _texts(asked: Any) -> str | list[str]:
    if asked is None or isinstance(asked, str):
        return [] if asked is None else spelled(asked)
    is_ordered = isinstance(asked, Iterable) and not isinstance(asked, (set, frozenset, bytes))
    texts = list(asked) if is_ordered else [asked]
    for text in texts:
        if not isinstance(text, str):
            raise ValueError(f"property: must be a text or a list of texts, and not {text!r}\n  "
                             "fix: give a file of them as properties=, and a number in it as \"2\"")
    if not texts:
        raise ValueError("property: the list is empty")
    return list(map(spelled, texts))


def _path(given: Any, name: str) -> bytes:
    if not isinstance(given, (str, bytes, os.PathLike)):
        raise TypeError(f"{name} must be a path or a text, and not {type(given).__name__}")
    return os.fsencode(given)


def _options(keys: dict[str, Any]) -> _core.CheckOptions:
    keys = {key: value for key, value in keys.items() if value is not None}
    options = {key: keys.pop(key) for key in _OPTIONS if key in keys}
    constants = keys.pop("constants", {})
    if not isinstance(constants, Mapping):
        raise ValueError(f'constants: must be a dict such as {{"N": 20}}, and not {constants!r}')
    options["constants"] = {spelled(name): spelled(value) for name, value in constants.items()}
    options["reached"] = flag(keys.pop("reached", None), "reached")
    options["states"] = flag(keys.pop("states", None), "states") or options["reached"]
    policy = keys.pop("policy", None)
    if isinstance(policy, (str, bytes, os.PathLike)):
        options["policy"], policy = os.fsencode(policy), None
    moves = None if policy is None else moves_of(
        policy.controller if isinstance(policy, Answer) else policy)
    if "properties" in keys:
        options["properties"] = _path(keys.pop("properties"), "properties")
    if "initial" in keys:
        options["initial"] = spelled(keys.pop("initial"))
    return _core.CheckOptions(options, key_words(keys), moves)


@overload
def check(model: Source, property: str, *, comm: Any = None,  # type: ignore[misc]
          **keys: Any) -> Answer: ...


@overload
def check(model: Source, property: Iterable[str] | None = None, *, comm: Any = None,
          **keys: Any) -> list[Answer]: ...


def check(model: Source, property: str | Iterable[str] | None = None, *, comm: Any = None,
          **keys: Any) -> Answer | list[Answer]:
    """Answer a PRISM property, or a list of them from one exploration.

    `model` is the path of any format of `dist vi-solve`, or a text in the PRISM language. A
    property is its text, or its name in the file `properties=`; with none, all of that file are
    answered. `constants` is a dict for those that are left open, and `states=True` answers for
    every state, or `reached=True` for those that the policy reaches. `policy` is one to evaluate:
    an answer or a solution, a Controller, an action for each state, or a run's path. The other
    keywords are tolerance, absolute_tolerance, max_iterations, reduce, `ranks` for a number of
    threads, and for a table or arrays `initial` and the keys of `Model.read`.

    With `comm`, an mpi4py communicator, the ranks share the work, and each gets the whole answers.
    """
    ranks = Ranks(comm)
    if isinstance(keys.get("policy"), Solution):
        keys["policy"] = keys["policy"].policy
    arguments = ranks.agree(lambda: (_path(model, "model"), _texts(property), _options(keys)))
    warnings, shared, found = _core.check(*arguments, ranks.core)
    warn(warnings, ranks)
    if shared:
        shared |= {key: parsed_labels(shared[key]) for key in ("labels", "action_labels")}

    def over_states(kind: int, values: Reals, policy: NDArray[np.int32], moves: Any) -> _OverStates:
        return _OverStates(values == 1 if kind == _BOOLEAN else values, policy,
                           controller_of(moves), **shared)

    answers = [Answer(name, text, {key: _typed(x, _INTEGER) for key, x in constants.items()},
                      _typed(value, kind), _typed(lower, kind), _typed(upper, kind),
                      np.array(pareto, np.float64).reshape(-1, 2),
                      over_states(kind, *arrays) if arrays else None)
               for name, text, constants, kind, (value, lower, upper), pareto, arrays in found]
    return answers[0] if isinstance(property, str) else answers
