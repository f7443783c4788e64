from typing import Any, Callable, Sequence, overload

import numpy as np
from numpy.typing import NDArray

_Reals = NDArray[np.float64]
_Int32s = NDArray[np.int32]
_Int64s = NDArray[np.int64]

__version__: str

class NotConverged(RuntimeError): ...

class Communicator:
    def __init__(self, fortran_handle: int = ...) -> None: ...

class Rows:
    @overload
    def __init__(self, starts: _Int64s, columns: _Int32s, values: _Reals, payoffs: _Reals,
                 actions: int, first_state: int = ..., /) -> None: ...
    @overload
    def __init__(self, starts: _Int64s, columns: _Int32s, values: _Reals, payoffs: _Reals,
                 states: _Int64s, actions: _Int64s, order: _Int64s, /) -> None: ...

class Model:
    states: int
    actions: int
    transitions: int
    def state_labels(self) -> list[str]: ...
    def action_labels(self) -> list[str]: ...
    def with_payoff(self, table: _Reals, /) -> Model: ...

class Solution:
    error_bound: float
    gain: float | None
    iterations: int
    stages: int
    def values(self) -> _Reals: ...
    def policy(self) -> _Int32s: ...
    def q_values(self) -> _Reals: ...
    def choice_probabilities(self) -> _Reals: ...
    def distribution(self) -> _Reals: ...

class Features:
    def __init__(self, width: int, values: _Reals, starts: _Int64s = ...,
                 columns: _Int32s = ...) -> None: ...

class Fit:
    classes: list[float]
    weights: _Reals
    intercept: list[float]
    objective: float
    gap: float
    gap_is_proven: bool
    epochs: int
    cv_loss: float | None
    def predict(self, rows: Features, /) -> _Reals: ...

class Predictor:
    classes: list[str]
    def __init__(self, run_folder: str, /) -> None: ...
    def predict(self, path: str, keys: list[tuple[str, str]],
                /) -> tuple[_Reals, _Reals, list[str]]: ...

def read(path: str, keys: list[tuple[str, str]], comm: Communicator, /) -> Model: ...
def from_blocks(states: int, rows_of: Callable[[int, int], Rows], is_reward: bool, rates: bool,
                normalize: bool, terminal: list[str], comm: Communicator, /) -> Model: ...
def explore(start: Sequence[int], step: Callable[..., Any], is_reward: bool, comm: Communicator,
            /) -> Model: ...
def solve(model: Model, policy: _Int32s | None, keys: dict[str, Any], /) -> Solution: ...
def train(rows: Features, labels: _Reals, keys: dict[str, Any], init: Fit | None,
          comm: Communicator, /) -> Fit: ...
