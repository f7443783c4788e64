"""`train` as scikit-learn's estimators."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Callable, Sequence, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _sklearn
from ._arrays import Reals, reals
from ._frames import index_of, is_frame, require_one_order
from ._ranks import Ranks
from ._train import Fit, train

Self = TypeVar("Self", bound="_Linear")

# Up to this many rows times weights squared, Newton's method takes a few milliseconds.
_SMALL = 1_000_000
_NEWTON_EPOCHS = 20
_FEW_CLASSES = 20


def _refined(fit: Fit, X: Any, y: Any, keys: dict[str, Any]) -> Fit:
    """scikit-learn expects equivalent inputs, such as weighted and repeated rows, to give equal
    predictions. So a small smooth problem goes on to its exact optimum, unless told how to stop."""
    told = ("tolerance", "optimizer", "epochs", "max_updates", "folds", "comm")
    if (any(keys[key] is not None for key in told) or keys["l1"] or not fit.gap_is_proven
            or X.shape[0] * fit.weights.size**2 > _SMALL):
        return fit
    keys = dict(keys, init=fit, optimizer="lbfgs", tolerance=0, epochs=_NEWTON_EPOCHS)
    exact = train(X, y, **keys)
    if exact.objective > fit.objective and exact.gap > fit.gap:
        return fit
    return replace(exact, gap=min(exact.gap, fit.gap), epochs=fit.epochs + exact.epochs)


class _Linear(_sklearn.Estimator):
    def __init__(self, *, loss: str | None = None, l2: float | Sequence[float] | None = None,
                 l1: float | Sequence[float] | None = None, class_weight: Any = None,
                 folds: int | None = None, standardize: bool | None = None,
                 categorical: Any = None, ignore: Any = None, missing: Any = None,
                 hash_bits: int | None = None, optimizer: str | None = None,
                 tolerance: float | None = None, epochs: int | None = None,
                 max_updates: int | None = None, learning_rate: float | None = None,
                 batch: int | None = None, staleness: int | str | None = None,
                 servers: int | None = None, seed: int | None = None, init: Fit | None = None,
                 ranks: int | None = None, comm: Any = None) -> None:
        # scikit-learn reads the keywords from the signature, and wants each kept under its name.
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def _train(self, X: Any, y: Any, keys: dict[str, Any]) -> Fit:
        raise NotImplementedError

    def fit(self: Self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None,
            **by_row: Any) -> Self:
        """`by_row` has the keywords of `train` with an item for each row. `sample_weight` is
        scikit-learn's name for `row_weights`."""
        keys, are_classes = self.get_params(deep=False), isinstance(self, Classifier)
        ranks = Ranks(keys["comm"])

        def checked() -> tuple[Any, Any]:
            for key in by_row.keys() & keys.keys():
                raise ValueError(f"{key}: is no keyword of fit\n  fix: give it to set_params")
            if sample_weight is not None:
                if "row_weights" in by_row:
                    raise ValueError("give sample_weight or row_weights, and not both")
                by_row["row_weights"] = sample_weight
            weights = by_row.get("row_weights")
            if weights is not None and ranks.size == 1 and not reals(weights, "weights").any():
                raise ValueError("the weight of every row is zero")
            return (X if is_frame(X) else _sklearn.checked_array(X),
                    _sklearn.checked_labels(y, are_classes))

        X, y = ranks.agree(checked)
        fit = self._train(X, y, keys | by_row)
        if (fit.classes is not None) != are_classes:
            raise ValueError(f"loss: {keys['loss']} is not for a {type(self).__name__}\n  fix: use "
                             f"pydist.{'Regressor' if are_classes else 'Classifier'}")
        self.fit_ = fit
        self.n_features_in_: int = X.shape[1]
        vars(self).pop("feature_names_in_", None)
        if is_frame(X) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        return self

    @property
    def _fitted(self) -> Fit:
        if "fit_" not in vars(self):
            raise _sklearn.NotFittedError(f"this {type(self).__name__} is not fitted yet")
        return self.fit_

    @property
    def cv_loss_(self) -> Any:
        return self._fitted.cv_loss

    @property
    def l2_(self) -> float | None:
        return self._fitted.l2

    @property
    def l1_(self) -> float | None:
        return self._fitted.l1

    @property
    def n_iter_(self) -> int:
        return self._fitted.epochs

    def _rows(self, X: Any) -> Any:
        if self._fitted.encoding or is_frame(X):
            return X
        X = _sklearn.checked_array(X)
        if X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                             f"{self.n_features_in_} features as input")
        return X

    def predict(self, X: Any, **by_row: Any) -> NDArray[Any]:
        """Each row's number, or its likeliest class."""
        return self._fitted.predict(self._rows(X), **by_row)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags


class Classifier(_sklearn.Classifies, _Linear):
    """A linear classifier for scikit-learn, with the keywords of `train` and their defaults.

    X is an array, a sparse matrix, or a DataFrame, which may have words, categories and gaps.
    `fit_` is the `Fit`, and `fit_.feature_names` names the columns of `coef_`. `class_weight` may
    also be a dict from classes to the factors of their rows' weights.
    """

    __module__ = "pydist"

    def _train(self, X: Any, y: Any, keys: dict[str, Any]) -> Fit:
        labels, ranks = np.ravel(y).tolist(), Ranks(keys["comm"])
        classes = set().union(*ranks.gather(lambda: set(labels)))
        if len(classes) == 1:
            raise ValueError("y: has only one class")
        # With more classes, `train` looks whether they are amounts.
        if keys["loss"] is None and len(classes) <= _FEW_CLASSES:
            keys["loss"] = "softmax" if len(classes) > 2 else "logistic"
        if isinstance(keys["class_weight"], Mapping):
            factors, given = keys.pop("class_weight"), keys.get("row_weights")
            if factors.keys() - classes and classes - factors.keys():
                raise ValueError(f"class_weight: y lacks {factors.keys() - classes}, and has "
                                 f"{classes - factors.keys()}\n  fix: name the classes as y does")
            weights = reals([factors.get(label, 1) for label in labels], "class_weight")
            if given is not None:
                require_one_order({"the rows of X": index_of(X), "y": index_of(y),
                                   "sample_weight": index_of(given)})
                weights *= reals(given, "sample_weight").reshape(weights.shape)
            keys["row_weights"] = weights
        fit = _refined(train(X, y, **keys), X, y, keys)
        if keys["loss"] not in (None, "softmax") or np.ndim(fit.intercept) == 0:
            return fit
        # Any shift of the intercepts fits as well, and scikit-learn's sum to 0.
        return replace(fit, intercept=fit.intercept - np.mean(fit.intercept))

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self._fitted.classes)

    @property
    def coef_(self) -> Reals:
        """A row for each class, or with two classes one, which scores the second."""
        return np.atleast_2d(self._fitted.weights)

    @property
    def intercept_(self) -> Reals:
        return np.atleast_1d(self._fitted.intercept)

    def decision_function(self, X: Any) -> Reals:
        """The score of each class, or with two classes that of the second."""
        return self._fitted.scores(self._rows(X))

    @property
    def predict_proba(self) -> Callable[[Any], Reals]:
        """For each row of X, the probability of each of `classes_`."""
        loss = vars(self)["loss"]
        if loss not in (None, "logistic", "softmax"):
            raise AttributeError(f"the loss {loss} gives no probabilities")

        def predict_proba(X: Any) -> Reals:
            scores = self.decision_function(X)
            if scores.ndim == 1:
                scores = np.column_stack([np.zeros_like(scores), scores])
            return np.asarray(np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)))

        return predict_proba


class Regressor(_sklearn.Regresses, _Linear):
    """A linear regression for scikit-learn, with the keywords of `train`; `loss` is "squared"
    unless it is given.

    X is an array, a sparse matrix, or a DataFrame, which may have words, categories and gaps.
    `fit_` is the `Fit`, and `fit_.feature_names` names the items of `coef_`.
    """

    __module__ = "pydist"

    def _train(self, X: Any, y: Any, keys: dict[str, Any]) -> Fit:
        if keys["loss"] is None:
            keys["loss"] = "squared"
        return _refined(train(X, y, **keys), X, y, keys)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R squared."""
        if offset is None and self._fitted.had_offsets:
            raise ValueError("offset: training had it, and the score needs it too\n  fix: pass it; "
                             "in a search, fit y / exposure with the exposure as sample_weight")
        guess, y = self.predict(X, offset=offset), reals(y, "y").ravel()
        ours, constant = (np.average((y - one)**2, weights=sample_weight)
                          for one in (guess, np.average(y, weights=sample_weight)))
        return float(1 - ours / constant if constant else ours == 0)

    @property
    def coef_(self) -> Reals:
        return self._fitted.weights

    @property
    def intercept_(self) -> float:
        return float(self._fitted.intercept)
