"""Time vi-solve to an error of 1e-6 max|V*|: beside its peers, and at scale.

Our time is the summary's `work`: all that follows reading the model, reordering included.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import conda_peers
import mdp_models
import more_mdp_models
import vi_targets
from vi_runs import BUILD, CACHE, FAMILIES, STATES
from vi_runs import heading, model_folder, row, solve, solved, work_seconds

HERE = Path(__file__).resolve().parent
DISCOUNTS = (0.99, 0.999)
METHODS = ("auto", "value-iteration", "gauss-seidel", "modified-policy", "policy-iteration")
REPEATS = 5
CAP_SECONDS = 10


def run_json(*command: object) -> Any:
    # Numerical libraries would otherwise start a thread for each core.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    words = [str(word) for word in command]
    return json.loads(subprocess.check_output(words, env=environment))


def median_times(*variants: list[object]) -> list[float]:
    """The variants take turns, so that noise falls on all alike."""
    rounds = [[work_seconds(flags) for flags in variants] for _ in range(REPEATS)]
    return [statistics.median(times) for times in zip(*rounds)]


def side_by_side(flags: list[object]) -> float:
    """Two independent one-rank runs at once. Two ranks cannot scale better than these do."""
    with ThreadPoolExecutor(2) as pool:
        return statistics.mean(pool.map(lambda _: work_seconds(flags), range(2)))


def against_quantecon(families: list[str]) -> None:
    heading("Seconds, beside QuantEcon's modified policy iteration",
            "model", "discount", "QuantEcon", "1 rank", "ratio", "2 ranks", "speed-up", "ceiling")
    python = conda_peers.python_with("quantecon")
    ratios, speedups, ceilings = [], [], []
    for family in families:
        for discount in DISCOUNTS:
            folder, saved = model_folder(family), CACHE / "peer-values.npy"
            flags = ["--model", folder, "--discount", discount]
            values = solved(*flags)["values"]
            error = 1e-6 * abs(values).max()
            peer = run_json(python, HERE / "quantecon_vi.py", folder, discount, error,
                            CAP_SECONDS, saved)
            if peer["seconds"] and abs(np.load(saved) - values).max() > 2 * error:
                sys.exit(f"{family}: the two answers differ")
            theirs, over = peer["seconds"] or CAP_SECONDS, "" if peer["seconds"] else ">"
            rounds = [(work_seconds(flags), work_seconds(flags + ["--ranks", 2]),
                       side_by_side(flags)) for _ in range(REPEATS)]
            one, two, pair = (float(statistics.median(times)) for times in zip(*rounds))
            ceilings.append(2 * one / pair)
            ratios.append(theirs / one)
            speedups.append(one / two)
            row(family, discount, f"{over}{theirs:.2f}", f"{one:.3f}", f"{over}{ratios[-1]:.1f}",
                f"{two:.3f}", f"{speedups[-1]:.2f}", f"{ceilings[-1]:.2f}")
    mean = statistics.geometric_mean
    row("geometric mean", "", "", "", f"{mean(ratios):.1f}", "", f"{mean(speedups):.2f}",
        f"{mean(ceilings):.2f}")


def against_eigen(families: list[str]) -> None:
    build = ["cmake", "--build", str(BUILD / "release"), "--target", "eigen-vi"]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    heading("Seconds at discount 0.99, beside plain value iteration on Eigen",
            "model", "Eigen", "1 rank", "ratio", "our backup, GB/s", "memory, GB/s")
    for family in families:
        folder = model_folder(family)
        plain = run_json(BUILD / "release/eigen-vi", folder, 0.99, CAP_SECONDS)
        [ours] = median_times(["--model", folder, "--discount", 0.99])
        over = "" if plain["ended"] else ">"
        row(family, f"{over}{plain['seconds']:.1f}", f"{ours:.3f}",
            f"{over}{plain['seconds'] / ours:.0f}", f"{plain['kernel_gbs']:.1f}",
            f"{plain['memory_gbs']:.1f}")


def by_method(families: list[str]) -> None:
    heading("Seconds on one rank at discount 0.99, by method (-: over 3 s, reading included)",
            "model", *METHODS, "auto / best")
    for family in families:
        flags = ["--model", model_folder(family), "--discount", 0.99, "--method"]
        quick = [method for method in METHODS if solve(*flags, method, cap=3)]
        times = dict(zip(quick, median_times(*[flags + [method] for method in quick])))
        cells = [f"{times[method]:.3f}" if method in times else "-" for method in METHODS]
        auto = times.pop("auto")
        row(family, *cells, f"{auto / min(times.values()):.2f}")


def at_scale(families: list[str]) -> None:
    heading("Generated models at discount 0.99", "model", "states", "ranks", "seconds",
            "ms a backup", "largest rank, MB", "all ranks at most, bytes a transition")
    for family in families:
        for states, ranks in ((STATES, 1), (10 * STATES, 1), (10 * STATES, 4)):
            flags = ["--generator", family, "--states", states, "--discount", 0.99]
            run = solved(*flags, "--ranks", ranks)
            # Under a finite horizon a run is backups and nothing else.
            backups = solved(*flags, "--ranks", ranks, "--criterion", "finite", "--horizon", 3)
            peak = run["peak_memory_bytes"]
            row(family, run["result"]["states"], ranks, f"{run['seconds']['work']:.2f}",
                f"{backups['seconds']['work'] / 2 * 1e3:.0f}", f"{peak / 1e6:.0f}",
                f"{ranks * peak / run['result']['transitions']:.1f}")


def main() -> None:
    four = list(mdp_models.FAMILIES)
    parts = {
        "quantecon": (against_quantecon, four),
        "eigen": (against_eigen, four),
        "others": (against_quantecon, list(more_mdp_models.FAMILIES)),
        "methods": (by_method, list(FAMILIES)),
        "scale": (at_scale, four),
        "cliffs": (vi_targets.cliffs, vi_targets.SLOW_FAMILIES),
        "repeats": (vi_targets.repeated_rows, ["household"]),
        "resume": (vi_targets.resumed, four),
        "large": (vi_targets.large, four),
        "ranks": (vi_targets.many_ranks, ["maze", "queue"]),
    }
    every_family = sorted({family for _, families in parts.values() for family in families})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="default: all")
    parser.add_argument("--family", action="append", choices=every_family, help="default: all")
    args = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in args.part or parts:
        measure, families = parts[name]
        if chosen := [family for family in families if family in (args.family or families)]:
            measure(chosen)


if __name__ == "__main__":
    main()
