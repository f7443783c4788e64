from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Reals, integers, plain, reals

KINDS = ("none", "stage", "general")  # as in dist::Controller::Memory


class Controller(NamedTuple):
    """A policy that may have memory and may be randomised. The arrays have an item for each move.

    A run starts with memory 0, and in each state draws one of the moves for its memory. `kind` is
    "none", "general", or "stage" for a memory that counts the steps and stays at the last.
    """

    kind: str
    state: NDArray[np.int32]
    memory: NDArray[np.int32]
    action: NDArray[np.int32]
    next_memory: NDArray[np.int32]
    probability: Reals
    value: Reals | None = None  # of the property, from that state with that memory
    states: int = 0  # of the model that it is for; 0 if that is not to be checked


def controller_of(fields: tuple[Any, ...]) -> Controller:
    return Controller(KINDS[fields[0]], *fields[1:])


def _numbers(array: Any) -> NDArray[np.int32]:
    return plain(integers(array, "policy", least=-1), np.int32)


def moves_of(policy: Any) -> tuple[Any, ...]:
    """Of a Controller, of an action for each state, or of a row of those for each stage."""
    if isinstance(policy, Controller):
        if policy.kind not in KINDS:
            raise ValueError(f"policy: its kind must be one of {', '.join(KINDS)}")
        return (KINDS.index(policy.kind), *map(_numbers, policy[1:5]),
                reals(policy.probability, "policy"), policy.states)
    actions = _numbers(policy)
    if actions.ndim not in (1, 2):
        raise ValueError(f"policy: its shape is {actions.shape}\n  fix: give an action for each "
                         "state, or a row of them for each stage")
    stage, state = np.indices(np.atleast_2d(actions).shape, np.int32).reshape(2, -1)
    return (actions.ndim - 1, state, stage, actions.ravel(), stage, np.ones(actions.size),
            actions.shape[-1])
