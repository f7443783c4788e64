"""Time budgets, sequences of goals and several gains beside Storm and PRISM, from the PATH.

The peers run in their usual modes, which prove nothing, and each gets its best engine.
"""

import json
import math
import re
import shutil
import subprocess
import tempfile
import time
from typing import NamedTuple

from prism_cases import ROOT
from vi_runs import heading, row, warm_memory

CUT_OFF_SECONDS = 60
AGREEMENT = 2e-3  # a peer's answer that is further off does not count


class Question(NamedTuple):
    kind: str
    model: str
    constants: str
    text: str


QUESTIONS = [
    Question("a reward bound", "courier", "N=200",
             'Pmax=? [ F^{rew{"energy"}<=500} "delivered" ]'),
    Question("multi", "robot", "N=500,slip=0",
             'multi(Pmax=? [ F "arrived" ], R{"energy"}<=2.5 [ C ])'),
    Question("a sequence", "patrol", "N=300",
             'Pmax=? [ (G !"crash") & (F ("parcel" & (F "dock"))) ]'),
    Question("several gains", "workshop", "N=32,K=31", "Rmin=? [ S ]"),
]
ENGINES = {"storm": ["", "--minmax:method topological", "--engine hybrid --sylvan:threads 1"],
           "prism": ["-sparse", "-explicit"]}


def run(command: list[str], cut_off: float = CUT_OFF_SECONDS) -> tuple[float, str]:
    warm_memory()
    start = time.perf_counter()
    # This ends the whole group, since PRISM's script leaves its Java running.
    done = subprocess.run(["timeout", "--signal=KILL", f"{cut_off:.2f}", *command],
                          capture_output=True, text=True)
    return time.perf_counter() - start, done.stdout


def ours(question: Question, model: str, ranks: int) -> tuple[float, int, float]:
    with tempfile.TemporaryDirectory() as folder:
        seconds, output = run([str(ROOT / "build/release/dist"), "vi-solve", model, "--constants",
                               question.constants, "--property", question.text, "--ranks",
                               str(ranks), "--out", f"{folder}/run", "--json", "--quiet"])
    result = json.loads(output)["result"]
    return seconds, result["states"], result["properties"][0]["value"]


def peer_seconds(peer: str, question: Question, model: str, value: float) -> float:
    """Infinite if no engine gives the answer in time."""
    words = (["--prism", model, "--constants", question.constants, "--prop", question.text]
             if peer == "storm" else
             [model, "-const", question.constants, "-pf", question.text, "-maxiters", "10000000",
              "-javamaxmem", "8g", "-cuddmaxmem", "8g"])
    best = math.inf
    for engine in ENGINES[peer] if shutil.which(peer) else []:
        seconds, output = run([peer, *words, *engine.split()], min(best, CUT_OFF_SECONDS))
        found = re.search(r"^Result[^:]*: ([-+.\deE]+)", output, re.M)
        if found and math.isclose(float(found[1]), value, rel_tol=AGREEMENT):
            best = min(best, seconds)
    return best


def controllers(repeats: int) -> None:
    heading("Controllers, in seconds from start to exit; inf where a peer gave no answer",
            "question", "states", "1 rank", "2 ranks", "Storm", "PRISM", "ratio")
    for question in QUESTIONS:
        model = str(ROOT / f"experiments/models/{question.model}.prism")
        (one, states, value), (two, _, _) = (
            sorted(ours(question, model, ranks) for _ in range(repeats))[(repeats - 1) // 2]
            for ranks in (1, 2))
        peers = [peer_seconds(peer, question, model, value) for peer in ENGINES]
        row(question.kind, f"{states:,}", *(f"{t:.2f}" for t in (one, two, *peers)),
            f"{min(peers) / one:.1f}")
