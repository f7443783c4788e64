"""Exit 0 means within the tolerance: ps-train on ill-conditioned data, against Newton's method."""

import itertools
import json
import subprocess

import numpy as np
import pytest
from scipy import special

TOLERANCE = 1e-4


def evaluate(loss, x, y, l2, w):
    """The objective, its gradient and its Hessian. Column 0 of x is the intercept's."""
    scores = x @ w.T
    penalty = l2 * (np.arange(x.shape[1]) > 0)
    if loss == "squared":
        value, slopes = np.mean((scores[:, 0] - y) ** 2) / 2, scores - y[:, None]
        curvature = np.ones((len(y), 1, 1))
    else:
        full = np.hstack([0 * scores, scores]) if loss == "logistic" else scores
        value = np.mean(special.logsumexp(full - full[np.arange(len(y)), y][:, None], axis=1))
        p = special.softmax(full, axis=1)[:, -len(w):]
        slopes = p - np.eye(full.shape[1])[y][:, -len(w):]
        curvature = p[:, :, None] * (np.eye(len(w)) - p[:, None, :])
    hessian = np.block([[x.T * curvature[:, k, m] @ x for m in range(len(w))]
                        for k in range(len(w))]) / len(y) + np.diag(np.tile(penalty, len(w)))
    return value + np.sum(penalty * w**2) / 2, slopes.T @ x / len(y) + penalty * w, hessian


def newton(loss, x, y, l2):
    """The least objective that Newton's method reaches. No bound may be above it."""
    w = np.zeros((y.max() + 1 if loss == "softmax" else 1, x.shape[1]))
    value, gradient, hessian = evaluate(loss, x, y, l2, w)
    for _ in range(200):
        scale = 1 / np.sqrt(np.diag(hessian) + 1e-300)
        scaled = hessian * scale * scale[:, None] + 1e-14 * np.eye(len(scale))
        step = (scale * np.linalg.solve(scaled, scale * gradient.ravel())).reshape(w.shape)
        for length in 0.5 ** np.arange(30):
            trial = evaluate(loss, x, y, l2, w - length * step)
            if trial[0] < value * (1 - 1e-13):
                break
        else:
            return value
        w, (value, gradient, hessian) = w - length * step, trial
    return value


def make_problem(kind, rng):
    rows = 2000 if kind == "imbalance" else 300
    x = rng.normal(size=(rows, 5))
    if kind == "collinear":
        x[:, 3] = x[:, 0] + x[:, 1] + 10.0 ** -rng.integers(2, 6) * x[:, 3]
        x[:, 4] = x[:, 2]
    elif kind == "polynomial":
        x = rng.random((rows, 1)) ** np.arange(1, rng.integers(5, 9))
    elif kind == "scales":
        x = (x + [0, 30, 0, 100, 0]) * 10.0 ** rng.integers(-3, 4, size=5)
    standard = (x - x.mean(axis=0)) / x.std(axis=0)
    signal = np.sin(9 * x[:, 0]) * 2 if kind == "polynomial" else standard @ rng.normal(size=5)
    noisy = signal + rng.logistic(size=rows)
    if kind == "imbalance":
        loss, y = "logistic", 1 * (noisy >= np.sort(noisy)[-rng.choice([2, 20])])
    elif kind == "rare class":
        loss, y = "softmax", 1 * (noisy > 0)
        y[np.argsort(x[:, 0] + rng.normal(size=rows))[-rng.integers(1, 4):]] = 2
    elif rng.random() < 0.3:
        loss, y = "squared", noisy
    else:
        loss, y = "logistic", 1 * (noisy > 0)
    return loss, x, y


def run(dist, loss, x, y, l2, *flags):
    """Returns the exit status, the result, and the saved model's objective."""
    words = ["ps-train", "--train", "rows.svm", "--loss", loss, "--l2", l2, "--json",
             "--transport", "threads", *flags]
    done = subprocess.run([dist.binary, *map(str, words)], cwd=dist.folder, capture_output=True,
                          text=True, timeout=120)
    assert done.returncode in (0, 3), done.stderr
    result = json.loads(done.stdout)["result"]
    folder = dist.folder / flags[flags.index("--out") + 1]
    if not (folder / "model.json").exists():
        return done.returncode, result, np.inf
    intercept = json.loads((folder / "model.json").read_text())["intercept"]
    w = np.column_stack([intercept, np.load(folder / "weights.npy")])
    return done.returncode, result, evaluate(loss, x, y, l2, w)[0]


def save(folder, x, y):
    (folder / "rows.svm").write_text("".join(
        f"{label!r} " + " ".join(f"{j}:{v!r}" for j, v in enumerate(row) if v) + "\n"
        for row, label in zip(x.tolist(), y.tolist())))
    return np.column_stack([np.ones(len(y)), x])


def test_no_run_of_a_seeded_sweep_claims_more_than_it_has(dist):
    rng = np.random.default_rng(11)
    kinds = ["rare class", "imbalance", "collinear", "polynomial", "scales"]
    # With their fixed rates, these two finish under half of such problems, and must say so.
    with_rates = itertools.cycle([["sgd"], [], ["adagrad"], [], []])
    statuses = {}
    penalties = [1e-2, 1e-4, 1e-6, 1e-8, 1e-10, 0]
    for number, (kind, l2) in enumerate(itertools.product(kinds, penalties)):
        loss, x, y = make_problem(kind, rng)
        x = save(dist.folder, x, y)
        optimum = newton(loss, x, y, l2)
        for optimizer in ("auto", "lbfgs", "sdca", *next(with_rates)):
            ranks = rng.choice([1, 2, 3])
            status, result, objective = run(
                dist, loss, x, y, l2, "--optimizer", optimizer, "--ranks", ranks,
                "--epochs", 1000 if l2 > 0 or optimizer in ("auto", "lbfgs") else 100,
                "--out", f"{number}{optimizer}")
            case = f"{kind}, {loss}, l2 = {l2}, {optimizer} on {ranks}: {result}"
            if l2 > 0:
                statuses.setdefault(optimizer, []).append(status)
            # Without l2, an optimum that is almost 0 counts as 1e-9 of the null objective.
            excess = (objective - optimum) / max(optimum, 0 if l2 else 1e-9)
            assert status == 3 or excess <= TOLERANCE, case
            if l2 > 0 and result.get("gap") is not None:
                assert result["gap_kind"] == "proven" and excess <= result["gap"] + 1e-8, case
    every_run = sum(statuses.values(), [])
    assert every_run.count(0) >= 0.9 * len(every_run), statuses
    assert all(0 in of_one for of_one in statuses.values()), statuses


@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize("l2", [1e-3, 1e-7])
def test_a_model_too_large_for_its_hessian_gets_a_true_bound_too(dist, loss, l2):
    rng = np.random.default_rng(5)
    x = 1.0 * (rng.random((150, 1100)) < 0.02)
    x[:, :3] = rng.random((150, 1)) ** [1, 2, 3]
    y = x @ rng.normal(size=1100) + rng.logistic(size=150)
    y = y if loss == "squared" else 1 * (y > np.sort(y)[-9])
    # The optimum lies in the span of the rows, which is far smaller.
    left, sizes, _ = np.linalg.svd(x, full_matrices=False)
    optimum = newton(loss, np.column_stack([np.ones(150), left * sizes]), y, l2)
    save(dist.folder, x, y)
    result = dist.summary("ps-train", "--train", "rows.svm", "--loss", loss, "--l2", l2,
                          "--ranks", 2, "--transport", "threads")["result"]
    assert result["objective"] / optimum - 1 <= result["gap"] + 1e-7 and result["gap"] <= TOLERANCE


@pytest.mark.parametrize("ranks", [1, 3])
def test_time_stamps_are_used(dist, ranks):
    rng = np.random.default_rng(2)
    phase = rng.random((30_000, 1))
    y = 1 * (6 * phase[:, 0] - 3 + rng.logistic(size=len(phase)) > 0)
    words = ["ps-train", "--train", "rows.svm", "--standardize", "--tolerance", 1e-3,
             "--ranks", ranks, "--transport", "threads"]
    for span in (20_000, 59):
        seconds = np.round(span * phase)
        save(dist.folder, 1.7e9 + seconds, y)
        optimum = newton("logistic", np.hstack([0 * phase + 1, seconds / seconds.std()]), y, 1e-4)
        assert dist.summary(*words)["result"]["objective"] == pytest.approx(optimum, rel=1e-3)


@pytest.mark.parametrize("name, flags, optimum, word", [
    ("softmax-rare-class.svm", [], 0.1563272, "proven"),
    ("sdca-imbalance.svm", ["--optimizer", "sdca", "--epochs", 100_000], 0.00198759, "proven"),
    ("polynomial.svm", ["--l2", 0], 0.35504, "estimated"),
])
def test_the_known_hard_cases(dist, public_data, name, flags, optimum, word):
    done = dist("ps-train", "--train", public_data / "hard-cases" / name, *flags, "--out", "run")
    summary = json.loads((dist.folder / "run/summary.json").read_text())
    assert summary["result"]["objective"] <= optimum * (1 + TOLERANCE)
    assert f"{word} within" in done.stdout
