"""Frames, offsets, paths and estimators in one call."""

import numpy as np
import pandas as pd
import pydist
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import r2_score


def claims(rows=600):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"age": rng.normal(size=rows), "town": rng.choice(list("abc"), rows)})
    exposure = rng.uniform(0.2, 3, rows)
    counts = rng.poisson(exposure * np.exp(0.5 * frame.age + (frame.town == "a")))
    return frame, counts, exposure


def test_a_path_with_offsets_has_the_losses_of_its_points():
    frame, counts, exposure = claims()
    keys = {"loss": "poisson", "folds": 3, "tolerance": 1e-9}
    penalties = [1.0, 1e-4, 0.1]
    model = pydist.Regressor(l2=penalties, **keys).fit(frame, counts, offset=np.log(exposure))
    alone = [pydist.train(frame, counts, offset=np.log(exposure), l2=l2, **keys).cv_loss
             for l2 in penalties]
    assert model.cv_loss_ == pytest.approx(alone, rel=1e-4)
    assert model.l2_ == penalties[np.argmin(alone)]


def test_a_regressor_predicts_the_means_of_a_frame():
    frame, counts, exposure = claims()
    model = pydist.Regressor(loss="poisson", l2=1e-10).fit(frame, counts, offset=np.log(exposure))
    numbers = pd.get_dummies(frame, drop_first=True).astype(float)
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(numbers, counts / exposure, exposure)
    assert model.predict(frame, offset=np.log(exposure)) == pytest.approx(
        exposure * peer.predict(numbers), rel=1e-3)


def test_the_hinge_gives_no_probabilities():
    frame, counts, _ = claims()
    model = pydist.Classifier(loss="squared-hinge").fit(frame, counts > 1)
    assert model.score(frame, counts > 1) > 0.6 and not hasattr(model, "predict_proba")


def test_offsets_are_never_dropped_in_silence(tmp_path):
    frame, counts, exposure = claims()
    offset = np.log(exposure)
    model = pydist.Regressor(loss="poisson").fit(frame, counts, offset=offset)
    assert model.score(frame, counts, offset=offset) == pytest.approx(
        r2_score(counts, model.predict(frame, offset=offset)))
    for call in (lambda: model.score(frame, counts), lambda: model.fit_.save(tmp_path / "m")):
        with pytest.raises(ValueError, match="offset"):
            call()


def test_a_date_is_the_same_level_in_any_batch():
    days = pd.DataFrame({"day": pd.to_datetime(["2020-01-01 00:00", "2020-01-02 12:00"] * 20)})
    fit = pydist.train(days, [1.5, 7.5] * 20, loss="squared")
    assert fit.predict(days[:1]) == pytest.approx([1.5], abs=0.01)


def test_a_classifier_refuses_amounts():
    frame, _, exposure = claims()
    with pytest.raises(ValueError, match="loss"):
        pydist.Classifier().fit(frame, (exposure * 1e5).astype(int))


def test_a_sweep_over_losses_has_no_best_point(dist):
    frame, counts, _ = claims()
    frame.assign(y=counts + 0.5).to_csv(dist.folder / "t.csv", index=False)
    dist("ps-train", "t.csv", "--loss", "squared,gamma", "--folds", 2, "--out", "sweep")
    assert "several losses" in dist("predict", "sweep", "t.csv", status=2).stderr
