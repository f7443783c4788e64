"""Steps that the ranks of a communicator take together, so that none is left waiting."""

from __future__ import annotations

import pickle
from typing import Any, Callable, TypeVar

from . import _core

T = TypeVar("T")


class Ranks:
    """The ranks of an mpi4py communicator, or for None this thread alone."""

    def __init__(self, comm: Any = None) -> None:
        if comm is not None and not hasattr(comm, "py2f"):
            raise ValueError("comm: must be an mpi4py communicator")
        self.core = _core.Communicator() if comm is None else _core.Communicator(comm.py2f())
        self.size = self.core.size

    def gather(self, step: Callable[[], T]) -> list[T]:
        """Every rank's step(). If one raises, its rank gets that exception and the others its
        message."""
        if self.size == 1:
            return [step()]
        try:
            mine = pickle.dumps((None, step()))
        except BaseException as error:
            kind = next((kind for kind in (ValueError, TypeError, KeyboardInterrupt)
                         if isinstance(error, kind)), RuntimeError)
            cause = f"{type(error).__name__}: {error}" if kind is RuntimeError else error
            self.core.allgather(pickle.dumps((kind, f"rank {self.core.rank}: {cause}")))
            raise
        outcomes = [pickle.loads(theirs) for theirs in self.core.allgather(mine)]
        for fault, message in outcomes:
            if fault is not None:
                raise fault(message)
        return [result for _, result in outcomes]

    def agree(self, step: Callable[[], T]) -> T:
        """This rank's step(), which fails as in `gather`."""
        if self.size == 1:
            return step()
        results: list[T] = []
        self.gather(lambda: results.append(step()))
        return results[0]

    # What is spread over several ranks refuses to be pickled, so all else comes back alone.
    def __reduce__(self) -> tuple[Any, ...]:
        return Ranks, ()

    def __deepcopy__(self, memo: Any) -> Ranks:
        return self
