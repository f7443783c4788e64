"""pydist.train, against closed forms and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import pydist

RNG = np.random.default_rng(1)
X = RNG.normal(size=(200, 4)).astype("f4")
SCORES = X @ [1, -2, 0.5, 0] + RNG.logistic(size=200)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csc_matrix])
@pytest.mark.parametrize("ranks", [1, 3])
def test_logistic_regression_reaches_the_optimum(form, ranks):
    def objective(w):
        return np.logaddexp(0, -np.sign(SCORES) * (X @ w[1:] + w[0])).mean() + 0.005 * w[1:] @ w[1:]

    best = optimize.minimize(objective, np.zeros(5), tol=1e-10)
    labels = np.where(SCORES > 0, "yes", "no")
    fit = pydist.train(form(X), labels, l2=0.01, tolerance=1e-9, ranks=ranks)
    assert fit.objective == pytest.approx(best.fun) and fit.gap_is_proven
    assert [fit.intercept, *fit.weights] == pytest.approx(best.x, abs=1e-3)
    assert (fit.predict(form(X)) == "yes").tolist() == (X @ fit.weights > -fit.intercept).tolist()


def test_standardised_weighted_least_squares():
    features, weights = X.astype("f8") + [1e9, 0, 0, 0], RNG.uniform(1, 2, 200)
    fit = pydist.train(features, SCORES, loss="squared", l2=1e-9, standardize=True,
                       row_weights=weights, tolerance=1e-9)
    design = np.column_stack([X, np.ones(200)]) * np.sqrt(weights)[:, None]
    exact = np.linalg.lstsq(design, SCORES * np.sqrt(weights), rcond=None)[0]
    assert fit.weights == pytest.approx(exact[:4], abs=1e-3)


def test_three_classes_folds_and_a_warm_start():
    labels = 10 * np.digitize(SCORES, [-1, 1])
    with pytest.warns(pydist.DistWarning, match="taken as 3 classes.* use loss squared"):
        fit = pydist.train(X, labels, l2=0.01, folds=3)
    assert fit.classes.tolist() == [0, 10, 20] and fit.weights.shape == (3, 4)
    assert np.mean(fit.predict(X) == labels) > 0.5 and 0 < fit.cv_loss < np.log(3)
    again = pydist.train(X, labels, l2=0.01, loss="softmax", init=fit)
    assert again.objective == pytest.approx(fit.objective, rel=1e-3)


@pytest.mark.parametrize("rows, labels, keys, message", [
    (X, SCORES, {}, "measurements"),
    (X, SCORES[1:] > 0, {}, "200 rows, and 199 labels"),
    (X * np.nan, SCORES > 0, {}, "row 0: column 0 of 4 holds nan"),
    (X, SCORES > 0, {"l2": -1}, "l2"),
    (X, SCORES > 0, {"loss": "hinge2"}, "train.loss.*hinge2"),
    (X, SCORES > 0, {"learning_rate": 1}, "choose optimizer sgd or adagrad"),
])
def test_bad_input_is_a_value_error(rows, labels, keys, message):
    with pytest.raises(ValueError, match=message):
        pydist.train(rows, labels, **keys)


def test_no_answer_raises():
    with pytest.raises(pydist.NotConverged, match="cap on epochs"):
        pydist.train(X, SCORES > 0, epochs=1, tolerance=1e-12)


def test_a_column_that_single_precision_would_flatten_is_refused():
    with pytest.raises(ValueError, match="feature 0 .* single precision"):
        pydist.train(X.astype("f8") + [1.7e9, 0, 0, 0], SCORES > 0, ranks=2)
    with pytest.raises(ValueError, match="feature 0 .* single precision"):
        pydist.train(sparse.csr_matrix(500 + 1e-6 * X.astype("f8")), SCORES > 0, standardize=True)


def test_a_saved_model_takes_raw_rows(dist):
    frame = pd.DataFrame({"city": RNG.choice(["Oslo", "#1, \"Lima\"", None], 200),
                          "age": np.where(X[:, 3] > 1, np.nan, X[:, 0]),
                          "click": np.where(SCORES > 0, "yes", "no")})
    frame.to_csv(dist.folder / "rows.csv", index=False)
    dist("ps-train", "--train", "rows.csv", "--out", "run")
    dist("predict", "run", "rows.csv", "-o", "known.csv")
    known = pd.read_csv(dist.folder / "known.csv")

    model = pydist.Predictor(dist.folder / "run")
    assert model.classes.tolist() == ["no", "yes"]
    for rows in (dist.folder / "rows.csv", frame[["age", "city"]], frame.to_dict("list")):
        assert model.predict(rows).tolist() == known.prediction.tolist()
        assert model.probabilities(rows) == pytest.approx(known.iloc[:, 1:].to_numpy())
    with pytest.warns(pydist.DistWarning, match="'city' has a level that training never saw"):
        assert model.predict({"city": ["Rome", "Rome"], "age": [-9, 9]}).tolist() == ["no", "yes"]
    with pytest.raises(ValueError, match="lacks the training data's column 'age'"):
        model.predict(frame[["city", "click"]])
    with pytest.raises(ValueError, match="equally long lists"):
        model.predict(frame.to_dict())
    with pytest.raises(ValueError, match="no model.json"):
        pydist.Predictor(dist.folder)
