"""Frames, offsets, paths and estimators in one call."""

import numpy as np
import pandas as pd
import pydist
import pytest
from sklearn.linear_model import PoissonRegressor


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
