"""A table with categories and gaps, and the commands that train on it and score it."""

import io

import numpy as np
import pandas as pd

TIGHT = ("--tolerance", 1e-10, "--transport", "threads")


def make_table(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "city": rng.choice(["Oslo", "Zürich", "Los Angeles, CA", "=1+1", None], rows),
        "age": rng.normal(40, 9, rows).round(1),
        "zip": rng.choice([101, 202, 303], rows),
        "spend": rng.exponential(500, rows).round(2),
        "exposure": rng.integers(0, 4, rows)})
    score = (frame.age - 40) / 9 + (frame.city == "Oslo") - (frame.zip == 202) - 1
    frame.loc[rng.random(rows) < 0.15, "age"] = np.nan
    return frame.assign(click=1 * (score + rng.logistic(size=rows) > 0))


def save(dist, frame, name="rows.csv"):
    frame.to_csv(dist.folder / name, index=False)
    return name


def train(dist, frame, *flags, out="run"):
    return dist.summary("ps-train", "--train", save(dist, frame), "--l2", 0.01, *TIGHT,
                        "--out", out, *flags)["result"]


def predictions(dist, frame, run="run"):
    return pd.read_csv(io.StringIO(dist("predict", run, save(dist, frame, "new.csv")).stdout))
