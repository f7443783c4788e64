"""Arrays go by position, but those of pandas carry labels, which may say another order."""

from __future__ import annotations

from collections import Counter
from itertools import combinations
from typing import Any, Iterable


def index_of(array: Any) -> Any:
    """The row labels of a Series or a DataFrame, and else None."""
    return array.index if hasattr(type(array), "iloc") else None


def is_frame(array: Any) -> bool:
    return index_of(array) is not None and array.ndim == 2


def _is_series(array: Any) -> bool:
    return index_of(array) is not None and array.ndim == 1


def columns_of(array: Any) -> list[Any] | None:
    """The column labels of a DataFrame, or of a list of Series as its rows, and else None."""
    if isinstance(array, (list, tuple)) and array and all(map(_is_series, array)):
        for number, row in enumerate(array):
            require_one_order({"row 0": array[0].index, f"row {number}": row.index})
        return list(array[0].index)
    return list(array.columns) if hasattr(type(array), "columns") else None


def require_one_order(labels: dict[str, Iterable[Any] | None]) -> None:
    """Refuses two that hold the same labels in different orders. Either order may be the one that
    was meant. Labels that are not the same say nothing of each other."""
    known = [(name, items) for name, items in labels.items() if items is not None]
    for (name, ours), (other_name, theirs) in combinations(known, 2):
        if hasattr(ours, "equals") and ours.equals(theirs):
            continue
        ours, theirs = list(ours), list(theirs)
        if len(ours) == len(theirs) and ours != theirs and Counter(ours) == Counter(theirs):
            raise ValueError(f"{name} and {other_name} have the same labels in different orders\n"
                             "  fix: put them in one order with reindex(), or pass to_numpy() to "
                             "go by position")


def with_columns(X: Any, names: list[Any] | None) -> Any:
    """A frame's columns of these names, in their order. Without names, X goes by position."""
    given = columns_of(X)
    if given is None or given == names:
        return X
    if names is None:
        require_one_order({"the columns of X": given, "the features": range(len(given))})
        return X
    counts = Counter(given)
    for name, wanted in Counter(names).items():
        if (counts[name], wanted) != (1, 1):
            fault = "lacks" if counts[name] == 0 else "cannot be matched by name to"
            raise ValueError(f"X: {fault} the training data's column {name!r}\n  fix: give each "
                             "column once by its name, or pass to_numpy() to go by position")
    return [row[names] for row in X] if isinstance(X, (list, tuple)) else X[names]
