"""Time ps-train beside LIBLINEAR, from the start to a saved model, and measure what staleness buys.

Every model is judged here, by NumPy, against an optimum that SciPy finds. The data, the optimum and
LIBLINEAR's loosest sufficient tolerances take some minutes to find, and are kept in build/bench.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

import sparse_data

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "build/release/dist"
CACHE = ROOT / "build/bench"
L2 = 1e-6
RANKS = 2
SPEEDUP_WANTED = {1e-2: 3.0, 1e-4: 2.0}  # by the distance from the optimum
# LIBLINEAR's two solvers for this objective, with stopping tolerances from loose to tight.
LADDERS = {
    "0": [1, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.001],
    "7": [20, 10, 7, 5, 3, 2, 1, 0.5, 0.2, 0.1, 0.01],
}
# A virtual machine hands freed memory back to its host after a moment, and getting it again is
# slow. Without a pause, each program would profit from the one before.
PAUSE_SECONDS = 3

Vector = NDArray[np.float64]


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        print(f"making {path.relative_to(ROOT)}", flush=True)
        draft = path.with_stem("draft")
        make(draft)
        draft.rename(path)
    return path


def timed(command: Sequence[object]) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


class Problem:
    def __init__(self, rows: int, features: int) -> None:
        self.stem = CACHE / f"sparse-{rows}x{features}"

        def write_text(path: Path) -> None:
            with path.open("w", encoding="ascii") as out:
                for x, labels in sparse_data.blocks(rows, features, seed=1):
                    out.writelines(sparse_data.lines(x, labels))

        self.file = cached(self.stem.with_suffix(".svm"), write_text)
        blocks = list(sparse_data.blocks(rows, features, seed=1))
        self.x = sparse.vstack([x for x, _ in blocks], format="csr")
        self.x.data = self.x.data.round(6)  # as in the file
        self.y = np.concatenate([labels for _, labels in blocks])
        self.optimum = float(cached(self.stem.with_suffix(".optimum"), self.solve).read_text())

    def objective(self, weights: Vector, intercept: float) -> tuple[float, Vector]:
        """Return the objective, and the loss's slope in each row's score."""
        margins = self.y * (self.x[:, : weights.size] @ weights + intercept)
        value = np.logaddexp(0, -margins).mean() + L2 / 2 * weights @ weights
        return float(value), -self.y * special.expit(-margins) / self.y.size

    def solve(self, path: Path) -> None:
        scale = np.append(np.asarray(self.x.power(2).mean(axis=0)).ravel() / 8 + L2, 1 / 8) ** -0.5

        def scaled(point: Vector) -> tuple[float, Vector]:
            weights = (point * scale)[:-1]
            value, slopes = self.objective(weights, point[-1] * scale[-1])
            return value, scale * np.append(self.x.T @ slopes + L2 * weights, slopes.sum())

        options = {"ftol": 1e-11, "gtol": 0}
        found = optimize.minimize(scaled, 0 * scale, jac=True, method="L-BFGS-B", options=options)
        path.write_text(repr(float(found.fun)))

    def gap(self, weights: Vector, intercept: float) -> float:
        return self.objective(weights, intercept)[0] / self.optimum - 1


def run_liblinear(problem: Problem, solver: str, tolerance: float) -> tuple[float, float]:
    """Return the seconds and the gap."""
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        flags = ["-q", "-s", solver, "-e", tolerance, "-B", 1, "-c", 1 / (L2 * problem.y.size)]
        seconds = timed(["liblinear-train", *flags, problem.file, model])
        head, numbers = model.read_text().split("\nw\n")
    sign = 1.0 if "label 1 -1" in head else -1.0  # it scores the label that it met first
    weights: Vector = sign * np.array(numbers.split(), dtype=np.float64)
    return seconds, problem.gap(weights[:-1], weights[-1])


def calibrate(problem: Problem, path: Path) -> None:
    """Store, for each distance, each solver's loosest tolerance that gets there."""
    loosest: dict[float, dict[str, float]] = {distance: {} for distance in SPEEDUP_WANTED}
    for solver, ladder in LADDERS.items():
        for tolerance in ladder:
            _, gap = run_liblinear(problem, solver, tolerance)
            print(f"  liblinear-train -s {solver} -e {tolerance}: gap {gap:.2e}", flush=True)
            for distance, chosen in loosest.items():
                if gap <= distance:
                    chosen.setdefault(solver, tolerance)
            if gap <= min(loosest):
                break
    path.write_text(json.dumps(loosest))


def run_dist(problem: Problem, tolerance: float) -> tuple[float, float, Any]:
    """Return the seconds, the gap and the summary."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        flags = ["--l2", L2, "--tolerance", tolerance, "--ranks", RANKS, "--out", out, "--quiet"]
        seconds = timed([DIST, "ps-train", "--train", problem.file, *flags])
        intercept = json.loads((out / "model.json").read_text())["intercept"][0]
        gap = problem.gap(np.load(out / "weights.npy")[0, 1:], intercept)
        return seconds, gap, json.loads((out / "summary.json").read_text())


def verdict(what: str, figure: str, wanted: str, met: bool) -> bool:
    print(f"  {what}: {figure} (wanted: {wanted}): {'met' if met else 'MISSED'}", flush=True)
    return met


def race(problem: Problem, distance: float, tolerances: dict[str, float], repeats: int) -> bool:
    print(f"To within {distance:.2%} of the optimum, median of {repeats}")
    theirs: dict[str, list[tuple[float, float]]] = {solver: [] for solver in tolerances}
    ours = []
    for _ in range(repeats):
        time.sleep(PAUSE_SECONDS)
        ours.append(run_dist(problem, distance))
        for solver, tolerance in tolerances.items():
            time.sleep(PAUSE_SECONDS)
            theirs[solver].append(run_liblinear(problem, solver, tolerance))

    medians = {solver: statistics.median_low(runs) for solver, runs in theirs.items()}
    for solver, (seconds, gap) in medians.items():
        name = f"liblinear-train -s {solver} -e {tolerances[solver]}"
        print(f"  {name:32}{seconds:6.2f} s   gap {gap:.1e}")
    seconds, gap, summary = sorted(ours, key=lambda run: run[0])[repeats // 2]
    result = summary["result"]
    print(f"  {f'dist ps-train --ranks {RANKS}':32}{seconds:6.2f} s   gap {gap:.1e}   "
          f"{result['epochs']} epochs, the last by {result['optimizer']}")

    speedup = min(medians.values())[0] / seconds
    wanted = SPEEDUP_WANTED[distance]
    worst = max(run[1] for run in ours)
    size = problem.file.stat().st_size
    rate = size / RANKS / summary["seconds"]["load"] / 1e6
    memory = RANKS * summary["peak_memory_bytes"] / size
    return all([
        verdict("largest gap", f"{worst:.1e}", f"{distance:.0e}", worst <= distance),
        verdict("speed-up", f"{speedup:.2f}", f"{wanted:g}", speedup >= wanted),
        verdict("reading", f"{rate:.0f} MB/s a rank", "300", rate >= 300),
        verdict("peak memory of all ranks", f"{memory:.2f} of the file", "below 2", memory < 2),
    ])


def study_staleness(title: str, flags: Sequence[object]) -> bool:
    print(f"Four workers with stragglers: {title}")
    curves = {}
    with tempfile.TemporaryDirectory() as scratch:
        for staleness in (0, 4):
            out = Path(scratch, str(staleness))
            timed([DIST, "ps-train", ROOT / "experiments/staleness.toml", "--staleness", staleness,
                   "--out", out, "--quiet", *flags])
            events = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
            curves[staleness] = [event for event in events if event["event"] == "epoch"]

    common = max(min(event["objective"] for event in curve) for curve in curves.values())
    goal = common * 1.001
    rates = {}
    for staleness, curve in curves.items():
        start = curve[0]["time"]
        rates[staleness] = curve[-1]["clocks"] / (curve[-1]["time"] - start)
        reached = next(event for event in curve if event["objective"] <= goal)
        print(f"  staleness {staleness}: {rates[staleness]:4.0f} clocks/s; objective {goal:.5f} "
              f"after {reached['time'] - start:.2f} s, in epoch {reached['epoch']:.0f}")
    ratio = rates[4] / rates[0]
    return verdict("clock rate, 4 against 0", f"{ratio:.2f}", "1.3", ratio >= 1.3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--features", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    problem = Problem(args.rows, args.features)
    ladder = cached(problem.stem.with_suffix(".json"), lambda path: calibrate(problem, path))
    loosest = json.loads(ladder.read_text())
    print(f"{args.rows:,} rows, {args.features:,} features, "
          f"{problem.file.stat().st_size / 1e6:.0f} MB, l2 = {L2:g}, optimum {problem.optimum:.8f}")
    met = [race(problem, gap, loosest[str(gap)], args.repeats) for gap in SPEEDUP_WANTED]
    met.append(study_staleness("the defaults", []))
    classic = ["--ranks", 5, "--servers", 1, "--optimizer", "sgd", "--learning-rate", 2]
    met.append(study_staleness("one master and sgd", classic))
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
