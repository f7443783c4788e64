"""Reward bounds as users write them: spellings, units, huge bounds, tables, and refusals."""

import csv
from fractions import Fraction

import numpy as np
import pytest
from test_prism import ask, assert_holds, on

# Each toss costs the same, and shows heads with probability 1/2.
COIN = """dtmc
module m
  heads : bool;
  [toss] !heads -> 0.5 : (heads'=true) + 0.5 : true;
endmodule
rewards "one" [toss] true : 1; endrewards
rewards "tenth" !heads : 0.1; endrewards
rewards "third" [toss] true : 1/3; endrewards
rewards "huge" [toss] true : 3e30; endrewards
rewards "over" [toss] true : 1 + 1e-30; endrewards
rewards "none" false : 1; endrewards
rewards "root" [toss] true : pow(2, 0.5); endrewards
rewards "debt" [toss] true : -1; endrewards
"""
THREE = Fraction(7, 8)

# Walking to and fro is free and gets nowhere, and so does waiting, at a price. A try wins a third
# of what it does not lose, and a slip is free.
TEMPTING = """mdp
module m
  s : [0..4];
  [walk] s<2 -> (s'=1-s);
  [wait] s<2 -> true;
  [try] s=1 -> 0.001 : (s'=3) + 0.002 : (s'=4) + 0.997 : (s'=2);
  [slip] s=2 -> 0.5 : (s'=0) + 0.5 : true;
  [end] s>2 -> true;
endmodule
rewards "cost" [try] true : 1; [wait] true : 1; endrewards
rewards "uneven" [try] true : 1; [wait] true : 1e14; endrewards
"""
RING = """dtmc module m s : [0..1]; [] true -> (s'=1-s); endmodule rewards true : 1; endrewards"""


def assert_answers(dist, model, answers, *words):
    for found, exact in zip(ask(dist, model, answers, *words)["properties"], answers.values()):
        assert_holds(found, exact)


def refusal(dist, model, *words):
    (dist.folder / "m.prism").write_text(model)
    return dist("vi-solve", "m.prism", "--property", *words, status=2).stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_spellings_and_units(dist, ranks):
    bounds = {
        '^{rew{"one"}<=3}': THREE, '{"one"}<=3': THREE, ' rew{"one"}<4': THREE, "{1}<=3.5": THREE,
        '{{"one"}<=3}': THREE, "^{steps<=3}": THREE, '<=3,{"one"}<=9': THREE,
        '^{rew{"one"}<=9, time<=3}': THREE,
        '{"one"}[2,3]': Fraction(3, 8), '{"one"}=2': Fraction(1, 4),
        '{"one"}>=2': Fraction(1, 2), '{"one"}>2,{"tenth"}<=0.4': Fraction(3, 16), '{"one"}<0': 0,
        '{"tenth"}<=0.3': THREE, '{"tenth"}<0.3': Fraction(3, 4), '{"third"}<=1': THREE,
        '{"huge"}<=1e31': THREE, '{"huge"}<=5': 0, '{"huge"}>=5': 1, '{"over"}<=3': Fraction(3, 4),
        '{"none"}<=0': 1, '{"none"}>0': 0}
    answers = {f"P=? [ F{bound} heads ]": exact for bound, exact in bounds.items()}
    answers |= {'P=? [ G{"one"}<=3 !heads ]': 1 - THREE, 'P=? [ !heads U{"one"}<=3 heads ]': THREE,
                'P>=0.875 [ F{"one"}<=3 heads ]': True, 'P>0.875 [ F{"tenth"}<=0.3 heads ]': False,
                'P=? [ F{"one"}<=1 P>0.9 [ F{"one"}<=3 heads ] ]': Fraction(1, 2),
                'filter(sum, P=? [ F{"one"}<=3 heads ])': 1 + THREE}
    assert_answers(dist, COIN, answers, *on(ranks))


def test_a_range_is_one_pass(dist):
    (dist.folder / "m.prism").write_text(COIN)
    (dist.folder / "m.props").write_text('const double d;\nP=? [ F{"tenth"}<d heads ]')
    result = dist.summary("vi-solve", "m.prism", "m.props", "--constants", "d=0:0.05:2")["result"]
    for k, found in enumerate(result["properties"]):
        assert_holds(found, 1 - Fraction(1, 2 ** max((k - 1) // 2, 0)))
    assert len(result["properties"]) == 41 and result["iterations"] <= 21


def test_huge_bounds_end_early(dist):
    assert_answers(dist, TEMPTING, {
        'Pmax=? [ F{"cost"}<=1e15 s=3 ]': Fraction(1, 3), 'Pmin=? [ F{"cost"}<=1e300 s=3 ]': 0,
        'Pmax=? [ F{"cost"}>=1e15 s=0 ]': 1, 'Pmax>=1 [ F{"cost"}<=1e15 s=3 ]': False})


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_policy_does_not_idle_and_can_be_read_back(dist, monkeypatch, ranks):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "1")
    answers = {'Pmax=? [ F{"cost"}<=3 s=3 ]': (1 - Fraction(997, 1000)**3) / 3}
    assert_answers(dist, TEMPTING, answers, *on(ranks), "--solution", "--out", "best")
    with open(dist.folder / "best/solution.csv") as file:
        rows = [row for row in csv.DictReader(file) if int(row.get("memory", 0)) < 3]
    assert {(row["s"], row["action"]) for row in rows if row["s"] in "01"} == {
        ("0", "walk"), ("1", "try")}
    assert_answers(dist, TEMPTING, answers, *on(ranks), "--policy", "best")


@pytest.mark.parametrize("model, words, message", [
    (COIN, ['P=? [ F{"root"}<=3 heads ]'], "irrational"),
    (COIN, ['P=? [ F{"debt"}<=3 heads ]'], "negative"),
    (COIN, ['P=? [ F{"one"}<=-1 heads ]'], "0 or more"),
    (COIN, ['P=? [ F{"two"}<=1 heads ]'], "no reward structure two"),
    (COIN, ['P=? [ F^{rew{"one"}} heads ]'], "expected a bound"),
    (COIN, ['P=? [ X{"one"}<=1 heads ]'], "X takes no bound"),
    (COIN, ['E [ F{"one"}<=1 heads ]'], "without a bound"),
    (COIN, ['P=? [ X F{"one"}<=1 heads ]'], "within LTL"),
    (COIN, ['P=? [ G F{"one"}<=1 heads ]'], "within LTL"),
    (COIN, ['R=? [ F{"one"}<=1 heads ]'], "under R and T"),
    (COIN, ['R=? [ C{"one"}<=1 ]'], "under R and T"),
    (COIN, ['R=? [ C^{rew{"one"}<=1} ]'], "under R and T"),
    (COIN, ['P=? [ F{"one"}<=1e9,{"third"}<=1e9 heads ]'], "too many"),
    (COIN.replace("dtmc", "ctmc"), ['P=? [ F{"one"}<=1 heads ]'], "in continuous time"),
    (TEMPTING, ['Pmax=? [ F{"uneven"}<=1e15 s=3 ]'], "larger unit"),
    (TEMPTING, ['Pmax=? [ F{"cost"}<=1e15 s=3 ]', "--solution"], "without output.solution"),
    (RING, ["P=? [ F{1}=1e15 s=0 ]"], "too many"),
], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_refusals(dist, model, words, message):
    assert message in refusal(dist, model, *words)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("file", ["t.csv", "m.npz"])
def test_tables_and_matrices(dist, file, ranks):
    def write(cost_of_heads):
        (dist.folder / "t.csv").write_text(
            "state,action,next_state,probability,cost\n"
            f"0,0,0,0.7,0.1\n0,0,1,0.3,{cost_of_heads}\n0,1,1,1,0.7\n1,0,1,1,0\n")
        np.savez(dist.folder / "m.npz", P=[[[0.7, 0.3], [0, 1]], [[0, 1], [0, 1]]],
                 R=[[[0.1, cost_of_heads], [0, 0]], [[0, 0.7], [0, 0]]])

    words = ["vi-solve", file, "--initial", "0", *on(ranks),
             "--property", 'Pmax=? [ F{1}<=0.3 "1" ]']
    write(0.1)
    assert dist.summary(*words)["result"]["properties"][0]["value"] == pytest.approx(1 - 0.7**3)
    for other in (0, 0.2):
        write(other)
        assert "depends on the next state" in dist(*words, status=2).stderr


@pytest.mark.parametrize("ranks, thresholds", [(1, 0), (1, 1), (3, 1)])
@pytest.mark.parametrize("free", ["east", "east|west", "nothing"])
def test_a_field_agrees_with_a_counter(dist, root, monkeypatch, free, ranks, thresholds):
    """Large enough for layers that change in a few states only."""
    model = (root / "experiments/models/courier.prism").read_text()
    model = model.replace("const int N;", "const int N = 14;").replace("moving & rough : 2;", "")
    prices = {move: 0 if move in free else 1 for move in ("east", "north", "west", "south")}
    prices["sprint"] = 5
    model += 'rewards "e"' + "".join(f"[{a}] true : {p};" for a, p in prices.items()) + "endrewards"
    counter = "".join(f"[{a}] true -> (e'=min(e+{p},41));" for a, p in prices.items())
    bounds = [("<=", 35), ("<=", 40), ("=", 38), (">", 30)]
    exact = ask(dist, f"{model} module c e : [0..41]; {counter} endmodule",
                [f'Pmax=? [ !rough|x<9 U "delivered" & e{op}{d} ]' for op, d in bounds])
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str(thresholds))
    asked = [f'Pmax=? [ !rough|x<9 U{{"e"}}{op}{d} "delivered" ]' for op, d in bounds]
    found = ask(dist, model, asked, *on(ranks))
    for one, other in zip(found["properties"], exact["properties"]):
        assert 0 < other["lower"] <= one["upper"] and one["lower"] <= other["upper"], (one, other)
