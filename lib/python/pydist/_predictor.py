from __future__ import annotations

import csv
import io
import os
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Reals, key_words
from ._frames import index_of, require_one_order
from ._labels import parsed_classes
from ._warnings import warn


def _text_of(cell: Any) -> str:
    if cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    text = cell.decode() if isinstance(cell, bytes) else str(cell)
    return " ".join(text.splitlines())  # no level has a line break, and no row may


def _save(table: Any, path: str) -> None:
    """As pandas does, so that the cells match those of a frame that it saved for training."""
    if hasattr(table, "columns") and hasattr(table, "to_csv"):
        if table.columns.nlevels > 1:
            raise ValueError("rows: the columns have several levels of names\n  fix: keep one")
        rows = list(csv.reader(io.StringIO(table.to_csv(index=False), newline="")))
    else:
        columns = list(table.values()) if isinstance(table, Mapping) else []
        if not columns or any(np.ndim(cells) != 1 or len(cells) != len(columns[0])
                              for cells in columns):
            raise ValueError("rows: must be a path, a DataFrame, or a dict of equally long lists")
        require_one_order({f"column {name!r}": index_of(cells) for name, cells in table.items()})
        rows = [list(table), *(list(cells) for cells in zip(*columns))]
    if len(rows) < 2:
        raise ValueError("rows: there are none")
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(_text_of, row) for row in rows)


class Predictor:
    """A model that `dist ps-train` saved in a run folder, with the encoding of its table.

    It takes raw rows: a file, with the keys of `dist predict` as keywords, or else a DataFrame or a
    dict of columns. Columns may come in any order, and cells may be missing.
    """

    def __init__(self, run_folder: str | os.PathLike[str]) -> None:
        self._model = _core.Predictor.read(os.fsencode(run_folder))

    @property
    def classes(self) -> NDArray[Any] | None:
        """Integers, floats, booleans or words, as the labels were; None for a regression."""
        return parsed_classes(self._model.classes) if self._model.classes else None

    def predict(self, rows: Any, **keys: Any) -> NDArray[Any]:
        """Each row's number, or its likeliest class."""
        values, classes = self._apply(rows, keys)[0], self.classes
        return values if classes is None else np.asarray(classes[values.astype(int)])

    def probabilities(self, rows: Any, **keys: Any) -> Reals:
        """For each row, that of each of `classes`."""
        values, probabilities = self._apply(rows, keys)
        if self._model.classes and not probabilities.size:
            raise ValueError("the loss squared-hinge gives no probabilities\n  fix: train with the "
                             "loss logistic or softmax")
        return probabilities.reshape(len(values), len(self._model.classes))

    def _apply(self, rows: Any, keys: dict[str, Any]) -> tuple[Reals, Reals]:
        if isinstance(rows, (str, os.PathLike)):
            return self._read(os.fspath(rows), os.fspath(rows), keys)
        # Through a file, so that a cell means just what it does to the command.
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "rows.csv")
            _save(rows, path)
            fixed = {"separator": ",", "header": True}
            return self._read(path, "rows", {"decimal": "."} | keys | fixed)

    def _read(self, path: str, name: str, keys: dict[str, Any]) -> tuple[Reals, Reals]:
        try:
            values, probabilities, doubts = self._model.predict(os.fsencode(path), key_words(keys))
        except ValueError as error:
            raise ValueError(str(error).replace(path, name)) from None
        warn([doubt.replace(path, name) for doubt in doubts])
        return values, probabilities
