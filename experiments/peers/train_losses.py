"""The losses poisson, gamma and squared-hinge on raw tables, beside scikit-learn and glum."""

import json
import subprocess
import sys
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conda_peers import python_with
from train_tools import CACHE, at_least, cached, trained, verdict

# The rows of each table, and the ranks for it. On the small one, MPI would take longest to start.
SIZES = {5_000: 1, 500_000: 2}
L2 = 1e-4
DISTANCE = 1e-4
LADDER = [1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6]  # the peers' stopping tolerances
PAUSE_SECONDS = 0.5


def write_table(loss: str, rows: int, path: Path) -> None:
    """Like insurance policies: 10 correlated numbers, and 6 categories of 2 to 80 levels."""
    rng = np.random.default_rng(1)
    numbers = rng.normal(size=(rows, 10)) + rng.normal(size=(rows, 1))
    score = numbers @ rng.normal(scale=0.15, size=10)
    frame = pd.DataFrame(np.round(40 + 10 * numbers, 2)).add_prefix("n")
    for j, levels in enumerate((2, 6, 11, 22, 24, 80)):
        codes = ((levels + 1) ** rng.random(rows)).astype(np.int64) - 1  # about Zipf's law
        score += rng.normal(scale=0.25, size=levels)[codes]
        frame[f"c{j}"] = pd.Categorical.from_codes(codes, [f"L{k}" for k in range(levels)])
    if loss == "squared-hinge":
        frame["y"] = 1 * (3 * score + rng.logistic(size=rows) > 0)
    else:
        frame["log_years"] = np.round(np.log(rng.uniform(0.05, 2, rows)), 4)
        mean = np.exp(score + frame["log_years"])
        frame["y"] = (rng.poisson(0.3 * mean) if loss == "poisson"
                      else np.round(rng.gamma(2, 500 * mean) + 0.01, 2))
    frame.to_csv(path, index=False)


def peer_fits(peer: str, table: Path, loss: str) -> list[Any]:
    python = python_with("glum") if peer == "glum" else sys.executable
    words = [python, Path(__file__).with_name("glm_table.py"), peer, table, loss, L2, *LADDER]
    lines = subprocess.run([*map(str, words)], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in lines.splitlines()]


def compare(loss: str, rows: int, repeats: int) -> bool:
    table = cached(CACHE / f"{loss}-{rows}.csv", partial(write_table, loss, rows))
    flags: list[object] = ["--train", table, "--loss", loss, "--l2", L2, "--ranks", SIZES[rows]]
    peers = ["scikit-learn"]
    if loss != "squared-hinge":  # which glum does not have
        flags += ["--offset", "log_years"]
        peers.append("glum")
    runs = []
    for _ in range(repeats):
        with trained(*flags, "--tolerance", DISTANCE, pause=PAUSE_SECONDS) as run:
            runs.append(run)
    run = sorted(runs, key=lambda run: run.seconds)[repeats // 2]
    result = run.summary["result"]
    print(f"{loss} on {rows:,} rows of {result['features']} features, to within {DISTANCE:.2%}\n"
          f"  dist ps-train --ranks {SIZES[rows]}: {run.seconds:.3f} s, {result['epochs']} epochs")

    fits = {peer: peer_fits(peer, table, loss) for peer in peers}
    optimum = min(fit["objective"] for fit in fits["scikit-learn"])
    excess = result["objective"] / optimum - 1
    met = [verdict("above scikit-learn's optimum", f"{excess:.2g}",
                   f"at most the gap, {result['gap']:.2g}",
                   -DISTANCE <= excess <= result["gap"] + 1e-12)]
    for peer, its_fits in fits.items():
        close = [fit for fit in its_fits if fit["objective"] <= optimum * (1 + DISTANCE)]
        best = min(close, key=itemgetter("seconds"))
        print(f"  pandas and {peer} at its best ({best['solver']}, tol = {best['tolerance']:g}): "
              f"{best['seconds']:.3f} s, of which {best['reading']:.3f} s reading and encoding")
        met.append(at_least(f"speed-up over {peer}", best["seconds"] / run.seconds, 1))
    return all(met)


def measure(repeats: int) -> bool:
    return all([compare(loss, rows, repeats)
                for loss in ("poisson", "gamma", "squared-hinge") for rows in SIZES])
