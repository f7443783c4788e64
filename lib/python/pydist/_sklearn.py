"""What the estimators take from scikit-learn, or do themselves where it is not installed."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from ._arrays import is_sparse

try:
    from sklearn import base, exceptions, utils
    from sklearn.utils import multiclass
    IS_INSTALLED = True
except ImportError:
    IS_INSTALLED = False


class Estimator:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Any:
        for name in params.keys() - self.get_params().keys():
            raise ValueError(f"there is no key {name}")
        vars(self).update(params)
        return self


class Classifies:
    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))


class Regresses:
    pass


class NotFittedError(ValueError, AttributeError):
    pass


if IS_INSTALLED:
    globals().update(Estimator=base.BaseEstimator, NotFittedError=exceptions.NotFittedError,
                     Classifies=base.ClassifierMixin, Regresses=base.RegressorMixin)


def checked_array(X: Any) -> Any:
    """Refuses what is no matrix of numbers, in scikit-learn's words."""
    if IS_INSTALLED:
        return utils.check_array(X, accept_sparse="csr")
    return X if is_sparse(X) else np.asanyarray(X)


def checked_labels(y: Any, are_classes: bool) -> Any:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if not IS_INSTALLED:
        return y
    labels = utils.column_or_1d(y, warn=True)
    utils.assert_all_finite(labels, input_name="y")
    if are_classes:
        multiclass.check_classification_targets(labels)
    return y if hasattr(y, "iloc") else labels  # whose index is compared with that of X
