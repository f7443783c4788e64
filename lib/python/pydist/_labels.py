"""The labels of training, between the user's types and the library's doubles and words."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Reals, items, reals
from ._ranks import Ranks

EXACT = 2**53  # a double holds every integer up to this


def _integer_array(numbers: list[int]) -> NDArray[Any]:
    """Left to itself, NumPy makes floats of -1 and 2**63."""
    for kind in (np.int64, np.uint64):
        if np.iinfo(kind).min <= min(numbers) and max(numbers) <= np.iinfo(kind).max:
            return np.array(numbers, dtype=kind)
    return np.array(numbers, dtype=object)


def _typed(labels: list[Any], are_classes: bool) -> NDArray[Any]:
    """Python objects, as words, booleans, integers or else floats."""
    kinds = set(map(type, labels))
    if kinds <= {bool, np.bool_} or any(all(issubclass(kind, word) for kind in kinds)
                                        for word in (str, bytes)):
        return np.array(labels)
    if any(issubclass(kind, (str, bytes)) for kind in kinds):
        raise ValueError("y: holds words beside numbers or missing labels\n  fix: make every label "
                         "a word, or remove those rows")
    numbers = reals(np.fromiter(labels, object, len(labels)), "y")
    if not are_classes or not np.isfinite(numbers).all():
        return numbers
    distinct = {label.item() if isinstance(label, np.generic) else label for label in labels}
    is_rounded = any(label != float(label) for label in distinct)
    if all(issubclass(kind, (int, np.integer)) for kind in kinds) or (
            is_rounded and all(label == int(label) for label in distinct)):
        return _integer_array([int(label) for label in labels])
    if len(np.unique(numbers)) < len(distinct):
        raise ValueError("y: some labels differ only in digits that float64 loses\n  fix: give "
                         "them as integers or as words")
    return numbers


def label_array(y: Any, are_classes: bool) -> NDArray[Any]:
    """One label for each row, all of one type."""
    given = items(y, "y")
    if given.ndim != 1 and given.shape[1:] != (1,):
        raise ValueError(f"y: its shape is {given.shape}, and not one label for each row")
    given = given.reshape(-1)
    if given.size == 0:
        return np.empty(0)
    if given.dtype.kind in "OT" or given.dtype == np.longdouble:
        given = _typed(list(given), are_classes)
    if given.dtype.kind not in "US":
        reals(given, "y")
    elif not are_classes:
        raise ValueError("y: holds words where numbers belong")
    return given


class Coded(NamedTuple):
    numbers: Reals
    classes: NDArray[Any] | None  # if the numbers are positions among these
    dtype: np.dtype[Any]


def coded(labels: NDArray[Any], are_classes: bool, ranks: Ranks) -> Coded:
    """Collective. The labels as doubles: themselves, or the positions of classes that are words or
    too large."""
    def needs_positions() -> bool:
        return are_classes and (labels.dtype.kind in "USO" or (
            labels.dtype.kind in "iu" and max(-int(labels.min()), int(labels.max())) > EXACT))

    forms = [form for form in ranks.gather(
        lambda: (labels.dtype, needs_positions()) if labels.size else None) if form]
    if not any(needs for _, needs in forms):
        return Coded(reals(labels, "y"), None, np.result_type(*(kind for kind, _ in forms), bool))
    own, inverse = np.unique(labels, return_inverse=True)
    listed = [label for part in ranks.gather(own.tolist) for label in part]
    classes = np.unique(_typed(listed, are_classes))
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y: a label is not finite\n  fix: fill it in, or remove the row")
    positions = np.searchsorted(classes, own.astype(classes.dtype))
    return Coded(reals(positions[inverse], "y"), classes, classes.dtype)


def parsed_classes(names: list[str]) -> NDArray[Any]:
    """The classes of a saved model, as the type that all their names spell."""
    if sorted(name.lower() for name in names) == ["false", "true"]:
        return np.array([name.lower() == "true" for name in names])
    if all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names):
        return _integer_array([int(name) for name in names])
    if all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", name) for name in names):
        numbers = [float(name) for name in names]
        if len(set(numbers)) == len(names) and all(
                math.isfinite(number) and (not name.lstrip("-").isdigit() or int(name) == number)
                for name, number in zip(names, numbers)):
            return np.array(numbers)
    return np.array(names)
