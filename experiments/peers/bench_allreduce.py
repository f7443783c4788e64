"""Times our collectives beside the MPI library's, on 2 ranks, from 8 B to 64 MiB.

auto:    dist allreduce-bench; a bare C loop checks its `mpi` rows
preload: that loop, with and without libdist_preload.so
others:  the same for broadcast, allgather and barrier
program: conjugate gradients through mpi4py, with and without the preload
busy:    beside a busy program on each core: the loop, the stencil, and threads against MPI
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, mean, median

PEERS = Path(__file__).resolve().parent
BUILD = PEERS.parent.parent / "build/release"
PRELOAD = ["env", f"LD_PRELOAD={BUILD / 'libdist_preload.so'}"]
SIZES = [8 << k for k in range(24)]
AGREEMENT = 1.25  # of the mpi rows and the bare loop, in the geometric mean
# All programs get the same launcher and the same settings.
MPIRUN = ["mpirun", "-n", "2"]
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm_rsh_agent": "false",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OPENBLAS_NUM_THREADS": "1",
}

Runs = list[list[float]]  # a figure for each size, for each run


def launch(*words: object) -> str:
    return subprocess.run([*MPIRUN, *map(str, words)], env=ENVIRONMENT | dict(os.environ),
                          check=True, stdout=subprocess.PIPE, text=True).stdout


def figures(*words: object) -> list[float]:
    return [float(word) for word in launch(*words).split()]


def in_turns(runs: int, *words: object) -> tuple[Runs, Runs]:
    """Without the preload, and with it."""
    pairs = [(figures(*words), figures(*PRELOAD, *words)) for _ in range(runs)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def size_name(size: int) -> str:
    power = max(size.bit_length() - 1, 0) // 10
    return f"{size >> 10 * power} {['B', 'KiB', 'MiB'][power]}"


def show(title: str, sizes: list[int], library: Runs, ours: Runs) -> list[float]:
    """Prints the medians, and gives each size's median ratio."""
    print(f"\n{title}: microseconds, medians of {len(ours)} runs")
    print(f"{'size':>8}{'library':>11}{'ours':>11}{'ratio':>8}")
    ratios = []
    for size, theirs, mine in zip(sizes, zip(*library), zip(*ours)):
        ratios.append(median(a / b for a, b in zip(theirs, mine)))
        print(f"{size_name(size):>8}{median(theirs):11.2f}{median(mine):11.2f}{ratios[-1]:8.2f}")
    return ratios


def meets(text: str, figure: float, least: float, most: float = float("inf")) -> bool:
    met = least <= figure <= most
    print(f"{text}: {figure:.2f} (target {least:.2f}): {'met' if met else 'MISSED'}")
    return met


def meets_targets(ratios: list[float], middle: float, least: float) -> bool:
    return (meets("geometric mean", geometric_mean(ratios), middle)
            & meets("least", min(ratios), least))


def auto(loop: Path, runs: int) -> bool:
    library, ours, bare = [], [], []
    for run in range(runs):
        best = json.loads(launch(
            BUILD / "dist", "allreduce-bench", "--algorithms", "auto,mpi", "--sizes", "8:64MiB",
            "--time-per-size", "60ms", "--out", loop.parent / f"run-{run}", "--json", "--quiet",
        ))["result"]["best"]
        library.append([size["mpi_us"] for size in best])
        ours.append([size["auto_us"] for size in best])
        bare.append(figures(loop, "allreduce", *SIZES))
    agreement = geometric_mean(median(a) / median(b) for a, b in zip(zip(*library), zip(*bare)))
    return (meets_targets(show("allreduce-bench", SIZES, library, ours), 2.0, 1.3)
            & meets("mpi rows over the bare loop", agreement, 1 / AGREEMENT, AGREEMENT))


def preload(loop: Path, runs: int) -> bool:
    ratios = show("MPI_Allreduce in a bare loop", SIZES, *in_turns(runs, loop, "allreduce", *SIZES))
    return meets_targets(ratios, 2.0, 1.2)


def others(loop: Path, runs: int) -> bool:
    for name, sizes in [("broadcast", SIZES[4:13]), ("allgather", SIZES[:15:2]), ("barrier", [0])]:
        show(f"{name} in a bare loop", sizes, *in_turns(runs, loop, name, *sizes))
    return True


def program(_: Path, runs: int) -> bool:
    library, ours = in_turns(runs, sys.executable, PEERS / "conjugate_gradients.py", 32, 300)
    gain = median(a[0] / b[0] for a, b in zip(library, ours))
    answers = {answer for run in library + ours for answer in run[1:]}
    print(f"\nconjugate gradients: {median(run[0] for run in library):.3f} s without the preload, "
          f"{median(run[0] for run in ours):.3f} s with it; gain {gain:.2f}; answers {answers}")
    return len(answers) == 1


@contextmanager
def cores_kept_busy() -> Iterator[None]:
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"])
              for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def chain_seconds(folder: Path, transport: str) -> float:
    """Two ranks take turns at each of a chain's states, so this is nearly all waiting."""
    (folder / "chain.prism").write_text(
        "dtmc module m x : [0..9999] init 1; [] x>0 & x<9999 -> 0.5 : (x'=x+1) + 0.5 : (x'=x-1);"
        "endmodule")
    command = [str(BUILD / "dist"), "vi-solve", "--model", "chain.prism", "--property",
               "P=? [ F x=0 ]", "--ranks", "2", "--transport", transport, "--json"]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return float(json.loads(done.stdout)["seconds"]["total"])


def busy(loop: Path, runs: int) -> bool:
    stencil = loop.parent / "stencil"
    subprocess.run(["mpicc", "-O2", "-o", stencil, PEERS.parent / "stencil/stencil.c", "-lm"],
                   check=True)

    def gflops(*words: object) -> float:
        return float(launch(*words, stencil, "--size", 200, "--steps", 10000).split()[-1])

    sizes = SIZES[::4]
    # One pass of the loop is shorter than a few time slices, so each size is the mean of many.
    passes = 10

    def means(found: Runs) -> Runs:
        return [[mean(run[k::len(sizes)]) for k in range(len(sizes))] for run in found]

    with cores_kept_busy():
        ratios = show("MPI_Allreduce on busy cores", sizes,
                      *map(means, in_turns(runs, loop, "allreduce", *sizes * passes)))
        gain = median(gflops(*PRELOAD) / gflops() for _ in range(runs))
        pairs = [(chain_seconds(loop.parent, "mpi"), chain_seconds(loop.parent, "threads"))
                 for _ in range(runs)]
    on_mpi, on_threads = (median(pair[k] for pair in pairs) for k in (0, 1))
    print(f"the stencil, which mostly waits in the library's own calls: gain {gain:.2f}")
    print(f"a chain of 10,000 states: {on_mpi:.2f} s on MPI, {on_threads:.2f} s on threads")
    return (meets("the loop, at its worst size", min(ratios), 1)
            & meets("threads beside MPI", on_mpi / on_threads, 1))


def main() -> int:
    parts = {part.__name__: part for part in (auto, preload, others, program, busy)}
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5, help="of each program, in turns")
    parser.add_argument("--part", choices=parts, action="append", help="default: all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        loop = Path(scratch) / "bare_collective"
        subprocess.run(["mpicc", "-O2", "-o", loop, PEERS / "bare_collective.c"], check=True)
        met = [parts[name](loop, options.runs) for name in options.part or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
