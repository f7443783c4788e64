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


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_columns_keep_the_digits_that_single_precision_lacks(form):
    plain = np.round(1024 * X.astype("f8")) / 1024  # so that the offsets round nothing
    fit = pydist.train(form(plain + [1.7e9, 0, 0, 0]), SCORES > 0, ranks=2, tolerance=1e-9)
    assert fit.weights == pytest.approx(pydist.train(plain, SCORES > 0, tolerance=1e-9).weights,
                                        abs=1e-3)
    fits = [pydist.train(form(rows), SCORES > 0, standardize=True, tolerance=1e-9)
            for rows in (plain, 512 + plain / 2**20)]
    assert fits[1].objective == pytest.approx(fits[0].objective, rel=1e-8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("unit", [1, 1e-320, 1e307])
def test_rows_of_weight_0_change_nothing_and_neither_does_the_unit_of_weights(form, unit):
    weights = 1.0 + np.arange(200) % 3
    keys = dict(standardize=True, class_weight="balanced", l2=0.01, tolerance=1e-10, ranks=3)
    alone = pydist.train(form(X), 1 * (SCORES > 0), row_weights=weights, **keys)
    rows = np.vstack([np.full((90, 4), -9999.0), X])
    fit = pydist.train(form(rows), np.r_[[7] * 90, SCORES > 0],
                       row_weights=np.r_[[0] * 90, unit * weights], **keys)
    assert list(fit.classes) == [0, 1]
    assert fit.objective == pytest.approx(alone.objective, rel=1e-9)
    assert fit.weights == pytest.approx(alone.weights, abs=1e-4)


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
