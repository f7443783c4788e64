"""Turns what users pass into the arrays and labels that the extension takes."""

from __future__ import annotations

from collections import deque
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Integers = NDArray[np.int64]
Label = Any  # of a state: a number, a word, or a tuple of integers


class Csr(NamedTuple):
    starts: Integers
    columns: NDArray[np.int32]
    values: Reals
    width: int

    @property
    def rows(self) -> int:
        return len(self.starts) - 1


def is_sparse(array: Any) -> bool:
    return hasattr(array, "tocsr")


def _has_masked(array: Any) -> bool:
    if isinstance(array, (list, tuple, deque)):
        kinds = set(map(type, array))
        may_nest = any(issubclass(kind, (list, tuple, deque, np.ndarray)) for kind in kinds)
        return may_nest and any(map(_has_masked, array))
    return type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray) and (
        array.dtype.names is None and bool(np.any(array.mask)))


def _unmasked(array: Any, name: str, dtype: Any = None) -> NDArray[Any]:
    """np.asarray alone would show what lies under a mask."""
    if _has_masked(array):
        raise ValueError(f"{name}: has masked items\n  fix: say what they stand for with filled(), "
                         "or leave them out")
    try:
        return np.asarray(array.toarray() if is_sparse(array) else array, dtype)
    except ValueError as error:
        raise ValueError(f"{name}: is no array: {error}") from None


def items(array: Any, name: str) -> NDArray[Any]:
    """An array whose items keep their types. Of a mixed list, NumPy would make words or floats."""
    return _unmasked(array, name, object if isinstance(array, (list, tuple)) else None)


def plain(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """C-ordered, aligned and of just this type, which is a copy only where it must be."""
    array = np.asarray(array, dtype, order="C")
    return (array if array.flags.aligned else array.copy()).view(dtype)


def reals(array: Any, name: str) -> Reals:
    given = _unmasked(array, name)
    if given.dtype.kind in "biuf" and given.itemsize <= 8:
        return plain(given, np.float64)
    if given.dtype.kind not in "fO":
        raise ValueError(f"{name}: holds {given.dtype} items, and not real numbers")
    for kind in set(map(type, given.flat)):
        if not issubclass(kind, (Real, Decimal, np.bool_)) or issubclass(kind, np.timedelta64):
            item = next(item for item in given.flat if type(item) is kind)
            raise ValueError(f"{name}: holds {item!r} and such items, and not real numbers\n  fix: "
                             "convert them, and fill in or leave out what is missing")
    try:
        with np.errstate(over="ignore"):
            numbers = plain(given, np.float64)
        infinite = np.isinf(numbers)
        if np.all(given[infinite] == numbers[infinite]):
            return numbers
    except OverflowError:
        pass
    raise ValueError(f"{name}: holds a number too large for float64\n  fix: use a larger unit")


def integers(array: Any, name: str, least: int = 0) -> Integers:
    numbers = reals(array, name)
    if not np.all((np.asarray(array) == np.round(numbers)) & (least <= numbers)
                  & (numbers < 2**31 - 1)):
        raise ValueError(f"{name}: must hold whole numbers from {least}, below 2**31 - 1")
    return numbers.astype(np.int64)


def csr(matrix: Any, name: str) -> Csr:
    """The rows along the last axis of a sparse matrix or a dense array."""
    if not is_sparse(matrix):
        dense = reals(matrix, name)
        if dense.ndim not in (2, 3) or dense.shape[-1] == 0:
            raise ValueError(f"{name}: its shape is {dense.shape}, which is not that of a matrix")
        dense = dense.reshape(-1, dense.shape[-1])
        kept = dense != 0
        starts = np.concatenate([[0], np.count_nonzero(kept, axis=1).cumsum()])
        return Csr(starts, np.nonzero(kept)[1].astype(np.int32), dense[kept], dense.shape[1])
    if len(matrix.shape) != 2:
        raise ValueError(f"{name}: its shape is {matrix.shape}, which is not that of a matrix")
    matrix = matrix.tocsr()
    if matrix.shape[1] >= 2**31:
        raise ValueError(f"{name}: has {matrix.shape[1]:,} columns, and the limit is {2**31 - 1:,}")
    columns = matrix.indices
    if columns.dtype != np.int32:  # so that none wraps round to a valid one
        columns = columns.clip(-1, 2**31 - 1)
    return Csr(plain(matrix.indptr, np.int64), plain(columns, np.int32), reals(matrix.data, name),
               int(matrix.shape[1]))


def spelled(value: Any) -> str:
    """A label or a key's value, as the command takes it."""
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return text.encode().decode()  # what is not UTF-8 fails here, where the ranks can agree on it


def spelled_list(labels: Any, of_tuples: bool = False) -> list[str]:
    """One label, or any collection of them."""
    if labels is None:
        return []
    if isinstance(labels, dict) and any(value is False for value in labels.values()):
        raise ValueError("a dict of flags is not a list of labels\n  fix: list only those meant")
    if isinstance(labels, np.ndarray) and labels.ndim == 0:
        labels = labels[np.newaxis]
    is_one = np.isscalar(labels) or (of_tuples and isinstance(labels, tuple)
                                     and all(map(np.isscalar, labels)))
    return [spelled(label) for label in ([labels] if is_one else labels)]


def key_words(keys: dict[str, Any]) -> list[tuple[str, str]]:
    """Keywords as the library's file keys."""
    words = []
    for key, value in keys.items():
        if isinstance(value, dict):
            words += [(spelled(f"{key}.{name}"), spelled(item)) for name, item in value.items()]
        else:
            words += [(key, word) for word in spelled_list(value)]
    return words


def flag(value: Any, name: str) -> bool:
    if value is not None and not (np.isscalar(value) and value in (True, False)):
        raise ValueError(f"{name} takes True or False, and not {value!r}")
    return bool(value)
