"""Time ps-train beside its peers, from the start to a saved model, and measure what it needs.

The data, the optima and the peers' loosest sufficient tolerances take some minutes to find, and are
kept in build/bench.
"""

import argparse
from collections.abc import Callable

import train_losses
import train_path
import train_table
import train_text
import train_wide
from train_tools import CACHE

PARTS = ("liblinear", "ranks", "vowpal-wabbit", "staleness", "wide", "table", "path", "losses")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("--rows", type=int, default=500_000, help="of the text-like file")
    parser.add_argument("--features", type=int, default=1_000_000, help="of the text-like file")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    text = train_text.Problem(args.rows, args.features)
    measures: dict[str, Callable[[], bool]] = {
        "liblinear": lambda: train_text.against_liblinear(text, args.repeats),
        "ranks": lambda: train_text.against_one_rank(text, args.repeats),
        "vowpal-wabbit": lambda: train_text.against_vowpal_wabbit(text, args.repeats),
        "staleness": train_text.study_staleness,
        "losses": lambda: train_losses.measure(args.repeats),
        "wide": train_wide.measure,
        "path": lambda: train_path.measure(args.repeats),
        "table": lambda: train_table.measure(args.repeats),
    }
    met = [measures[part]() for part in args.part or PARTS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
