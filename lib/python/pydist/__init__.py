"""Solve and check Markov models with a proven error bound, and train linear models.

Bad input raises ValueError, and a solve that falls short of its tolerance raises NotConverged.
What the command would warn of is a DistWarning. Every result can be pickled.
Long calls release the GIL, and stop on Ctrl-C. Without `comm=`, MPI is never started.
"""

from typing import TYPE_CHECKING, Any

from ._check import Answer, check
from ._controller import Controller
from ._core import NotConverged, __version__
from ._model import Model
from ._predictor import Predictor
from ._solve import Solution, evaluate, solve
from ._train import Fit, train
from ._warnings import DistWarning

__all__ = ["Answer", "Classifier", "Controller", "DistWarning", "Fit", "Model", "NotConverged",
           "Predictor", "Regressor", "Solution", "__version__", "check", "evaluate", "solve",
           "train"]

if TYPE_CHECKING:
    from ._estimators import Classifier, Regressor
else:
    def __getattr__(name: str) -> Any:
        """The estimators wait until they are asked for, as scikit-learn is slow to import."""
        if name not in ("Classifier", "Regressor"):
            raise AttributeError(f"module 'pydist' has no attribute {name!r}")
        from . import _estimators
        return getattr(_estimators, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
