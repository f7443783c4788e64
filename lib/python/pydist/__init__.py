"""Solve and check Markov models with a proven error bound, and train linear models.

Bad input raises ValueError, and a solve that falls short of its tolerance raises NotConverged.
What the command would warn of is a DistWarning. Every result can be pickled.
Long calls release the GIL, and stop on Ctrl-C. Without `comm=`, MPI is never started.
"""

from ._check import Answer, check
from ._core import NotConverged, __version__
from ._model import Model
from ._predictor import Predictor
from ._solve import Solution, evaluate, solve
from ._train import Fit, train
from ._warnings import DistWarning

__all__ = ["Answer", "DistWarning", "Fit", "Model", "NotConverged", "Predictor", "Solution",
           "__version__", "check", "evaluate", "solve", "train"]
