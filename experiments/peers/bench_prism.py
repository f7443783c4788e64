"""Time vi-solve on models in the PRISM language, from start to answer, and check every answer.

Storm is run if it is on the PATH. Otherwise the peers' times are those recorded with the questions,
scaled by how long this machine takes for one of them without reductions.
"""

import argparse
import functools
import json
import math
import shutil
import statistics
import subprocess
import tempfile
import time
from typing import Any

from prism_cases import DATA, ROOT, Case, flags_of, name_of, read_cases, require_right
from prism_controllers import controllers
from vi_runs import heading, row, warm_memory

LARGE, UNIT = "csma.3-6 all_before_max", "wlan.6 cost_min"
# Each with its cut-off in seconds.
STORM_ENGINES = {"": 60, "--engine dd-to-sparse --bisimulation --sylvan:threads 1": 20,
                 "--engine hybrid --sylvan:threads 1": 20}


def answer(case: Case, *flags: object) -> tuple[float, Any]:
    """The seconds from start to exit, and the summary."""
    with tempfile.TemporaryDirectory() as folder:
        command = [ROOT / "build/release/dist", "vi-solve", *flags_of(case), *flags,
                   "--out", f"{folder}/run", "--json", "--quiet"]
        warm_memory()
        start = time.perf_counter()
        summary = json.loads(subprocess.check_output([str(word) for word in command]))
        seconds = time.perf_counter() - start
    require_right(case, summary)
    return seconds, summary


def timed(case: Case, repeats: int, *flags: object) -> tuple[float, Any]:
    return sorted((answer(case, *flags) for _ in range(repeats)),
                  key=lambda run: run[0])[(repeats - 1) // 2]


@functools.cache
def unit() -> tuple[float, float]:
    """The seconds of one question here, and where the peers' times were recorded."""
    [case] = (one for one in read_cases("storm.csv") if name_of(one) == UNIT)
    seconds = timed(case, 3, "--reduce", "false")[0]
    print(f"{UNIT} without reductions: {seconds:.2f} s, and {case['release_s']} s as recorded")
    return seconds, float(case["release_s"])


def recorded(case: Case, *peers: str) -> float:
    here, there = unit()
    times = [float(case[key]) for key in case if key.startswith(peers) and case[key]]
    return min(times) * here / there


def storm_seconds(case: Case, engine: str) -> float:
    constants = ["--constants", case["constants"]] if case["constants"] else []
    command = ["storm", "--prism", case["model"], *constants, "--prop",
               str(DATA / case["properties"]), case["property"], "--sound", *engine.split()]
    start = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, timeout=STORM_ENGINES[engine])
    except subprocess.TimeoutExpired:
        return math.inf
    return time.perf_counter() - start if b"Result" in done.stdout else math.inf


def beside_storm(repeats: int) -> None:
    has_storm = shutil.which("storm") is not None
    if not has_storm:
        unit()
    heading(f"Beside Storm's best engine, {'run here' if has_storm else 'as recorded'}",
            "question", "states", "built", "seconds", "Storm", "ratio")
    ratios = []
    for case in read_cases("storm.csv"):
        ours, summary = timed(case, repeats)
        best = (min(storm_seconds(case, engine) for engine in STORM_ENGINES) if has_storm
                else recorded(case, "storm_"))
        ratios += [best / ours] if best < math.inf else []
        row(name_of(case), f"{int(case['states']):,}", f"{summary['result']['states']:,}",
            f"{ours:.3f}", f"{best:.2f}", f"{best / ours:.2f}")
    row("geometric mean", "", "", "", "", f"{statistics.geometric_mean(ratios):.1f}")


def in_continuous_time(repeats: int) -> None:
    unit()
    heading("Beside the faster of Storm and PRISM, as recorded", "question", "states", "seconds",
            "peer", "ratio", "speed-up on 2 ranks")
    ratios = []
    for case in read_cases("ctmc-times.csv"):
        (ours, one), (_, two) = (timed(case, repeats, "--ranks", ranks) for ranks in (1, 2))
        peer = recorded(case, "storm_", "prism_")
        ratios.append((peer / ours, one["seconds"]["total"] / two["seconds"]["total"]))
        row(name_of(case), f"{int(case['states']):,}", f"{ours:.2f}", f"{peer:.2f}",
            *(f"{ratio:.2f}" for ratio in ratios[-1]))
    row("geometric mean", "", "", "",
        *(f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios)))


def hard_questions(repeats: int) -> None:
    seconds = unit()[0]
    heading("Questions that are hard for sweeps", "question", "seconds", "units")
    for case in read_cases("cases.csv", DATA.parent / "slow-properties"):
        case["accuracy"] = str(max(float(case["accuracy"]), 1e-11))  # one closed form is a limit
        ours = timed(case, repeats)[0]
        row(name_of(case), f"{ours:.2f}", f"{ours / seconds:.2f}")


def report(case: Case, ranks: int) -> None:
    seconds, summary = answer(case, "--ranks", ranks)
    print(f"{name_of(case)} {case['constants']}: right; "
          f"{summary['result']['states']:,} states, {seconds:.2f} s, "
          f"{summary['peak_memory_bytes'] / 1e9:.2f} GB on the largest of {ranks} rank(s)",
          flush=True)


def main() -> None:
    timings = {"speed": beside_storm, "ctmc": in_continuous_time, "hard": hard_questions,
               "controllers": controllers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="speed", choices=(*timings, "large", "cases"),
                        help="large is csma.3-6 on 2 ranks, and cases every known answer")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ranks", type=int, default=1, help="for cases")
    parser.add_argument("--states", type=float, nargs=2, default=(0, 11e6),
                        metavar=("LEAST", "MOST"), help="for cases")
    arguments = parser.parse_args()
    if arguments.part in timings:
        return timings[arguments.part](arguments.repeats)
    least, most = arguments.states
    for case in read_cases("cases.csv"):
        if arguments.part == "large" and name_of(case) == LARGE:
            report(case, 2)
        elif arguments.part == "cases" and least <= int(case["states"]) <= most:
            report(case, arguments.ranks)


if __name__ == "__main__":
    main()
