"""Time vi-solve on models in the PRISM language, from start to answer, and check every answer.

Storm is not packaged, so its times are those recorded with the questions.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from typing import Any

from prism_cases import ROOT, Case, flags_of, name_of, read_cases, require_right

LARGE = "csma.3-6 all_before_max"


def answer(case: Case, ranks: int) -> tuple[float, Any]:
    """The seconds from start to exit, and the summary."""
    with tempfile.TemporaryDirectory() as folder:
        command = [ROOT / "build/release/dist", "vi-solve", *flags_of(case), "--ranks", ranks,
                   "--out", f"{folder}/run", "--json", "--quiet"]
        start = time.perf_counter()
        summary = json.loads(subprocess.check_output([str(word) for word in command]))
        seconds = time.perf_counter() - start
    require_right(case, summary)
    return seconds, summary


def compare(repeats: int) -> None:
    print("| question | states | seconds | Storm, sparse | ratio | Storm, best engine | ratio |")
    print("|---|" + "---:|" * 6)
    ratios = []
    for case in read_cases("storm.csv"):
        if not case["storm_sparse_s"]:
            continue
        ours = statistics.median(answer(case, 1)[0] for _ in range(repeats))
        sparse = float(case["storm_sparse_s"])
        best = min(float(case[key]) for key in case if key.startswith("storm_") and case[key])
        ratios.append((sparse / ours, best / ours))
        print(f"| {name_of(case)} | {int(case['states']):,} | {ours:.2f} | {sparse} "
              f"| {sparse / ours:.1f} | {best} | {best / ours:.1f} |", flush=True)
    means = (f"{statistics.geometric_mean(column):.1f}" for column in zip(*ratios))
    print("| geometric mean | | | | {} | | {} |".format(*means))


def report(case: Case, ranks: int) -> None:
    seconds, summary = answer(case, ranks)
    print(f"{name_of(case)} {case['constants']}: right; "
          f"{summary['result']['states']:,} states, {seconds:.2f} s, "
          f"{summary['peak_memory_bytes'] / 1e9:.2f} GB on the largest of {ranks} rank(s)",
          flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="speed", choices=("speed", "large", "cases"),
                        help="beside Storm; csma.3-6 on 2 ranks; or every known answer")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ranks", type=int, default=1, help="for cases")
    parser.add_argument("--states", type=float, nargs=2, default=(0, 11e6),
                        metavar=("LEAST", "MOST"), help="for cases")
    arguments = parser.parse_args()
    if arguments.part == "speed":
        return compare(arguments.repeats)
    least, most = arguments.states
    for case in read_cases("cases.csv"):
        if arguments.part == "large" and name_of(case) == LARGE:
            report(case, 2)
        elif arguments.part == "cases" and least <= int(case["states"]) <= most:
            report(case, arguments.ranks)


if __name__ == "__main__":
    main()
