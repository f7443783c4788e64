"""The parts of the vi-solve benchmark that look for cliffs, each beside a limit."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import hard_models
from vi_runs import CACHE, DIST, STATES, heading, row, solved, work_seconds

SLOW_FAMILIES = [family for family in hard_models.FAMILIES if family != "household"]
# A title, a variant of the model, and the criterion.
CASES: list[tuple[str, str, list[object]]] = [
    ("discount 0.99999", "plain", ["--discount", 0.99999]),
    ("average", "plain", ["--criterion", "average"]),
    ("total", "goal", ["--criterion", "total"]),
    ("shuffled, 0.999", "shuffled", ["--discount", 0.999]),
]


def generated(family: str, states: int) -> list[object]:
    return ["--generator", family, "--states", states, "--discount", 0.99]


def hard_folder(family: str, variant: str, states: int = STATES) -> Path:
    folder = CACHE / f"{family}-{variant}-{states}"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=CACHE))
        model = hard_models.FAMILIES[family](states)
        if variant == "goal":
            model = hard_models.with_goal(model)
        hard_models.save(hard_models.shuffled(model) if variant == "shuffled" else model, draft)
        draft.rename(folder)
    return folder


def median_work(flags: list[object], rounds: int = 3) -> float:
    return statistics.median(work_seconds(flags) for _ in range(rounds))


def cliffs(families: list[str]) -> None:
    unit = median_work(generated("garnet", STATES), rounds=5)
    heading(f"In units of the {unit:.3f} s that garnet takes (limit: 10)",
            "model", *(title for title, _, _ in CASES))
    for family in families:
        row(family, *(
            "" if (family, variant) == ("blocks", "goal")  # too many steps for float64 to prove
            else f"{work_seconds(['--model', hard_folder(family, variant), *flags]) / unit:.1f}"
            for _, variant, flags in CASES))


def repeated_rows(families: list[str]) -> None:
    heading("7,000 states at discount 0.96 (limit: the matrix with every row written out)",
            "model", "seconds", "peak, MB", "matrix, MB")
    for family in families:
        flags: list[object] = ["--model", hard_folder(family, "plain", 7000), "--discount", 0.96]
        run = solved(*flags)
        row(family, f"{median_work(flags):.3f}", f"{run['peak_memory_bytes'] / 1e6:.0f}",
            f"{12 * run['result']['transitions'] / 1e6:.0f}")


def seconds_after(iterations: int, flags: list[object]) -> float:
    """The work of a run that goes on from a checkpoint."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        command = [DIST, "vi-solve", *flags, "--out", f"{scratch}/run", "--format", "npy", "--json"]
        words = [*map(str, command), "--max-iterations"]
        subprocess.run([*words, str(iterations)], capture_output=True)
        summary = subprocess.check_output([*words, "1e6", "--resume", "--quiet"])
    return float(json.loads(summary)["seconds"]["work"])


def resumed(families: list[str]) -> None:
    heading("A resumed run over an unbroken one, at discount 0.999 (limit: 2.5)",
            "model", "from iteration 1", "worst of all", "from")
    for family in families:
        flags: list[object] = ["--generator", family, "--states", STATES, "--discount", 0.999]
        unbroken = median_work(flags)
        ratios = {start: seconds_after(start, flags) / unbroken
                  for start in range(1, solved(*flags)["result"]["iterations"])}
        worst = max(ratios, key=lambda start: ratios[start])
        row(family, f"{ratios[1]:.1f}", f"{ratios[worst]:.1f}", worst)


def large(families: list[str]) -> None:
    heading("2,000,000 states over 200,000, at discount 0.99 (limit: 15)",
            "model", "200,000, s", "2,000,000, s", "ratio")
    for family in families:
        small, big = (median_work(generated(family, states)) for states in (STATES, 10 * STATES))
        row(family, f"{small:.3f}", f"{big:.3f}", f"{big / small:.1f}")


def many_ranks(families: list[str]) -> None:
    heading("Iterations at 2,000,000 states (limit: 1.25 times as many)", "model", "1 rank", "16")
    for family in families:
        flags = [*generated(family, 10 * STATES), "--transport", "threads", "--ranks"]
        row(family, *(solved(*flags, ranks)["result"]["iterations"] for ranks in (1, 16)))
