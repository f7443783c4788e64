"""A cross-validated lasso path, beside scikit-learn's LassoCV: from arrays, and from a table."""

import importlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from train_tools import CACHE, DIST, at_least, cached, timed, verdict

Reals = NDArray[np.float64]

PENALTIES = 100
FOLDS = 5
SHAPES = [(1_500, 300), (100_000, 50)]
CORRELATION = 0.9  # of neighbouring columns


def make_rows(rows: int, columns: int) -> tuple[Reals, Reals]:
    """A tenth of the columns matter, and explain half of the variance."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns))
    for j in range(1, columns):
        x[:, j] = CORRELATION * x[:, j - 1] + np.sqrt(1 - CORRELATION**2) * x[:, j]
    chosen = rng.choice(columns, columns // 10, replace=False)
    signal = x[:, chosen] @ rng.normal(size=len(chosen))
    return x, signal + signal.std() * rng.normal(size=rows)


def lasso_cv(x: Reals, y: Reals, penalties: Reals) -> float:
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    folds = PredefinedSplit(np.arange(len(y)) % FOLDS)
    return float(LassoCV(alphas=penalties, cv=folds).fit(x, y).alpha_)


def race(ours: Callable[[], float], peer: Callable[[], float], names: tuple[str, str],
         repeats: int) -> bool:
    """Each returns its choice. They take turns, after a run that is not timed."""
    choices = ours(), peer()
    seconds: tuple[list[float], list[float]] = [], []
    for _ in range(repeats):
        for call, times in zip((ours, peer), seconds):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    medians = [statistics.median(times) for times in seconds]
    for name, median in zip(names, medians):
        print(f"  {name}: {median:.3f} s")
    return all([verdict("the same choice", f"{choices[0]:.6g}", f"{choices[1]:.6g}",
                        bool(np.isclose(*choices, rtol=1e-9, atol=0))),
                at_least("speed-up", medians[1] / medians[0], 2)])


def measure_shape(pydist: Any, rows: int, columns: int, repeats: int) -> bool:
    x, y = make_rows(rows, columns)
    largest = np.abs(x.T @ (y - y.mean())).max() / rows
    penalties = np.geomspace(largest, largest / 1000, PENALTIES)  # LassoCV's own grid
    print(f"A lasso path of {PENALTIES} penalties with {FOLDS} folds, on {rows:,} rows of "
          f"{columns} correlated columns, the median of {repeats}")
    keys = {"loss": "squared", "l2": 0, "l1": penalties, "folds": FOLDS}
    met = race(lambda: float(pydist.train(x, y, **keys).l1),
               lambda: lasso_cv(x, y, penalties), ("pydist.train", "LassoCV"), repeats)

    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    table = cached(CACHE / f"lasso-{rows}-{columns}.csv",
                   lambda path: frame.to_csv(path, index=False))
    with tempfile.TemporaryDirectory() as scratch:
        seconds = timed([DIST, "ps-train", table, "--loss", "squared", "--standardize=false",
                         "--l2", 0, "--l1", ",".join(map(str, penalties)), "--folds", FOLDS,
                         "--out", Path(scratch, "sweep"), "--quiet"])
        best = pd.read_csv(Path(scratch, "sweep/sweep.csv")).sort_values("cv_loss").iloc[0]
    start = time.perf_counter()
    read = pd.read_csv(table).to_numpy()
    lasso_cv(read[:, :-1], read[:, -1], penalties)
    print(f"  pandas and LassoCV, from a CSV file: {time.perf_counter() - start:.3f} s")
    print(f"  dist ps-train, from a CSV file to {PENALTIES} run folders: {seconds:.3f} s, "
          f"choosing {best['train.l1']:.6g}")
    return met


def measure(repeats: int) -> bool:
    sys.path.insert(0, str(DIST.parent / "python"))
    pydist = importlib.import_module("pydist")
    return all([measure_shape(pydist, rows, columns, repeats) for rows, columns in SHAPES])
