"""The same build under NumPy 2 if this is NumPy 1, and the other way round."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pydist


def test_the_module_is_right_under_the_other_numpy():
    python = Path(pydist.__file__).parents[2] / "other-numpy/bin/python"
    if not python.exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"there is no {python}; install micromamba, and run ./dev test")
    version = subprocess.check_output([python, "-c", "import numpy; print(numpy.__version__)"],
                                      text=True)
    assert {version[0], np.__version__[0]} == {"1", "2"}
    files = [Path(__file__).with_name(f"test_{name}.py")
             for name in ("solve", "train", "inputs", "results", "frames", "estimators")]
    subprocess.run([python, "-m", "pytest", "-q", *files], check=True)
