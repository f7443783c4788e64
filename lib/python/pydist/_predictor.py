from __future__ import annotations

import csv
import os
import tempfile
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Reals, spelled_list


def _save(table: Any, path: str) -> None:
    if not hasattr(table, "items"):
        raise ValueError("rows: must be a path, a DataFrame, or a dict of columns")
    names, columns = [name for name, _ in table.items()], [cells for _, cells in table.items()]
    if len({len(cells) for cells in columns}) != 1:
        raise ValueError("rows: there are no columns, or their lengths differ")
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            ["" if cell is None else str(cell) for cell in row] for row in [names, *zip(*columns)])


class Predictor:
    """A model that `dist ps-train` saved in a run folder, with the encoding of its table.

    It takes raw rows: a file, with the keys of `dist predict` as keywords, or else a DataFrame or a
    dict of columns. Columns may come in any order, and cells may be missing.
    """

    def __init__(self, run_folder: str | os.PathLike[str]) -> None:
        self._model = _core.Predictor(os.fspath(run_folder))

    @property
    def classes(self) -> NDArray[np.str_] | None:
        """Their names, or None for a regression."""
        return np.array(self._model.classes) if self._model.classes else None

    def predict(self, rows: Any, **keys: Any) -> NDArray[Any]:
        """Each row's number, or the name of its likeliest class."""
        values, classes = self._apply(rows, keys)[0], self.classes
        return values if classes is None else np.asarray(classes[values.astype(int)])

    def probabilities(self, rows: Any, **keys: Any) -> Reals:
        """For each row, that of each of `classes`."""
        values, probabilities = self._apply(rows, keys)
        return probabilities.reshape(len(values), len(self._model.classes))

    def _apply(self, rows: Any, keys: dict[str, Any]) -> tuple[Reals, Reals]:
        if isinstance(rows, (str, os.PathLike)):
            words = [(key, word) for key, value in keys.items() for word in spelled_list(value)]
            values, probabilities, doubts = self._model.predict(os.fspath(rows), words)
            for doubt in doubts:
                warnings.warn(doubt)
            return values, probabilities
        # Through a file, so that a cell means just what it does to the command.
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "rows.csv")
            _save(rows, path)
            return self._apply(path, keys | {"separator": ",", "decimal": ".", "header": True})
