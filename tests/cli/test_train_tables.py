"""The models that ps-train fits to tables, beside SciPy's: weights, metrics and folds."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from training_tables import make_table, predictions, save, train

MARKS = ["", "NA", "N/A", "NaN", "null", "?"]


class Fit:
    """The documented encoding, and SciPy's optimum on it."""

    def __init__(self, frame, label, categories, loss, l2, weights=None):
        if weights is not None:
            frame, weights = frame[weights > 0], weights[weights > 0]
        self.categories, self.loss = categories, loss
        self.numbers = [name for name in frame if name not in (label, *categories)]
        self.means = frame[self.numbers].mean()
        raw = self.encode(frame)
        raw = raw.loc[:, raw.any()]
        self.names = list(raw)
        numeric = raw.columns.isin(self.numbers)
        shift, scale = raw.mean().to_numpy() * numeric, np.where(numeric, raw.std(ddof=0), 1)
        self.classes = np.unique(frame[label])
        x = np.column_stack([np.ones(len(raw)), (raw - shift) / scale])
        share = np.ones(len(x)) / len(x) if weights is None else np.asarray(weights / weights.sum())

        def objective(point):
            w = point.reshape(-1, x.shape[1])
            losses, slopes = self.losses(x @ w.T, frame[label])
            penalised = w * (np.arange(x.shape[1]) > 0)
            return (share @ losses + l2 / 2 * np.sum(penalised**2),
                    (slopes.T * share @ x + l2 * penalised).ravel())

        outputs = len(self.classes) if loss == "softmax" else 1
        found = optimize.minimize(objective, np.zeros(outputs * x.shape[1]), jac=True,
                                  method="L-BFGS-B", options={"ftol": 1e-16, "gtol": 1e-11})
        w = found.x.reshape(outputs, -1)
        self.objective, self.weights = found.fun, w[:, 1:] / scale
        self.intercept = w[:, 0] - self.weights @ shift

    def encode(self, frame):
        numbers = frame[self.numbers]
        levels = frame[self.categories].astype(object).fillna("missing").astype(str)
        return pd.concat([numbers.fillna(self.means), numbers.isna().add_suffix("=missing"),
                          pd.get_dummies(levels, prefix_sep="=")], axis=1).astype(float)

    def scores(self, frame):
        x = self.encode(frame).reindex(columns=self.names, fill_value=0).to_numpy()
        return x @ self.weights.T + self.intercept

    def losses(self, scores, labels):
        if self.loss == "squared":
            residuals = scores - labels.to_numpy()[:, None]
            return residuals[:, 0] ** 2 / 2, residuals
        full = np.hstack([0 * scores, scores]) if self.loss == "logistic" else scores
        truth = labels.to_numpy()[:, None] == self.classes
        slopes = special.softmax(full, axis=1) - truth
        return special.logsumexp(full, axis=1) - full[truth], slopes[:, -scores.shape[1]:]


@pytest.mark.parametrize("label, loss", [("click", "logistic"), ("zip", "softmax"),
                                         ("spend", "squared")])
def test_the_weights_are_scipys_at_any_rank_count(dist, label, loss):
    frame = make_table()
    categories = [name for name in ("city", "zip") if name != label]
    fit = Fit(frame, label, categories, loss, 0.01)
    marked = frame.astype(object)
    for name in ("age", "city"):
        gaps = frame[name].isna()
        marked.loc[gaps, name] = np.resize(MARKS, gaps.sum())
    for ranks, servers in [(1, 0), (5, 1)]:
        result = train(dist, marked, "--label", label, "--loss", loss, "--ranks", ranks,
                       "--servers", servers, "--categorical", ",".join(categories), out=ranks)
        assert result["objective"] == pytest.approx(fit.objective, rel=1e-7)
        named = pd.read_csv(dist.folder / f"{ranks}/weights.csv")
        assert list(named) == ["feature", *["class"] * (loss == "softmax"), "weight"]
        assert list(named.feature.unique()) == fit.names
        assert named.weight.to_numpy() == pytest.approx(
            fit.weights.T.ravel(), abs=2e-3 * np.abs(fit.weights).max())
        matrix = np.load(dist.folder / f"{ranks}/weights.npy")
        assert matrix.T.ravel() == pytest.approx(named.weight)


def test_raw_rows_are_scored_in_any_order_and_with_new_levels(dist):
    frame, new = make_table(), make_table(seed=1)
    new.loc[:20, "city"] = "Lima"
    new.loc[10:30, ["spend", "zip"]] = np.nan  # which makes pandas write 101.0
    result = train(dist, frame, "--categorical", "zip", "--ranks", 3,
                   "--test", save(dist, new.iloc[:, ::-1], "test.csv"))
    fit = Fit(frame, "click", ["city", "zip"], "logistic", 0.01)
    scores = fit.scores(new.astype({"zip": "Int64"}))
    chance = predictions(dist, new.iloc[:, ::-1]).probability_1
    assert chance.to_numpy() == pytest.approx(special.expit(scores[:, 0]), abs=1e-4)

    ones, zeros = chance[new.click == 1], chance[new.click == 0]
    auc = stats.mannwhitneyu(ones, zeros).statistic / len(ones) / len(zeros)
    assert result["test_auc"] == pytest.approx(auc)
    losses, _ = fit.losses(scores, new.click)
    assert result["test_log_loss"] == pytest.approx(losses.mean(), abs=1e-4)
    said = dist("predict", "run", "test.csv").stderr
    assert f"log loss {result['test_log_loss']:.6f}, AUC {auc:.6f}" in said
    assert "in 21 of 240 rows, the column 'city' has a level that training never saw" in said


@pytest.mark.parametrize("scale", [1e-50, 1e-200, 1e30])
def test_the_unit_of_a_column_changes_nothing(dist, scale):
    frame = make_table()
    assert train(dist, frame.assign(age=frame.age * scale), out="scaled")["objective"] == (
        pytest.approx(train(dist, frame)["objective"], rel=1e-8))


def test_r2_is_the_share_of_the_variance_explained(dist):
    new = make_table(seed=1)
    result = train(dist, make_table(), "--label", "spend", "--loss", "squared", "--ranks", 3,
                   "--test", save(dist, new, "test.csv"))
    errors = predictions(dist, new).prediction - new.spend
    assert result["test_r2"] == pytest.approx(1 - np.mean(errors**2) / new.spend.var(ddof=0))


@pytest.mark.parametrize("optimizer", ["sdca", "lbfgs"])
@pytest.mark.parametrize("by_row, by_class", [(True, False), (False, True), (True, True)])
def test_rows_and_classes_are_weighed(dist, by_row, by_class, optimizer):
    frame = make_table().sort_values("click")
    weights = frame.exposure if by_row else frame.exposure * 0 + 1
    if by_class:
        weights = weights / weights.groupby(frame.click).transform("sum")
    fit = Fit(frame.drop(columns="exposure"), "click", ["city"], "logistic", 0.01, weights)
    result = train(dist, frame, "--weight" if by_row else "--ignore", "exposure", "--ranks", 2,
                   *["--class-weight", "balanced"] * by_class, "--optimizer", optimizer)
    assert result["objective"] == pytest.approx(fit.objective, rel=1e-7)
    assert len(predictions(dist, frame.drop(columns="exposure"))) == len(frame)


@pytest.mark.parametrize("ranks", [1, 3])
def test_rows_of_weight_0_change_nothing(dist, ranks):
    frame = make_table().query("exposure > 0")
    flags = ["--weight", "exposure", "--class-weight", "balanced", "--folds", 3, "--ranks", ranks]
    alone = train(dist, frame, *flags, out="alone")
    off = frame.head(120).assign(exposure=0, city="nowhere", age=-9999, zip=None, spend="n.k.",
                                 click=7)
    # A multiple of 3 rows comes first, so that the others stay in their folds.
    result = train(dist, pd.concat([*[off] * 9, frame]), *flags)
    for figure in ("objective", "cv_loss", "features"):
        assert result[figure] == pytest.approx(alone[figure], rel=1e-5)
    found, wanted = (pd.read_csv(dist.folder / out / "weights.csv") for out in ("run", "alone"))
    pd.testing.assert_frame_equal(found, wanted, atol=1e-4)
    assert predictions(dist, frame).probability_1.to_numpy() == pytest.approx(
        predictions(dist, frame, "alone").probability_1, abs=1e-4)


def test_each_fold_is_scored_by_a_model_of_the_other_rows_alone(dist):
    frame = make_table()
    total = 0
    for fold in range(3):
        held = frame.index % 3 == fold
        rest = frame[~held]
        fit = Fit(rest.drop(columns="exposure"), "click", ["city"], "logistic", 0.01, rest.exposure)
        total += frame.exposure[held] @ fit.losses(fit.scores(frame[held]), frame.click[held])[0]
    result = train(dist, frame[:100], "--train", save(dist, frame[100:], "rest.csv"), "--folds", 3,
                   "--weight", "exposure", "--ranks", 3)
    assert result["cv_loss"] == pytest.approx(total / frame.exposure.sum(), rel=1e-5)
    assert result["rows"] == len(frame)


def test_a_sweep_names_the_penalty_with_the_least_cv_loss(dist):
    done = dist("ps-train", "--train", save(dist, make_table()), "--folds", 4, "--test", "rows.csv",
                "--l2", "1e-6,0.03,100", "--out", "sweep")
    table = pd.read_csv(dist.folder / "sweep/sweep.csv")
    assert table.filter(like="cv_loss").iloc[:, 0].idxmin() == 1
    assert "0.03" in next(line for line in done.stdout.splitlines() if "best" in line)

    dist("report", "sweep", "-o", "report.html")
    page = (dist.folder / "report.html").read_text()
    for shown in ("cv_loss against l2", "ROC curve", "Largest weights", "city=Oslo"):
        assert shown in page
    assert "0.03" in page.split("Of the model at")[1][:30]


def test_hashed_levels_predict_as_named_ones_do(dist):
    frame, new = make_table(), make_table(seed=1)
    train(dist, frame)
    result = train(dist, frame, "--hash-bits", 29, "--ranks", 3, out="hashed")
    assert result["features"] == 2 * 4 + 2**29
    assert predictions(dist, new, "hashed").probability_1.to_numpy() == pytest.approx(
        predictions(dist, new).probability_1, abs=1e-4)
    assert pd.read_csv(dist.folder / "hashed/weights.csv").feature.str.match("hash=").sum() == 5
    assert train(dist, frame, "--hash-bits", 1, "--categorical", "zip", out="two")["features"] == 8


def test_levels_of_any_length_stay_apart(dist):
    levels = [("a" * at + "b" + "a" * size)[:size] for size in range(1, 20)
              for at in range(size + 1)]
    frame = make_table(1500).assign(city=np.resize(levels, 1500), zip=np.resize(levels, 1500))
    assert train(dist, frame, "--ranks", 2)["objective"] == pytest.approx(
        Fit(frame, "click", ["city", "zip"], "logistic", 0.01).objective, rel=1e-7)


@pytest.mark.parametrize("name, label, loss, categories", [
    ("penguins.csv", "species", "softmax", ["island", "sex"]),
    ("mpg.csv", "mpg", "squared", ["origin", "name"]),
])
def test_public_tables_reach_their_optimum(dist, public_data, name, label, loss, categories):
    path = public_data / "learn" / name
    result = dist.summary("ps-train", "--train", path, "--label", label, "--loss", loss,
                          "--l2", 1e-3, "--ranks", 2)["result"]
    fit = Fit(pd.read_csv(path), label, categories, loss, 1e-3)
    assert result["objective"] == pytest.approx(fit.objective, rel=1e-4)
    assert result["features"] == len(fit.names)
