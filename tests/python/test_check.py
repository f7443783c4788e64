"""pydist.check, and the value at the initial state."""

import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

import pydist

# Playing timidly, the gambler's ruin has a closed form.
GAMBLER = """mdp
const int N; const double p;
module gambler
  x : [0..N] init 2; moved : bool;
  [bet] x>0 & x<N -> p : (x'=x+1) & (moved'=true) + 1-p : (x'=x-1) & (moved'=true);
  [quit] x>0 & x<N -> (x'=0) & (moved'=true);
  [rest] x=0 | x=N -> true;
endmodule
label "home" = x=N;
rewards [bet] true : 1; endrewards
"""
FAIR = {"N": 5, "p": 0.5}
WIN = 'Pmax=? [ F "home" ]'


@pytest.fixture
def gambler(tmp_path):
    (tmp_path / "gambler.nm").write_text(GAMBLER)
    return tmp_path / "gambler.nm"


def test_a_path_or_a_text(gambler):
    for model in (gambler, str(gambler), GAMBLER, GAMBLER.replace("\n", " ")):
        answer = pydist.check(model, WIN, constants={"N": np.int64(4), "p": Fraction(1, 3)})
        assert answer.lower <= Fraction(1 - 2**2, 1 - 2**4) <= answer.upper
        assert answer.value == pytest.approx(0.2, rel=1e-6) and answer.text == WIN
    with pytest.raises(AttributeError, match="states=True"):
        answer.values


def test_a_list_keeps_its_order_and_each_answer_its_type():
    steps, holds, fails, count, never = pydist.check(GAMBLER, [
        "Rmax=? [ F x=0 | x=N ]", 'P<0.5 [ F "home" ]', 'P>0 [ F "home" ]', "filter(count, moved)",
        'Rmin=? [ F "home" ]'], constants=FAIR, tolerance=1e-12)
    assert steps.value == pytest.approx(6, rel=1e-12)
    assert holds.value is True and holds and fails.value is False and not fails
    assert repr(count.value) == "6" and never.value == np.inf
    assert len(pydist.check(GAMBLER, [WIN], constants=FAIR)) == 1
    with pytest.raises(TypeError, match="compare its value"):
        bool(steps)


def test_a_file_of_properties(tmp_path):
    (tmp_path / "p.props").write_text(f'const int k; "win": {WIN};\nPmax=? [ F<=k "home" ];')
    keys = {"properties": tmp_path / "p.props", "constants": FAIR | {"k": 3}}
    assert {a.name: a.value for a in pydist.check(GAMBLER, **keys)} == pytest.approx(
        {"win": 0.4, "2": 0.125})
    assert pydist.check(GAMBLER, "win", **keys).value == pytest.approx(0.4)
    keys["constants"]["k"] = "2:3"
    assert [(a.constants, a.value) for a in pydist.check(GAMBLER, ["2"], **keys)] == [
        ({"k": 2}, 0), ({"k": 3}, pytest.approx(0.125))]
    with pytest.raises(ValueError, match="give the property in a list"):
        pydist.check(GAMBLER, "2", **keys)


@pytest.mark.parametrize("ranks", [1, 2, 9])
def test_every_state(gambler, ranks):
    win, sure = pickle.loads(pickle.dumps(pydist.check(
        gambler, [WIN, 'P>=1 [ F "home" ]'], constants=FAIR, states=True, ranks=ranks)))
    x, moved = win.variables.values()
    assert x.tolist() == [0, 1, 2, 2, 3, 4, 5] and np.flatnonzero(~moved).tolist() == [2]
    assert win.values == pytest.approx(x / 5) and sure.values.tolist() == (x == 5).tolist()
    assert [win.action_labels[a] for a in win.policy] == ["rest"] + ["bet"] * 5 + ["rest"]
    model = pydist.Model.read(gambler, constants=FAIR)
    assert (win.labels, win.action_labels) == (model.labels, model.action_labels)
    assert pydist.evaluate(model, win.policy, criterion="total").value == pytest.approx(6)


def test_continuous_time():
    decay = "ctmc module m up : bool init true; [] up -> 3 : (up'=false); endmodule"
    with pytest.warns(pydist.DistWarning, match="no command can fire in 1 state"):
        answer = pydist.check(decay, "P=? [ G<=0.5 up ]", states=True)
    assert answer.values == pytest.approx([0, np.exp(-1.5)], rel=1e-6)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_table(tmp_path, ranks):
    (tmp_path / "m.csv").write_text(
        "from;a;next;p\nin;2;in;1\nin;7;won;0.25\nin;7;lost;0.75\nwon;2;won;1\nlost;2;lost;1\n")
    answer = pydist.check(tmp_path / "m.csv", 'Pmax=? [ F "goal" ]', initial="in", goal="won",
                          columns={"state": "from"}, states=True, ranks=ranks)
    assert dict(zip(answer.labels, answer.values)) == pytest.approx(
        {"in": 0.25, "won": 1, "lost": 0})
    assert answer.policy[answer.labels.index("in")] == 7 and answer.value == pytest.approx(0.25)


@pytest.mark.parametrize("model, asked, keys, message", [
    (GAMBLER, WIN, {"constants": {"N": 5}}, "<model>:2:.*constant p has no value"),
    (GAMBLER, WIN, {"constants": FAIR | {"M": 1}}, "^constants M=1: there is no constant M"),
    (GAMBLER, WIN, {"constants": FAIR | {"N": 4.5}}, "N must be an integer"),
    (GAMBLER, WIN, {"constants": "N=5"}, "must be a dict"),
    (GAMBLER, WIN, {"constants": FAIR | {"p": 2}, "ranks": 2}, "in state \\(x=2"),
    (GAMBLER, 'Pmax=? [ F "away" ]', {}, '^property:1:12: there is no label "away"'),
    (GAMBLER, [WIN, 'Pmax=? [ G F X "home" ]'], {}, "LTL"),
    (GAMBLER, None, {}, "no property is given"),
    (GAMBLER, [], {}, "the list is empty"),
    (GAMBLER, 2, {}, "must be a text"),
    (GAMBLER, WIN, {"tolerance": -1}, "tolerance"),
    (GAMBLER, WIN, {"tolerence": 1}, "tolerence.*\n.*tolerance"),
    (GAMBLER, WIN, {"initial": 3}, "does not apply"),
    (GAMBLER, WIN, {"ranks": 0}, "ranks"),
    ("mdp\nmodule", WIN, {}, "<model>:2:"),
    ("absent.nm", WIN, {}, "absent.nm"),
    ("", WIN, {}, "no model"),
], ids=lambda given: str(given)[-20:])
def test_bad_input_is_a_value_error(model, asked, keys, message):
    with pytest.raises(ValueError, match=message) as raised:
        pydist.check(model, asked, **{"constants": FAIR} | keys)
    assert "--" not in str(raised.value)


def test_no_answer_raises():
    tiny = "dtmc module m x : [0..3]; [] x<2 -> 1e-200:(x'=x+1) + 1:(x'=3); [] x>1->true; endmodule"
    with pytest.raises(pydist.NotConverged, match="cannot prove the tolerance"):
        pydist.check(tiny, "P=? [ F x=2 ]")
    assert pydist.check(tiny, "P=? [ F x=2 ]", absolute_tolerance=1e-9).upper < 1e-9


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("size, steps", [(2 * 10**9, 1), (10**4, 10**9)])
def test_ctrl_c_stops_exploring_and_solving(ranks, size, steps):
    ring = f"dtmc module m x : [0..{size}]; [] true -> .5 : (x'=mod(x+1,{size})) + .5 : true; " \
           "endmodule rewards true : x; endrewards"
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        pydist.check(ring, f"R=? [ C<={steps} ]", ranks=ranks)
    assert pydist.check(GAMBLER, WIN, constants=FAIR).value == pytest.approx(0.4)


def test_threads_may_check_at_once():
    def win(size):
        return pydist.check(GAMBLER, WIN, constants=FAIR | {"N": size}).value

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(win, range(2, 40))) == pytest.approx(2 / np.arange(2, 40))


def test_a_solution_has_the_value_of_the_initial_state(gambler):
    model = pydist.Model.read(gambler, constants=FAIR)
    solution = pydist.solve(model, discount=0.9, ranks=2)
    assert solution.value == solution.values[2] == pickle.loads(pickle.dumps(solution)).value
    assert pydist.solve(model, discount=0.9, initial=0).value == pytest.approx(0, abs=1e-5)
    assert pydist.solve(model, criterion="finite", horizon=3).value == pytest.approx(2.75)

    swap = pydist.Model([[[0, 1]], [[1, 0]]], cost=[[1], [3]])
    assert pydist.solve(swap, discount=0.5).value is None
    assert pydist.solve(swap, criterion="average", initial=1).value == pytest.approx(2)

    stay_or_fall = pydist.Model.explore((1,), lambda s: [(0, s[0], [((0,), 1)])] if s[0] else [])
    assert pydist.solve(stay_or_fall, discount=0.5).value == pytest.approx(1)


def test_a_reward_bound():
    found = pydist.check(GAMBLER, 'Pmax=? [ F{1}<=5 "home" ]', constants=FAIR)
    assert found.lower <= Fraction(1, 8) + Fraction(3, 32) <= found.upper < found.lower + 1e-9
