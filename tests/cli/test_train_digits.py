"""The objective and the gap are those of the data as given, by an oracle in exact fractions."""

import json
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from scipy import special
from test_train_gap import TOLERANCE, newton

exactly = np.vectorize(Fraction, otypes=[object])


def time_stamps(rng, first=1.7e9, span=3e7, step=1, rows=60):
    """Starts and ends, their differences, and a column of noise."""
    start = first + np.round(span * rng.random(rows))
    x = np.column_stack([start, start + step * rng.integers(0, 60, rows), rng.normal(size=rows)])
    return x, (x[:, 1] - x[:, 0]) / step


def labels_for(loss, signal, rng):
    if loss == "squared":
        return signal + rng.normal(size=len(signal))
    cuts = [30] if loss == "logistic" else [20, 40]
    return np.digitize(signal + 8 * rng.logistic(size=len(signal)), cuts)


def optimum_of(loss, x, y, l2, standardize=False):
    """Centring, and rotating the first two columns by 45 degrees, changes no penalty."""
    z = exactly(x) - exactly(x).mean(axis=0)
    if standardize:
        z = z / exactly(scales_of(x))
    z[:, :2] = np.column_stack([z[:, 0] + z[:, 1], z[:, 0] - z[:, 1]]) / Fraction(2**0.5)
    z = z.astype(float)
    if l2 == 0:
        z /= abs(z).max(axis=0)
    if loss == "squared":
        y = (exactly(y) - exactly(y).mean()).astype(float)
    return newton(loss, np.column_stack([np.ones(len(y)), z]), y, l2)


def scales_of(x):
    z = (exactly(x) - exactly(x).mean(axis=0)).astype(float)
    return (z / abs(z).max(axis=0)).std(axis=0) * abs(z).max(axis=0)


def saved_objective(folder, loss, x, y, l2, l1=0, standardize=False):
    w = np.load(folder / "weights.npy")
    intercept = json.loads((folder / "model.json").read_text())["intercept"]
    scores = exactly(x) @ exactly(w).T + exactly(intercept)
    w = w * (scales_of(x) if standardize else 1)
    penalty = (l2 and l2 / 2 * np.sum(w**2)) + l1 * np.sum(abs(w))
    if loss == "squared":
        return float(np.mean((scores[:, 0] - exactly(y)) ** 2)) / 2 + penalty
    full = np.hstack([0 * scores, scores]) if loss == "logistic" else scores
    full = (full - full[np.arange(len(y)), y][:, None]).astype(float)
    return np.mean(special.logsumexp(full, axis=1)) + penalty


def train(dist, form, loss, x, y, *flags):
    """Returns the exit status and the result. Indices descend, so that they get sorted."""
    rows = zip(x.tolist(), y.tolist())
    if form == "svm":
        lines = [f"{label!r} " + " ".join([f"{j}:{v!r}" for j, v in enumerate(row) if v][::-1])
                 for row, label in rows]
    else:
        lines = ["a,b,c,y", *(",".join(map(repr, [*row, label])) for row, label in rows)]
    (dist.folder / f"rows.{form}").write_text("\n".join(lines) + "\n")
    words = ["ps-train", "--train", f"rows.{form}", "--loss", loss, "--out", "run", "--json",
             "--transport", "threads", *flags]
    if "--ranks" in flags and flags[flags.index("--ranks") + 1] > 1:
        words += ["--optimizer", "lbfgs"]  # which repeats exactly, as no updates race
    done = subprocess.run([dist.binary, *map(str, words)], cwd=dist.folder, capture_output=True,
                          text=True, timeout=120)
    assert done.returncode in (0, 3) and "warning" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)["result"]


def check(dist, form, loss, x, y, l2, ranks, standardize=False, may_stop_short=False):
    status, result = train(dist, form, loss, x, y, "--l2", l2, "--ranks", ranks,
                           "--standardize" if standardize else "--no-standardize")
    objective = saved_objective(dist.folder / "run", loss, x, y, l2, standardize=standardize)
    excess = objective / optimum_of(loss, x, y, l2, standardize) - 1
    assert status == 0 or may_stop_short, result
    if l2 > 0 and result["gap"] is not None:
        assert excess <= result["gap"] + 1e-10, result
    if status == 0:
        assert -1e-9 <= excess <= TOLERANCE, result
        assert result["objective"] == pytest.approx(objective, rel=TOLERANCE)


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax"])
@pytest.mark.parametrize("form, ranks", [("svm", 1), ("svm", 3), ("csv", 2)])
@pytest.mark.parametrize("l2, standardize", [(1e-4, False), (0, False), (1e-14, True), (0, True)])
@pytest.mark.parametrize("times", [(1.7e9, 3e7, 1), (1.7e12, 3e10, 1), (1.7e9, 1e4, 1e-3)])
def test_the_difference_of_two_times_is_learnt(dist, loss, form, ranks, l2, standardize, times):
    rng = np.random.default_rng(ranks)
    x, signal = time_stamps(rng, *times)
    check(dist, form, loss, x, labels_for(loss, signal, rng), l2, ranks, standardize)


def test_durations_with_no_noise_are_fitted_exactly(dist):
    x, y = time_stamps(np.random.default_rng(0))
    check(dist, "svm", "squared", x, y, 1e-4, 1)
    figures = dist("predict", "run", "rows.svm", "-o", "out.csv").stdout
    assert "rmse 0.0000" in figures


@pytest.mark.parametrize("seed", range(24))
def test_no_claim_is_false_at_the_limits_of_float64(dist, seed):
    rng = np.random.default_rng(seed)
    first, step = [(1.7e9, 1), (1.7e15, 1), (1.7e18, 256), (1, 2.0**-45)][seed % 4]
    x, signal = time_stamps(rng, first, first * 10.0 ** -rng.integers(1, 9), step)
    loss = ["squared", "logistic", "softmax"][seed % 3]
    y = labels_for(loss, signal, rng)
    if seed % 6 == 0:
        y += 10.0 ** rng.integers(9, 16)
    if seed % 5 == 0:
        x[::7, :2] = 0  # such columns cannot be centred
    check(dist, rng.choice(["svm", "csv"]), loss, x, y, rng.choice([1e-2, 1e-4, 1e-8]),
          rng.integers(1, 4), may_stop_short=True)


@pytest.mark.parametrize("form", ["svm", "csv"])
def test_labels_far_from_0(dist, form):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(60, 3))
    check(dist, form, "squared", x, 1.7e12 + x[:, 0] + rng.normal(size=60), 1e-4, 2)


@pytest.mark.parametrize("scale, l2, standardize, may_stop_short", [
    (1e-50, 1e-4, True, False), (1e-250, 1e-4, True, False), (1e-42, 0, False, False),
    (1e-50, 1e-104, False, False), (1e-250, 0, False, True),
])
@pytest.mark.parametrize("form", ["svm", "csv"])
def test_values_below_the_range_of_floats(dist, form, scale, l2, standardize, may_stop_short):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(60, 3)) * (rng.random((60, 3)) < 0.8)
    y = np.sort(x[:, 0] + rng.logistic(size=60) > 0) * 1
    x[:, 0] += y
    check(dist, form, "logistic", scale * x, y, l2, 3, standardize, may_stop_short)


@pytest.mark.parametrize("l2", [0, 1e-4])
@pytest.mark.parametrize("span", [1e5, 3e7, 1e9])
def test_the_lasso_does_not_overlook_a_difference(dist, l2, span):
    x, y = time_stamps(np.random.default_rng(5), span=span)
    status, result = train(dist, "svm", "squared", x, y, "--l1", 0.01, "--l2", l2)
    # The weights -1 and 1 fit exactly.
    objective = saved_objective(dist.folder / "run", "squared", x, y, l2, 0.01)
    assert status == 0 and objective <= (0.02 + l2) * (1 + TOLERANCE), result


@pytest.mark.parametrize("loss, l2", [
    ("squared", 1e-4), ("logistic", 1e-4), ("softmax", 1e-4), ("squared", 0), ("logistic", 0)])
@pytest.mark.parametrize("span, ranks", [(3e7, 1), (3e8, 3)])
def test_times_beside_too_many_features_for_a_hessian(dist, loss, l2, span, ranks):
    rng = np.random.default_rng(6)
    x, signal = time_stamps(rng, span=span)
    y = labels_for(loss, signal, rng)
    # 1,024 copies of a column, each at 1/32 of its size, are penalised as the one column is.
    wide = np.hstack([x[:, :2], np.tile(x[:, 2:] / 32, 1024)])
    status, result = train(dist, "svm", loss, wide, y, "--l2", l2, "--ranks", ranks)
    objective = saved_objective(dist.folder / "run", loss, wide, y, l2)
    assert status == 0 and abs(objective / optimum_of(loss, x, y, l2) - 1) <= TOLERANCE, result


def test_newton_steps_do_not_derail_a_lasso_of_ordinary_columns(dist, root):
    result = dist.summary("ps-train", "--train", root / "experiments/data/fruit.csv", "--l1", 1e-3,
                          "--l2", 0)["result"]
    assert result["objective"] == pytest.approx(0.181348, rel=TOLERANCE) and result["epochs"] < 200


def test_labels_whose_squares_underflow_are_refused(dist):
    (dist.folder / "a.svm").write_text("1e-200 1:1\n2e-200 1:2\n")
    errors = dist("ps-train", "--train", "a.svm", "--loss", "squared", status=2).stderr
    assert "the labels span 1e-200" in errors
