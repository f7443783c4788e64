from typing import Any, Callable, Sequence, overload

import numpy as np
from numpy.typing import NDArray

_Reals = NDArray[np.float64]
_Int32s = NDArray[np.int32]
_Int64s = NDArray[np.int64]
_Answer = tuple[str, str, dict[str, float], int, list[float], Any]

__version__: str

class NotConverged(RuntimeError): ...

class Communicator:
    rank: int
    size: int
    def __init__(self, fortran_handle: int = ...) -> None: ...
    def allgather(self, mine: bytes, /) -> list[bytes]: ...
    def take_warnings(self) -> list[str]: ...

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
    warnings: list[str]
    def state_labels(self) -> list[str]: ...
    def action_labels(self) -> list[str]: ...
    def with_payoff(self, table: _Reals, /) -> Model: ...

class SolveOptions:
    def __init__(self, keys: dict[str, Any], /) -> None: ...

class CheckOptions:
    def __init__(self, keys: dict[str, Any], file_keys: list[tuple[str, str]], /) -> None: ...

class Solution:
    value: float | None
    error_bound: float
    gain: float | None
    iterations: int
    stages: int
    warnings: list[str]
    def values(self) -> _Reals: ...
    def policy(self) -> _Int32s: ...
    def q_values(self) -> _Reals: ...
    def choice_probabilities(self) -> _Reals: ...
    def distribution(self) -> _Reals: ...

class Features:
    def __init__(self, width: int, values: _Reals, starts: _Int64s = ...,
                 columns: _Int32s = ...) -> None: ...

class TrainOptions:
    def __init__(self, keys: dict[str, Any], /) -> None: ...

class Fit:
    classes: list[float]
    weights: _Reals
    intercept: list[float]
    objective: float
    gap: float
    gap_is_proven: bool
    epochs: int
    has_log_link: bool
    cv_loss: float | None
    warnings: list[str]
    def __init__(self, classes: Sequence[float], weights: _Reals, intercept: list[float],
                 has_log_link: bool, /) -> None: ...
    def predict(self, rows: Features, offset: _Reals, /) -> _Reals: ...

class Predictor:
    classes: list[str]
    @staticmethod
    def read(run_folder: bytes, /) -> Predictor: ...
    def predict(self, path: bytes, keys: list[tuple[str, str]],
                /) -> tuple[_Reals, _Reals, list[str]]: ...

def read(path: bytes, keys: list[tuple[str, str]], comm: Communicator, /) -> Model: ...
def from_blocks(states: int, rows_of: Callable[[int, int], Rows], is_reward: bool, rates: bool,
                normalize: bool, terminal: list[str], comm: Communicator, /) -> Model: ...
def state_of(given: Any, /) -> list[int]: ...
def explore(start: Sequence[int], step: Callable[..., Any], is_reward: bool, comm: Communicator,
            /) -> Model: ...
def solve(model: Model, policy: _Int32s | None, options: SolveOptions, /) -> Solution: ...
def check(model: bytes, asked: str | list[str], options: CheckOptions, comm: Communicator,
          /) -> tuple[list[str], dict[str, Any], list[_Answer]]: ...
def train(rows: Features, labels: _Reals, class_names: list[bytes], options: TrainOptions,
          init: Fit | None, comm: Communicator, /) -> Fit: ...
