from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Reals, csr, is_sparse, reals
from ._frames import columns_of, index_of, require_one_order, with_columns
from ._labels import coded, label_array
from ._ranks import Ranks
from ._warnings import warn


def _features(X: Any) -> _core.Features:
    if is_sparse(X):
        rows = csr(X, "X")
        return _core.Features(rows.width, rows.values, rows.starts, rows.columns)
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
    the names of the columns, if it was trained on a DataFrame.
    """

    weights: Reals
    intercept: float | Reals
    classes: NDArray[Any] | None
    objective: float
    gap: float  # (objective - optimum) / optimum is at most this, or is estimated to be
    gap_is_proven: bool
    epochs: int
    cv_loss: float | None
    features: list[Any] | None
    has_log_link: bool = False  # under poisson and gamma: a row's number is exp(its score)

    @cached_property
    def _fit(self) -> _core.Fit:
        """With the classes' positions as its labels."""
        return _core.Fit(list(range(0 if self.classes is None else len(self.classes))),
                         reals(self.weights, "weights"), np.ravel(self.intercept).tolist(),
                         self.has_log_link)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fit"}

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Each row's number, or its likeliest class. A frame's columns are matched by name, if the
        training data had names. Under poisson and gamma, `offset` is added to the scores."""
        require_one_order({"the rows of X": index_of(X), "offset": index_of(offset)})
        predictions = self._fit.predict(_features(with_columns(X, self.features)), _offsets(offset))
        return predictions if self.classes is None else self.classes[predictions.astype(np.intp)]


def _options(keys: dict[str, Any], row_weights: Any, rows: int) -> _core.TrainOptions:
    keys = {key: value for key, value in keys.items() if value is not None}
    if keys.get("staleness") == "unbounded":
        keys["staleness"] = -1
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
    """
    ranks = Ranks(comm)
    names = next(filter(None, ranks.gather(lambda: columns_of(X))), None)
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
        return (_features(with_columns(X, names) if labels.size else X), labels,
                _options(keys, row_weights, len(labels)), None if init is None else init._fit)

    rows, labels, options, start = ranks.agree(prepare)
    numbers, classes, dtype = coded(labels, are_classes, ranks)
    class_names = [] if classes is None else [str(name).encode(errors="replace")
                                              for name in classes]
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
               fit.gap_is_proven, fit.epochs, fit.cv_loss, names, fit.has_log_link)
