"""What the parts of the vi-solve benchmark share: models, runs and tables."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import mdp_models
import more_mdp_models

BUILD = Path(__file__).resolve().parents[2] / "build"
CACHE = BUILD / "bench"
DIST = BUILD / "release/dist"
FAMILIES = mdp_models.FAMILIES | more_mdp_models.FAMILIES
STATES = 200_000


def model_folder(family: str) -> Path:
    folder = CACHE / f"{family}-{STATES}"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=CACHE))
        transitions, costs = FAMILIES[family](STATES, np.random.default_rng(1))
        mdp_models.write_petsc(draft / "P.bin", transitions)
        mdp_models.write_petsc(draft / "g.bin", sparse.csr_matrix(costs))
        draft.rename(folder)
    return folder


def solve(*flags: object, cap: float = 600) -> dict[str, Any] | None:
    """The summary with the values added, or None if the run was cut off after `cap` seconds."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        out = Path(scratch) / "run"
        command = ["timeout", cap, DIST, "vi-solve", *flags, "--out", out, "--format", "npy"]
        done = subprocess.run([*map(str, command), "--json", "--quiet"], capture_output=True)
        if done.returncode == 124:
            return None
        if done.returncode != 0:
            sys.exit(done.stderr.decode())
        return dict(json.loads(done.stdout), values=np.load(out / "values.npy"))


def solved(*flags: object) -> dict[str, Any]:
    return solve(*flags) or sys.exit("vi-solve did not end")


def work_seconds(flags: list[object]) -> float:
    return float(solved(*flags)["seconds"]["work"])


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def warm_memory() -> None:
    """A virtual machine may hand free pages back to its host within seconds. Touching one then
    costs many times as much, and would flatter whichever run comes second."""
    np.ones(3_000_000_000 // 8)
