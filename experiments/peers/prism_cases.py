"""Questions of the Quantitative Verification Benchmark Set, from $DIST_DATA/prism."""

import csv
import json
import os
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("DIST_DATA", ROOT.parent / "shared/data")) / "prism"

Case = dict[str, str]


def read_cases(table: str, folder: Path = DATA) -> list[Case]:
    if not folder.is_dir():
        sys.exit(f"no models in {folder}; set DIST_DATA")
    with open(folder / table, newline="") as file:
        return [case | {"model": str(folder / case["model"])} for case in csv.DictReader(file)]


def name_of(case: Case) -> str:
    return f"{Path(case['model']).stem} {case['property']}"


def flags_of(case: Case) -> list[object]:
    constants = ["--constants", case["constants"]] if case["constants"] else []
    file: list[object] = ["--properties", DATA / case["properties"]] if "properties" in case else []
    return ["--model", case["model"], *constants, *file, "--property", case["property"]]


def require_right(case: Case, summary: dict[str, Any]) -> None:
    [found] = summary["result"]["properties"]
    value = json.loads(case["value"])
    slack = float(case.get("accuracy") or 0) * abs(value)
    if not found["lower"] - slack <= value <= found["upper"] + slack:
        sys.exit(f"wrong answer {found} to {case}")
