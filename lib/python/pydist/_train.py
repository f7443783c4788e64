from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Reals, csr, is_sparse, reals
from ._frames import columns_of, index_of, is_frame, require_one_order, with_columns
from ._labels import coded, label_array
from ._ranks import Ranks
from ._tables import Table, take_table
from ._warnings import warn


def _features(X: Any) -> _core.Features:
    if is_sparse(X):
        rows = csr(X, "X")
        return _core.Features(rows.width, rows.values, rows.starts, rows.columns)
    if is_frame(X) and all(dtype.kind in "biuf" for dtype in X.dtypes):
        X = X.to_numpy(np.float64, na_value=np.nan)  # NumPy would box each cell of mixed columns
    dense = reals(X, "X")
    if dense.shape == (0,):
        dense = dense.reshape(0, 0)
    if dense.ndim != 2 or dense.shape[1] == 0 < len(dense):
        raise ValueError(f"X: its shape is {dense.shape}, and not (rows, features)")
    return _core.Features(dense.shape[1], dense)


def _offsets(offset: ArrayLike | None) -> Reals:
    """With no items for None. The library counts them."""
    if offset is None:
        return np.empty(0)
    numbers = reals(offset, "offset")
    if numbers.shape[1:] not in ((), (1,)) or numbers.ndim == 0:
        raise ValueError(f"offset: its shape is {numbers.shape}\n  fix: give one for each row")
    return numbers.reshape(-1)


@dataclass(frozen=True, eq=False)
class Fit:
    """A linear model.

    With over two classes, `weights` has a row and `intercept` an item for each class. Otherwise
    they are a vector and a number, which score the second class if there are two. `features` has
    the names of the columns, if it was trained on a DataFrame, and `feature_names` those of the
    weights.
    """

    weights: Reals
    intercept: float | Reals
    classes: NDArray[Any] | None
    objective: float
    gap: float  # (objective - optimum) / optimum is at most this, or is estimated to be
    gap_is_proven: bool
    epochs: int
    cv_loss: float | Reals | None  # for a list of penalties, one for each
    features: list[Any] | None
    l2: float | None = None  # of this model: from a list, the one with the least cv_loss
    l1: float | None = None
    encoding: str = field(default="", repr=False)  # of a table, as JSON
    has_log_link: bool = False  # under poisson and gamma: a row's number is exp(its score)
    had_offsets: bool = False  # in training

    @cached_property
    def _fit(self) -> _core.Fit:
        """With the classes' positions as its labels."""
        fit = _core.Fit(list(range(0 if self.classes is None else len(self.classes))),
                        reals(self.weights, "weights"), np.ravel(self.intercept).tolist(),
                        self.has_log_link)
        fit.encoding, fit.had_offsets = self.encoding, self.had_offsets
        return fit

    @property
    def feature_names(self) -> list[Any] | None:
        """For a table, such as "age", "age=missing" and "city=Oslo"; otherwise `features`."""
        return _core.feature_names(self._fit) if self.encoding else self.features

    def _rows(self, X: Any) -> _core.Features:
        if not self.encoding:
            return _features(with_columns(X, self.features))
        width, values, starts, columns, doubts = _core.encode(
            self._fit, Table(self.features or []).frame_of(X))
        warn(doubts)
        return _core.Features(width, values, starts, columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fit"}

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Each row's number, or its likeliest class. A frame's columns are matched by name, if the
        training data had names. Under poisson and gamma, `offset` is added to the scores."""
        require_one_order({"the rows of X": index_of(X), "offset": index_of(offset)})
        predictions = self._fit.predict(self._rows(X), _offsets(offset))
        return predictions if self.classes is None else self.classes[predictions.astype(np.intp)]

    def scores(self, X: Any) -> Reals:
        """Each row's features times the weights, plus the intercept: a column for each class if
        there are over two."""
        rows = self._rows(X)
        scores = [_core.Fit([], reals(weights, "weights"), [intercept], False)
                  .predict(rows, _offsets(None)) for
                  weights, intercept in zip(np.atleast_2d(self.weights), np.ravel(self.intercept))]
        return scores[0] if len(scores) == 1 else np.column_stack(scores)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a table's model into a new folder, for a `Predictor` or `dist predict`."""
        if not self.encoding:
            raise ValueError("only the model of a table is saved in a folder\n  fix: pickle this "
                             "fit, or train on a DataFrame with standardize=True")
        _core.save(self._fit, os.fsencode(folder))


def _options(keys: dict[str, Any], row_weights: Any, rows: int) -> _core.TrainOptions:
    keys = {key: value for key, value in keys.items() if value is not None}
    if keys.get("staleness") == "unbounded":
        keys["staleness"] = -1
    for key in ("l2", "l1"):
        if np.ndim(keys.get(key, 0)) > 0:
            path = reals(keys.pop(key), key)
            if path.ndim != 1 or path.size == 0:
                raise ValueError(f"{key}: its shape is {path.shape}\n"
                                 "  fix: give a number, or a list of one or more")
            keys[f"{key}_path"] = path.tolist()
    if row_weights is not None:
        weights = keys["row_weights"] = reals(row_weights, "row_weights")
        if weights.shape not in ((rows,), (rows, 1)):
            raise ValueError(f"row_weights: their shape is {weights.shape}, and there are {rows} "
                             "labels\n  fix: give one for each row")
    return _core.TrainOptions(keys)


def train(X: Any, y: ArrayLike, *, row_weights: ArrayLike | None = None, init: Fit | None = None,
          offset: ArrayLike | None = None, comm: Any = None, **keys: Any) -> Fit:
    """Minimise the mean loss + l2/2 * |w|^2 + l1 * |w|_1 over the rows of X, dense or sparse.

    The keywords are the [train] keys of `dist ps-train`, such as loss, l2, l1, class_weight, folds,
    optimizer, epochs and tolerance. An unknown one is refused with a list of all. Besides those,
    there are `standardize`, `seed`, and `ranks` for a number of threads. With `comm`, each rank
    gives its own rows, which may be none. Under poisson and gamma, `offset` is added to each row's
    score: it is the log of the row's exposure.

    With `folds`, l2 or l1 may be a list. Each value is cross-validated, and the best is fitted.

    A DataFrame with words, categories or gaps is encoded and standardised as the command does a
    table. So is any DataFrame under `standardize=True`, or under the keywords of tables:
    `categorical` and `ignore`, which name columns, `missing` and `hash_bits`.
    """
    ranks = Ranks(comm)
    names = next(filter(None, ranks.gather(lambda: columns_of(X))), None)
    table = take_table(X, y, names, keys, ranks)
    are_classes = str(keys.get("loss")) not in ("squared", "poisson", "gamma")

    def prepare() -> tuple[_core.Features, NDArray[Any], _core.TrainOptions, _core.Fit | None]:
        if not (init is None or isinstance(init, Fit)):
            raise ValueError(f"init: must be an earlier Fit, and not {type(init).__name__}")
        labels, columns = label_array(y, are_classes), columns_of(X)
        if labels.size and columns and names and len(columns) != len(names):
            raise ValueError("X: its columns differ from rank to rank")
        require_one_order({"the rows of X": index_of(X), "y": index_of(y),
                           "row_weights": index_of(row_weights), "offset": index_of(offset)})
        keys["offset"] = _offsets(offset)
        return (_core.Features(table.frame_of(X)) if table else
                _features(with_columns(X, names) if labels.size else X), labels,
                _options(keys, row_weights, len(labels)), None if init is None else init._fit)

    rows, labels, options, start = ranks.agree(prepare)
    numbers, classes, dtype = coded(labels, are_classes, ranks)
    class_names = [] if classes is None else [str(name).encode(errors="replace")
                                              for name in classes]
    if table and dtype == bool:
        class_names = [b"False", b"True"]  # as a saved model has them
    fit = _core.train(rows, numbers, class_names, options, start, ranks.core)
    warn(fit.warnings, ranks)

    if classes is not None:
        classes = classes[list(map(int, fit.classes))]
    elif fit.classes:
        classes = np.array(fit.classes).astype(dtype)
    weights, intercept = fit.weights, np.array(fit.intercept)
    is_vector = len(intercept) == 1
    return Fit(weights if is_vector else weights.reshape(len(intercept), -1),
               float(intercept[0]) if is_vector else intercept, classes, fit.objective, fit.gap,
               fit.gap_is_proven, fit.epochs,
               np.array(fit.cv_losses) if fit.cv_losses else fit.cv_loss,
               table.columns if table else names, l2=fit.l2, l1=fit.l1, encoding=fit.encoding,
               has_log_link=fit.has_log_link, had_offsets=fit.had_offsets)
