"""The losses poisson, gamma and squared-hinge, against SciPy on the formulas as they are given."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

L2 = 1e-3


def row_losses(loss, scores, y):
    """And their slopes. The scores have a column for each output."""
    y = y[:, None]
    if loss == "poisson":
        return np.exp(scores) - y * scores - y + special.xlogy(y, y), np.exp(scores) - y
    if loss == "gamma":
        return y * np.exp(-scores) + scores - 1 - np.log(y), 1 - y * np.exp(-scores)
    signs = np.where(y == (np.arange(scores.shape[1]) if scores.shape[1] > 1 else 1), 1, -1)
    shortfall = np.maximum(1 - signs * scores, 0)
    return shortfall**2, -2 * signs * shortfall


class Problem:
    def __init__(self, loss, classes=2, seed=0, rows=400):
        rng = np.random.default_rng(seed)
        self.loss, self.outputs = loss, classes if classes > 2 else 1
        self.x = rng.normal(size=(rows, 4)) * [1, 3, 0.2, 1] + [0, 0, 0, 2]
        self.weight = rng.uniform(0.2, 3, rows) * (rng.random(rows) > 0.05)
        self.offset = np.zeros(rows)
        scores = self.x @ (rng.normal(size=(4, classes)) * [[0.5], [0.2], [2], [0.3]])
        if loss == "squared-hinge":
            self.y = np.argmax(3 * (scores - scores.mean(0)) + rng.gumbel(size=scores.shape), 1)
        else:
            self.offset = rng.normal(size=rows) + rng.choice([-1, 0, 6])
            mean = np.exp(scores[:, 0] + self.offset)
            self.y = rng.poisson(mean) if loss == "poisson" else rng.gamma(2, mean / 2)
        self.frame = pd.DataFrame(self.x, columns=list("abcd")).assign(y=self.y, w=self.weight)
        self.flags = ["--loss", loss, "--weight", "w", "--no-standardize"]
        if loss != "squared-hinge":
            self.frame["log_years"] = self.offset
            self.flags += ["--offset", "log_years"]

    def scores(self, weights, intercept):
        return self.x @ weights.T + intercept + self.offset[:, None]

    def fit(self, l2, l1=0, rows=True):
        """Weights as differences of two that are never negative, which makes l1 smooth."""
        share = (self.weight * rows / np.sum(self.weight * rows))[:, None]

        def objective(flat):
            point = flat.reshape(self.outputs, 9)
            weights = point[:, :4] - point[:, 4:8]
            losses, slopes = row_losses(self.loss, self.scores(weights, point[:, 8]), self.y)
            gradient = (share * slopes).T @ self.x + l2 * weights
            return (np.sum(share * losses) + l2 / 2 * np.sum(weights**2) + l1 * point[:, :8].sum(),
                    np.c_[l1 + gradient, l1 - gradient, np.sum(share * slopes, 0)].ravel())

        best = optimize.minimize(objective, np.zeros(9 * self.outputs), jac=True, tol=1e-15,
                                 bounds=([(0, None)] * 8 + [(None, None)]) * self.outputs)
        point = best.x.reshape(self.outputs, 9)
        return best.fun, self.scores(point[:, :4] - point[:, 4:8], point[:, 8])

    def train(self, dist, *flags, **options):
        """The result, and the scores and weights of the saved model."""
        self.frame.to_csv(dist.folder / "rows.csv", index=False)
        result = dist.summary("ps-train", "rows.csv", "--out", "run", *self.flags, *flags,
                              **options)["result"]
        weights = np.load(dist.folder / "run/weights.npy")
        intercept = json.loads((dist.folder / "run/model.json").read_text())["intercept"]
        return result, self.scores(weights, intercept), weights


KINDS = [("poisson", 2), ("gamma", 2), ("squared-hinge", 2), ("squared-hinge", 4)]


@pytest.mark.parametrize("loss, classes", KINDS)
@pytest.mark.parametrize("seed, ranks, optimizer, l2, l1", [
    (0, 1, "auto", L2, 0), (1, 3, "auto", 1e-7, 0), (2, 2, "lbfgs", L2, 0), (3, 2, "sdca", 0.1, 0),
    (4, 1, "auto", L2, 0.02), (5, 2, "auto", 0, 0), (6, 1, "auto", 0, 0.02)])
def test_the_gap_is_true(dist, loss, classes, seed, ranks, optimizer, l2, l1):
    problem = Problem(loss, classes, seed)
    result, scores, weights = problem.train(dist, "--ranks", ranks, "--optimizer", optimizer,
                                            "--l2", l2, "--l1", l1)
    saved = np.average(row_losses(loss, scores, problem.y)[0].sum(1), weights=problem.weight)
    saved += l2 / 2 * np.sum(weights**2) + l1 * np.abs(weights).sum()
    assert result["objective"] == pytest.approx(saved, rel=1e-9)
    assert saved / problem.fit(l2, l1)[0] - 1 <= result["gap"] + 1e-10 and result["gap"] <= 1e-4
    assert result["gap_kind"] == "proven" or l2 == 0


@pytest.mark.parametrize("loss, classes", KINDS)
@pytest.mark.parametrize("optimizer", ["sdca", "sgd", "adagrad", "lbfgs"])
def test_the_gap_is_true_far_from_the_optimum(dist, loss, classes, optimizer):
    problem = Problem(loss, classes, seed=7)
    result = problem.train(dist, "--optimizer", optimizer, "--l2", 0.3, "--epochs", 3,
                           "--tolerance", 0)[0]
    assert result["objective"] / problem.fit(0.3)[0] - 1 <= (result["gap"] or np.inf) + 1e-10


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_predictions_and_test_figures_take_the_offset(dist, loss):
    problem = Problem(loss)
    result, scores, _ = problem.train(dist, "--test", "rows.csv", "--ranks", 2, "--l2", L2,
                                      "--folds", 3, "--tolerance", 1e-10)
    deviance = 2 * row_losses(loss, scores, problem.y)[0].mean()
    means = np.exp(scores[:, 0])
    assert result["test_deviance"] == pytest.approx(deviance)
    assert result["test_rmse"] == pytest.approx(np.sqrt(np.mean((means - problem.y) ** 2)))
    folds = np.arange(len(means)) % 3
    held = sum(row_losses(loss, problem.fit(L2, rows=folds != k)[1], problem.y)[0][:, 0]
               * (folds == k) for k in range(3))
    assert result["cv_loss"] == pytest.approx(np.average(held, weights=problem.weight), rel=1e-4)
    assert f"deviance {deviance:.6f}" in dist("predict", "run", "rows.csv").stderr

    def predict(frame, *flags, header=True, status=0):
        frame.to_csv(dist.folder / "new.csv", index=False, header=header)
        done = dist("predict", "run", "new.csv", *flags, status=status)
        return done.stderr if status else pd.read_csv(io.StringIO(done.stdout)).prediction.values

    frame = problem.frame
    assert predict(frame[["log_years", *"dcba"]]) == pytest.approx(means)
    assert predict(frame, header=False) == pytest.approx(means)
    assert predict(frame[["log_years", *"abcd"]], "--offset", 1,
                   header=False) == pytest.approx(means)
    assert predict(frame.assign(y=-1, one=0), "--offset", "one") == pytest.approx(
        means / np.exp(problem.offset))
    assert "offset 'log_years'" in predict(frame[list("abcd")], status=2)
    assert "--offset" in predict(frame[list("abcd")], header=False, status=2)
    assert "also that of a feature" in predict(frame, "--offset", "a", status=2)


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_equal_labels_are_fitted_exactly(dist, loss):
    (dist.folder / "rows.csv").write_text("x,y\n" + "1,3.3\n2,3.3\n" * 500)
    assert dist.summary("ps-train", "rows.csv", "--loss", loss)["result"]["objective"] == 0


def test_a_table_without_a_header_has_its_offset_by_number(dist):
    problem = Problem("poisson")
    problem.frame[["log_years", *"abcd", "w", "y"]].to_csv(dist.folder / "bare.csv", index=False,
                                                           header=False)
    result = dist.summary("ps-train", "bare.csv", "--test", "bare.csv", "--loss", "poisson",
                          "--offset", 1, "--weight", 6, "--no-standardize", "--l2", L2)["result"]
    assert result["objective"] == pytest.approx(problem.fit(L2)[0], rel=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_hinge_gives_classes_and_no_probabilities(dist, classes):
    problem = Problem("squared-hinge", classes)
    result, scores, _ = problem.train(dist, "--test", "rows.csv")
    best = scores.argmax(1) if classes > 2 else 1 * (scores[:, 0] > 0)
    assert dist("predict", "run", "rows.csv").stdout.split() == ["prediction", *map(str, best)]
    assert result["test_accuracy"] == pytest.approx(np.mean(best == problem.y))
    assert "test_log_loss" not in result and ("test_auc" in result) == (classes == 2)


@pytest.mark.parametrize("text, flags, message", [
    ("x,y\n1,2\n2,-1\n", "--loss poisson", "rows:3: column 2 ('y'): the label is negative"),
    ("x,y\n1,2\n2,0\n", "--loss gamma", "rows:3: column 2 ('y'): the label is 0 or less"),
    ("2 1:1\n0 1:2\n", "--loss gamma", "the label is 0 or less"),
    ("x,y\n1,0\n2,0\n", "--loss poisson", "every label is 0"),
    ("x,t,y\n1,365,2\n2,1,1\n", "--loss poisson --offset t", "give the logarithm"),
    ("x,t,y\n1,-inf,2\n2,1,1\n", "--loss poisson --offset t", "whose exposure is 0"),
    ("x,t,y\n1,0,2\n2,,1\n", "--loss poisson --offset t", "rows:3: column 2"),
    ("x,t,y\n1,0,2\n2,1,1\n", "--loss poisson --offset u", "no column 'u' for data.offset"),
    ("x,t,y\n1,0,2\n2,1,1\n", "--offset t", "only the losses poisson and gamma"),
    ("2 1:1\n0 1:2\n", "--loss poisson --offset t", "leave out data.offset"),
    ("PAR1\x15\x04\x15\x00PAR1", "", "rows: is a Parquet file")])
def test_refusals(dist, text, flags, message):
    (dist.folder / "rows").write_text(text)
    assert message in dist("ps-train", "--train", "rows", *flags.split(), status=2).stderr


@pytest.mark.parametrize("labels, are_amounts", [
    (np.arange(300) % 30 * 50 + 900, True), (np.arange(300) % 40 + 18, True),
    (np.arange(15) ** 2, True), (np.arange(300), True),
    (np.arange(300) % 26 + 1, False), (np.arange(300) % 12 * 10, False)])
def test_amounts_are_no_classes(dist, labels, are_amounts):
    pd.DataFrame({"x": np.sin(labels), "y": labels}).to_csv(dist.folder / "rows.csv", index=False)
    done = dist("ps-train", "rows.csv", "--dry-run", status=2 if are_amounts else 0)
    assert ("name the loss: --loss squared" in done.stderr) == are_amounts
    for flags in (["--loss", "softmax"], ["--categorical", "y"]):
        assert "softmax loss" in dist("ps-train", "rows.csv", "--dry-run", *flags).stdout


@pytest.mark.parametrize("words", ["--train a.csv b.csv c.csv", "--train=a.csv b.csv --train c.csv",
                                   "--train a.csv b.csv c.csv exp.toml"])
def test_train_takes_several_files(dist, words):
    for name in "abc":
        (dist.folder / f"{name}.csv").write_text("PAR1,y\n1,0\n2,1\n")
    (dist.folder / "exp.toml").write_text('job = "ps-train"')
    assert dist.summary("ps-train", *words.split())["result"]["rows"] == 6
