"""How vi-solve scales: on two real cores, and on a cluster that SimGrid simulates.

Times are the summary's `total`, and the best of a few runs in turns. Every answer is checked
against that of one rank, or against the known value.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from prism_cases import ROOT, flags_of, name_of, read_cases, require_right
from vi_runs import heading, row, warm_memory

BUILD = ROOT / "build/release"
QUESTIONS = ("consensus.6 disagree", "wlan.6 cost_min", "zeroconf correct_max",
             "firewire.true time_min", "crowds positive", "random-grid prob_max")
COUNTER = """dtmc
module counter
  x : [0..1000000];
  [] x < 1000000 -> 0.9 : (x'=x+1) + 0.1 : true;
  [] x = 1000000 -> true;
endmodule
rewards true : 1; endrewards
"""


class Ranks(NamedTuple):
    number: int
    is_simulated: bool = False

    def __str__(self) -> str:
        return f"{self.number} {'simulated' if self.is_simulated else 'real'}"


class Run(NamedTuple):
    summary: dict[str, Any]
    phases: list[dict[str, Any]]
    values: list[float]  # of some states

    @property
    def seconds(self) -> float:
        return float(self.summary["seconds"]["total"])


def generated(family: str, states: str, *criterion: object) -> list[object]:
    return ["--generator", family, "--states", states, *criterion]


CASES = {name_of(case): case for case in read_cases("storm.csv")}
PROBLEMS = {
    "garnet 1M 0.99": generated("garnet", "1e6", "--discount", 0.99),
    "maze 2M 0.999": generated("maze", "2e6", "--discount", 0.999),
    "queue 2M 0.999": generated("queue", "2e6", "--discount", 0.999),
    "queue 1M average": generated("queue", "1e6", "--criterion", "average"),
} | {name: [*flags_of(CASES[name]), "--reduce", "false"] for name in QUESTIONS}
LARGE = {
    "garnet 3M 0.99": generated("garnet", "3e6", "--discount", 0.99),
    "maze 8M 0.999": generated("maze", "8e6", "--discount", 0.999),
    "crowds positive": PROBLEMS["crowds positive"],
}


def run_once(flags: list[object], ranks: Ranks) -> Run:
    simulated: list[object] = [ROOT / "experiments/simulation/simulate.sh",
                               BUILD / "dist-simulated.so", ranks.number, "vi-solve"]
    real: list[object] = [BUILD / "dist", "vi-solve", "--ranks", ranks.number]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        command = [*(simulated if ranks.is_simulated else real), *flags, "--out", out, "--json"]
        warm_memory()
        summary = json.loads(subprocess.check_output([*map(str, command), "--quiet"]))
        events = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
        table = out / "solution.csv"
        lines = table.read_text().splitlines()[1::997] if table.exists() else []
        return Run(summary, [event for event in events if event["event"] == "phase"],
                   [float(line.split(",")[1]) for line in lines])


def require_same(name: str, first: Run, other: Run) -> None:
    if name in CASES:
        return require_right(CASES[name], other.summary)
    a, b = first.summary["result"], other.summary["result"]
    pairs = [(a["gain"], b["gain"])] if "gain" in a else zip(first.values, other.values)
    difference = max(abs(x - y) for x, y in pairs)
    if not difference <= a["error_bound"] + b["error_bound"]:
        sys.exit(f"{name}: two answers differ by {difference}, which is more than their bounds")


def best_runs(name: str, flags: list[object], counts: list[Ranks], repeats: int) -> list[Run]:
    rounds = [[run_once(flags, ranks) for ranks in counts] for _ in range(repeats)]
    for run in sum(rounds, []):
        require_same(name, rounds[0][0], run)
    return [min(runs, key=attrgetter("seconds")) for runs in zip(*rounds)]


def speed_ups(problems: dict[str, list[object]], counts: list[Ranks], repeats: int) -> None:
    heading(f"Seconds on {counts[0]}, and the speed-up on more ranks", "problem", *map(str, counts))
    results = {}
    for name, flags in problems.items():
        first, *others = results[name] = best_runs(name, flags, counts, repeats)
        row(name, f"{first.seconds:.2f}", *(f"{first.seconds / run.seconds:.2f}" for run in others))
    gains = [[runs[0].seconds / run.seconds for run in runs[1:]] for runs in results.values()]
    row("geometric mean", "", *(f"{statistics.geometric_mean(one):.2f}" for one in zip(*gains)))
    row("least", "", *(f"{min(one):.2f}" for one in zip(*gains)))

    heading("Each phase, in the mean over the ranks", "problem", "ranks", "phase", "seconds",
            "waiting", "imbalance", "MB sent", "messages")
    for name, runs in results.items():
        for ranks, run in zip(counts, runs):
            for phase in (one for one in run.phases if one["seconds"] > run.seconds / 50):
                row(name, ranks, phase["name"], f"{phase['seconds']:.3f}",
                    f"{phase['waiting_seconds']:.3f}", f"{phase['imbalance']:.2f}",
                    f"{phase['bytes'] / 1e6:.1f}", phase["messages"])


def memory(problems: dict[str, list[object]]) -> None:
    counts = Ranks(1), Ranks(16)
    fixed = [run_once(generated("maze", "100", "--discount", 0.9), ranks) for ranks in counts]
    heading("MB of the largest real rank, beyond those for a tiny model (target: an eighth)",
            "problem", "1 rank", "16 ranks", "ratio")
    for name, flags in problems.items():
        one, many = (run_once(flags, ranks).summary["peak_memory_bytes"]
                     - tiny.summary["peak_memory_bytes"] for ranks, tiny in zip(counts, fixed))
        row(name, f"{one / 1e6:.0f}", f"{many / 1e6:.0f}", f"{one / many:.1f}")


def counter(repeats: int) -> None:
    heading("A counter a million deep (target: 1.5 times one rank's time at most)",
            "1 rank", "2 real", "16 simulated")
    with tempfile.NamedTemporaryFile("w", suffix=".prism") as file:
        print(COUNTER, file=file, flush=True)
        flags: list[object] = ["--model", file.name, "--property", "R=? [ F x=1000000 ]"]
        row(*(f"{min(run_once(flags, ranks).seconds for _ in range(repeats)):.3f}"
              for ranks in (Ranks(1), Ranks(2), Ranks(16, True))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ("speed", "memory", "counter", "large")
    parser.add_argument("--part", action="append", choices=parts, help="default: all")
    parser.add_argument("--problem", action="append", help="part of a name; default: all")
    parser.add_argument("--real", type=int, nargs="*", default=[2], metavar="RANKS")
    parser.add_argument("--simulated", type=int, nargs="*", default=[2, 4, 16], metavar="RANKS")
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()

    def chosen(problems: dict[str, list[object]]) -> dict[str, list[object]]:
        return {name: flags for name, flags in problems.items()
                if any(part in name for part in args.problem or [""])}

    counts = [Ranks(1), *map(Ranks, args.real), *(Ranks(count, True) for count in args.simulated)]
    for part in args.part or parts:
        if part == "speed":
            speed_ups(chosen(PROBLEMS), counts, args.repeats)
        elif part == "memory":
            memory(chosen(PROBLEMS))
        elif part == "counter":
            counter(args.repeats)
        else:
            speed_ups(chosen(LARGE), [Ranks(16, True), Ranks(64, True)], 1)


if __name__ == "__main__":
    main()
