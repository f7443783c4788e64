"""A path of penalties, against a fit for each penalty and fold by SciPy."""

import numpy as np
import pytest
from scipy import optimize, sparse, special

import pydist

FOLDS = 3


def losses_of(loss, scores, y):
    if loss == "squared":
        return (scores - y) ** 2 / 2, scores - y
    return np.logaddexp(0, scores) - y * scores, special.expit(scores) - y


def solve(loss, x, y, weights, l2, l1, standardize):
    """The optimum, and a function that scores rows. A weight is a difference of two above 0."""
    mean, deviation = x[weights > 0].mean(axis=0), x[weights > 0].std(axis=0)
    scale = np.where(deviation > 1e-12, deviation if standardize else 1, np.inf)
    z, share, size = (x - mean) / scale, weights / weights.sum(), x.shape[1]

    def objective(point):
        w = point[:size] - point[size:-1]
        values, slopes = losses_of(loss, z @ w + point[-1], y)
        slope = z.T @ (share * slopes) + l2 * w
        return (share @ values + l2 / 2 * w @ w + l1 * point[:-1].sum(),
                np.concatenate([slope + l1, l1 - slope, [share @ slopes]]))

    best = optimize.minimize(objective, np.zeros(2 * size + 1), jac=True, method="L-BFGS-B",
                             bounds=[(0, None)] * 2 * size + [(None, None)],
                             options={"ftol": 0, "gtol": 1e-12, "maxiter": 20_000})
    w = best.x[:size] - best.x[size:-1]
    return best.fun, lambda rows: (rows - mean) / scale @ w + best.x[-1]


def make_rows(kind, rng):
    rows, columns = (24, 40) if kind == "wide" else (90, 8)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = x[:, :3] @ [1, -2, 0.5] + rng.normal(size=rows)
    if kind == "dependent":
        x[:, 3:6] = np.eye(3)[rng.integers(3, size=rows)]
        x[:, 6], x[:, 7] = x[:, 0] + x[:, 1], 0.1
    elif kind == "offset":
        x, y = x + 1e6 * rng.random(columns), y + 100
    elif kind == "one fold":
        x[:, 0] *= np.arange(rows) % FOLDS == 0
        x[0, 1] = 1e4
    return x, y


@pytest.mark.parametrize("kind", ["plain", "wide", "dependent", "offset", "one fold", "logistic"])
@pytest.mark.parametrize("key, other", [("l1", 0), ("l1", 0.05), ("l2", 0)])
@pytest.mark.parametrize("seed", range(4))
def test_a_path_has_the_losses_of_separate_fits(kind, key, other, seed):
    rng = np.random.default_rng(seed)
    x, y = make_rows(kind, rng)
    loss = "logistic" if kind == "logistic" else "squared"
    y = y if loss == "squared" else 1.0 * (y > 0)
    weights = rng.integers(5, size=len(y)) * 1.5 if seed > 1 else np.ones(len(y))
    standardize = seed % 2 == 1 or kind == "one fold"
    values = rng.permutation([0.01, 0.03, 0.1, 0.4, 20])
    penalties = [{"l1": other, "l2": other, key: value} for value in values]
    fit = pydist.train(sparse.csr_matrix(x) if seed == 3 else x, y, loss=loss, folds=FOLDS,
                       row_weights=weights, standardize=standardize, tolerance=1e-7,
                       ranks=1 + seed % 3, **{**penalties[0], key: values})

    wanted = np.zeros(len(values))
    for i, penalty in enumerate(penalties):
        for fold in range(FOLDS):
            held = np.arange(len(y)) % FOLDS == fold
            _, score = solve(loss, x[~held], y[~held], weights[~held], **penalty,
                             standardize=standardize)
            wanted[i] += weights[held] @ losses_of(loss, score(x[held]), y[held])[0] / weights.sum()
    is_from_rows = kind in ("logistic", "one fold")  # and so only as exact as the tolerance
    assert fit.cv_loss == pytest.approx(wanted, rel=2e-3 if is_from_rows else 1e-5)
    best = penalties[np.argmin(fit.cv_loss)]
    assert {"l1": fit.l1, "l2": fit.l2} == best
    optimum, score = solve(loss, x, y, weights, **best, standardize=standardize)
    assert fit.gap_is_proven and fit.gap <= 1e-7
    assert fit.objective == pytest.approx(optimum, rel=1e-6)
    assert x @ fit.weights + fit.intercept == pytest.approx(score(x), abs=1e-2, rel=1e-3)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("optimizer", ["auto", "sdca", "lbfgs"])
@pytest.mark.parametrize("tolerance", [0.3, 1e-2, 1e-5])
@pytest.mark.parametrize("seed", range(3))
def test_the_gap_of_the_lasso_is_a_bound(loss, optimizer, tolerance, seed):
    x, y = make_rows(["plain", "wide", "dependent"][seed], np.random.default_rng(seed))
    y = y if loss == "squared" else 1.0 * (y > 0)
    fit = pydist.train(x, y, loss=loss, l1=0.03, l2=0, optimizer=optimizer, tolerance=tolerance,
                       epochs=3000)
    optimum, _ = solve(loss, x, y, np.ones(len(y)), 0, 0.03, False)
    assert fit.gap_is_proven and (fit.l1, fit.l2) == (0.03, 0)
    assert fit.objective / optimum - 1 <= fit.gap <= tolerance


def test_a_fit_that_is_nearly_exact_goes_to_the_rows():
    x = np.random.default_rng(1).normal(size=(60, 3))
    y = x @ [1, 2, 3] + 1e-7 * np.cos(np.arange(60))
    fit = pydist.train(x, y, loss="squared", l2=[1e-14, 1], folds=FOLDS)
    alone = pydist.train(x, y, loss="squared", l2=1e-14, folds=FOLDS)
    assert fit.l2 == 1e-14 and fit.cv_loss[0] == pytest.approx(alone.cv_loss, rel=0.05, abs=0)


@pytest.mark.parametrize("keys, message", [
    ({"l2": [1, 2]}, "also give folds"),
    ({"l2": [1, 2], "l1": [1], "folds": 2}, "both l1 and l2"),
    ({"l1": [1, -2], "folds": 2}, "l1.*-2"),
    ({"l1": [], "folds": 2}, "one or more"),
    ({"l1": [[1]], "folds": 2}, "shape"),
])
def test_a_bad_path_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        pydist.train(np.eye(4), np.arange(4), loss="squared", **keys)
