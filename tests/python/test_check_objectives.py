"""multi(...) through pydist.check."""

import math

import numpy as np
import pytest

import pydist

ERRAND = """mdp
module m  s : [0..2];
  [hurry] s=0 -> 0.6 : (s'=1) + 0.4 : (s'=2);
  [care] s=0 -> 0.9 : (s'=1) + 0.1 : (s'=2);
  [rest] s>0 -> true;
endmodule
rewards [hurry] true : 1; [care] true : 4; endrewards
"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_kind_of_answer(ranks):
    met, best, infeasible, front = pydist.check(ERRAND, [
        "multi(P>=0.7 [ F s=1 ], R<=2 [ C ])", "multi(Pmax=? [ F s=1 ], R<=2 [ C ])",
        "multi(Pmax=? [ F s=1 ], R<1 [ C ])", "multi(Rmin=? [ C ], Pmax=? [ F s=1 ])"], ranks=ranks)
    assert met.value is True and best.lower <= 0.7 <= best.upper
    assert math.isnan(infeasible.value) and infeasible.pareto.shape == (0, 2)
    assert math.isnan(front.value) and "a front of 2 corners" in repr(front)
    np.testing.assert_allclose(front.pareto, [[1, 0.6], [4, 0.9]])


def test_the_policy_is_randomised_and_can_be_checked():
    best = pydist.check(ERRAND, "multi(Pmax=? [ F s=1 ], R<=2 [ C ])", states=True)
    assert best.controller.kind == "none"
    assert sorted(best.controller.probability) == pytest.approx([1 / 3, 2 / 3, 1, 1])
    assert best.values == pytest.approx([0.7, 1, 0])
    assert pydist.check(ERRAND, "R=? [ C ]", policy=best).value == pytest.approx(2)
    assert pydist.check(ERRAND, "multi(P>=0.69 [ F s=1 ], R<=2.1 [ C ])", policy=best)


@pytest.mark.parametrize("key", ["states", "reached"])
def test_there_is_no_policy_where_none_meets_the_thresholds(key):
    answer = pydist.check(ERRAND, "multi(Pmax=? [ F s=1 ], R<1 [ C ])", **{key: True})
    assert np.isnan(answer.values).all() and (answer.policy == -1).all()
