"""Policies from pydist.check, and back into it."""

import pickle

import numpy as np
import pytest

import pydist

STAR = """mdp module m x : [0..2];
  [left] x=0 -> (x'=1); [right] x=0 -> 0.5 : (x'=2) + 0.5 : true;
  [home] x>0 -> (x'=0); endmodule"""
BOTH = "[ (F<=4 x=1) & (F<=4 x=2) ]"


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("keys", [{"states": True}, {"reached": True}])
def test_an_answer_is_a_policy(ranks, keys):
    best = pickle.loads(pickle.dumps(pydist.check(STAR, f"Pmax=? {BOTH}", ranks=ranks, **keys)))
    assert (best.controller.kind, best.value) == ("general", pytest.approx(0.75))
    for policy in best, best.controller:
        found = pydist.check(STAR, f"P=? {BOTH}", policy=policy, ranks=ranks)
        assert found.value == pytest.approx(0.75)


def test_stages_and_arrays():
    best = pydist.check(STAR, "Pmax=? [ F=4 x=1 ]", states=True)
    assert best.policy.shape == (4, 3) and best.values.shape == (3,)
    assert pydist.check(STAR, "P=? [ F=4 x=1 ]", policy=best.policy).value == pytest.approx(
        best.value)
    right = best.action_labels.index("right")
    shares = pydist.check(STAR, "S=? [ x=2 ]", policy=[right, -1, -1], states=True)
    assert np.allclose(shares.values, 1 / 3)


@pytest.mark.parametrize("policy, message", [
    ([0, 0], "is for 2 states"), ([-1, -1, -1], "no action for state"),
    ([7, -1, -1], "unavailable"), (np.zeros((1, 1, 3), int), "its shape"),
    ([0.5], "whole numbers")])
def test_bad_policies(policy, message):
    with pytest.raises(ValueError, match=message):
        pydist.check(STAR, "P=? [ F x=2 ]", policy=policy)


def test_controllers_and_criteria(tmp_path):
    (tmp_path / "m.nm").write_text(STAR + " rewards x=1 : 1; endrewards")
    model = pydist.Model.read(tmp_path / "m.nm")
    solution = pydist.solve(model, criterion="average")
    assert list(solution.reached().state) == [0, 1]
    assert pydist.check(STAR, "S=? [ x=1 ]", policy=solution).value == pytest.approx(0.5)
    patrol = pydist.check(STAR, "Pmax=? [ (G F x=1) & (G F x=2) ]", states=True).controller
    assert pydist.evaluate(model, patrol, criterion="average").gain == pytest.approx(1 / 5)


def test_a_policy_with_gaps_has_no_q_values_after_pickling_either():
    model = pydist.Model([[[1, 0], [1, 0]], [[0, 1], [1, 0]]], cost=np.ones((2, 2)))
    solution = pickle.loads(pickle.dumps(pydist.evaluate(model, [0, -1], discount=0.5, initial=0)))
    assert solution.value == pytest.approx(2) and np.isnan(solution.values[1])
    with pytest.raises(ValueError, match="one action for every state"):
        solution.q_values()
