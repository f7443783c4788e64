"""Times the `auto` allreduce beside MPI_Allreduce: 2 ranks, f32 sum, 8 B to 64 MiB.

A C program with a bare loop around MPI_Allreduce checks the `mpi` rows of dist.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

PEERS = Path(__file__).resolve().parent
DIST = PEERS.parent.parent / "build/release/dist"
SIZES = [8 << k for k in range(24)]
MEAN_TARGET = 2.0
LEAST_TARGET = 1.3
AGREEMENT = 1.25  # of the mpi rows and the bare loop, in the geometric mean
# Both programs get the same launcher and the same settings.
MPIRUN = ["mpirun", "-n", "2"]
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm_rsh_agent": "false",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


def launch(*words: object) -> str:
    return subprocess.run([*MPIRUN, *map(str, words)], env=ENVIRONMENT | dict(os.environ),
                          check=True, stdout=subprocess.PIPE, text=True).stdout


def time_dist(folder: Path) -> list[dict[str, float]]:
    summary = launch(DIST, "allreduce-bench", "--algorithms", "auto,mpi", "--sizes", "8:64MiB",
                     "--time-per-size", "60ms", "--out", folder, "--json", "--quiet")
    best: list[dict[str, float]] = json.loads(summary)["result"]["best"]
    return best


def size_name(size: int) -> str:
    power = (size.bit_length() - 1) // 10
    return f"{size >> 10 * power} {['B', 'KiB', 'MiB'][power]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each program, in turns")
    runs = parser.parse_args().runs

    ours, bare = [], []
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "bare_allreduce"
        subprocess.run(["mpicc", "-O2", "-o", program, PEERS / "bare_allreduce.c"], check=True)
        for run in range(runs):
            ours.append(time_dist(Path(scratch) / f"run-{run}"))
            bare.append([float(word) for word in launch(program, *SIZES).split()])

    print(f"Microseconds; medians of {runs} runs. A ratio is taken within each run.")
    print(f"{'size':>8}{'auto':>11}{'mpi':>11}{'mpi/auto':>10}{'lowest':>8}"
          f"{'bare loop':>11}{'memcpy':>11}")
    speedups, agreements = [], []
    for k, size in enumerate(SIZES):
        auto, mpi, speedup, copy = (median(run[k][field] for run in ours)
                                    for field in ("median_us", "mpi_us", "speedup", "memcpy_us"))
        loop = median(run[k] for run in bare)
        lowest = min(run[k]["speedup"] for run in ours)
        speedups.append(speedup)
        agreements.append(mpi / loop)
        print(f"{size_name(size):>8}{auto:11.2f}{mpi:11.2f}{speedup:10.2f}{lowest:8.2f}"
              f"{loop:11.2f}{copy:11.3f}")

    mean, least, agreement = geometric_mean(speedups), min(speedups), geometric_mean(agreements)
    verdicts = {
        f"mpi/auto, geometric mean: {mean:.2f} (target {MEAN_TARGET})": mean >= MEAN_TARGET,
        f"mpi/auto, least: {least:.2f} (target {LEAST_TARGET})": least >= LEAST_TARGET,
        f"mpi/bare loop, geometric mean: {agreement:.2f} (within a factor of {AGREEMENT})":
            1 / AGREEMENT <= agreement <= AGREEMENT,
    }
    for text, met in verdicts.items():
        print(f"{text}: {'met' if met else 'MISSED'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
