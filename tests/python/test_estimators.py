"""Classifier and Regressor, under scikit-learn's own checks and in its tools."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, model_selection, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

import pydist

RNG = np.random.default_rng(2)
X = RNG.normal(size=(150, 3))
Y = X @ [1, -2, 0] + RNG.logistic(size=150)
FRAME = pd.DataFrame({"x": np.where(X[:, 2] > 1, np.nan, X[:, 0]),
                      "side": np.where(X[:, 1] > 0, "left", "right")})


@pytest.mark.parametrize("kind", [pydist.Classifier, pydist.Regressor])
def test_scikit_learns_checks_pass(kind):
    check_estimator(kind())


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_the_classifier_is_logistic_regression(cuts):
    labels, weights = np.digitize(Y, cuts), RNG.uniform(size=150)
    total = weights @ np.where(labels == 1, 3, 1)
    ours = pydist.Classifier(l2=1 / total, class_weight={1: 3}).fit(X, labels, weights)
    theirs = linear_model.LogisticRegression(tol=1e-10, class_weight={1: 3}).fit(X, labels, weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-3)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-3)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-3)


def test_the_regressor_is_ridge_regression():
    ours, theirs = pydist.Regressor(l2=1 / 150).fit(X, Y), linear_model.Ridge().fit(X, Y)
    assert [ours.intercept_, *ours.coef_] == pytest.approx([theirs.intercept_, *theirs.coef_])


@pytest.mark.parametrize("kind, y, scoring", [(pydist.Classifier, Y > 0, "neg_log_loss"),
                                              (pydist.Regressor, Y, None)])
def test_raw_frames_in_a_pipeline_under_a_search_in_other_processes(tmp_path, kind, y, scoring):
    steps = pipeline.Pipeline([("same", preprocessing.FunctionTransformer()), ("last", kind())])
    search = model_selection.GridSearchCV(steps, {"last__l2": [100, 0.01]}, scoring=scoring,
                                          n_jobs=2, error_score="raise").fit(FRAME, y)
    assert search.best_params_ == {"last__l2": 0.01}
    joblib.dump(search, tmp_path / "search")
    twin = joblib.load(tmp_path / "search")
    assert twin.predict(FRAME).tolist() == search.predict(FRAME).tolist()
    assert twin.best_estimator_[-1].feature_names_in_.tolist() == ["x", "side"]


def test_every_keyword_of_train_is_taken():
    with pytest.raises(ValueError) as refusal:
        pydist.train(X, Y, no_such_key=1)
    keys = set(str(refusal.value).split("use one of ")[1].split(", "))
    keys |= inspect.signature(pydist.train).parameters.keys()
    others = {"X", "y", "keys", "row_weights", "offset", "l2_path", "l1_path"}
    assert keys - others <= pydist.Regressor().get_params().keys()
    assert pydist.Regressor(folds=3).fit(X, Y).cv_loss_ > 0
    with pytest.raises(ValueError, match="use pydist.Regressor"):
        pydist.Classifier(loss="squared").fit(X, Y > 0)


def test_scikit_learn_is_optional_and_imported_late():
    program = """if True:
        import sys, pydist
        assert not {"sklearn", "pandas", "scipy"} & sys.modules.keys()
        sys.modules["sklearn"] = None
        X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
        assert pydist.Classifier().set_params(l2=0.1).fit(X, y).score(X, y) == 1
        assert abs(pydist.Regressor(l2=1e-9).fit(X, y).score(X, y) - 0.8) < 1e-6"""
    subprocess.run([sys.executable, "-c", program], check=True,
                   env=os.environ | {"PYTHONPATH": str(Path(pydist.__file__).parents[1])})
