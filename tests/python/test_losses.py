"""pydist.train with a log link and an offset, and with the squared hinge."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import pydist

RNG = np.random.default_rng(2)
X = RNG.normal(size=(300, 3))
OFFSET = RNG.normal(size=300) + 2
MEANS = np.exp(X @ [0.5, -0.3, 0] + OFFSET)
LABELS = {"poisson": RNG.poisson(MEANS), "gamma": RNG.gamma(2, MEANS / 2)}


@pytest.mark.parametrize("loss", LABELS)
@pytest.mark.parametrize("form, ranks", [(np.asarray, 1), (sparse.csr_matrix, 3)])
def test_the_gradient_vanishes(loss, form, ranks):
    y = LABELS[loss]
    fit = pydist.train(form(X), y, loss=loss, offset=OFFSET, l2=0.01, tolerance=1e-11, ranks=ranks)
    rates = np.exp(X @ fit.weights + fit.intercept)
    means = rates * np.exp(OFFSET)
    slopes = means - y if loss == "poisson" else 1 - y / means
    assert np.r_[slopes.mean(), slopes @ X / 300 + 0.01 * fit.weights] == pytest.approx(0, abs=1e-4)
    assert fit.classes is None and fit.gap_is_proven
    assert pickle.loads(pickle.dumps(fit)).predict(form(X), offset=OFFSET) == pytest.approx(means)
    assert fit.predict(X) == pytest.approx(rates)
    assert pydist.train(X, y, loss=loss, offset=OFFSET, l2=0.01, init=fit).epochs <= 1


def test_the_hinge_sets_each_class_against_the_rest():
    y = np.array(list("abc"))[np.argmax(X + RNG.normal(size=X.shape), axis=1)]
    keys = {"loss": "squared-hinge", "l2": 0.01, "tolerance": 1e-10}
    for label, weights in zip("abc", pydist.train(X, y, **keys).weights):
        assert weights == pytest.approx(pydist.train(X, y == label, **keys).weights, abs=1e-4)


@pytest.mark.parametrize("y, keys, message", [
    (-MEANS, {"loss": "poisson"}, "row 0: the label is negative"),
    (MEANS, {"loss": "gamma", "offset": OFFSET[1:]}, "300 rows, and 299 offsets"),
    (MEANS, {"loss": "gamma", "offset": X}, "offset: its shape"),
    (MEANS, {"loss": "gamma", "offset": OFFSET * np.nan}, "not between -100 and 100"),
    (MEANS, {"loss": "squared", "offset": OFFSET}, "only the losses poisson and gamma"),
    (np.round(100 * MEANS), {}, "look like amounts")])
def test_refusals(y, keys, message):
    with pytest.raises(ValueError, match=message):
        pydist.train(X, y, **keys)
