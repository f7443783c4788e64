"""A policy that one question gave, asked another."""

import csv

import numpy as np
import pytest

# From the fork, `near` ends at x=1 at once. `far` mostly gets to x=2, from which x=3 is a choice.
FORK = """mdp
module m
  x : [0..4] init 4;
  [near] x=4 -> (x'=1);
  [far]  x=4 -> 0.75 : (x'=2) + 0.25 : (x'=1);
  [on]   x=2 -> (x'=3);
  [back] x=2 -> (x'=4);
  [fall] x=3 -> (x'=0);
  [rest] x<2 -> true;
endmodule
rewards true : 1; endrewards
"""


@pytest.fixture(params=[1, 3])
def ask(dist, request):
    (dist.folder / "m.nm").write_text(FORK)

    def run(*words, status=0):
        words = "vi-solve", "m.nm", "--ranks", request.param, "--transport", "threads", *words
        if status != 0:
            return dist(*words, status=status).stderr
        result = dist.summary(*words)["result"]
        return (result["properties"][0] if "properties" in result else result)["value"]

    return run


def rows_of(dist, path):
    with open(dist.folder / path) as file:
        return list(csv.DictReader(file))


def test_a_policy_that_ends_at_its_goal(ask):
    assert ask("--criterion", "reach", "--goal", "x=2", "--out", "two") == pytest.approx(0.75)
    assert ask("--policy", "two", "--property", "R=? [ F x<3 ]") == pytest.approx(1)
    assert ask("--policy", "two", "--property", "P=? [ F<=1 x=1 ]") == pytest.approx(0.25)
    assert ask("--policy", "two", "--property", "P=? [ F{1}<=1 x<3 ]") == 1
    for words in (["--property", "P=? [ F x=3 ]"], ["--property", "P=? [ G F x=0 ]"],
                  ["--discount", 0.5]):
        assert "has no action for state" in ask("--policy", "two", *words, status=2)


def test_states_with_one_action_need_none_and_others_may_be_beyond_the_goal(ask):
    ask("--criterion", "reach", "--goal", "x=3", "--out", "three")
    assert ask("--policy", "three", "--criterion", "reach", "--goal", "x=0") == pytest.approx(0.75)
    assert ask("--policy", "three", "--criterion", "reach", "--goal", "x=2") == pytest.approx(0.75)
    assert ask("--policy", "three", "--property", "S=? [ x=1 ]") == pytest.approx(0.25)


@pytest.mark.parametrize("question", [
    ["--property", "Pmax=? [ X x=1 & X x=1 ]"], ["--property", "Rmin=? [ F x=1 ]"],
    ["--criterion", "total", "--terminal", "x<2", "--objective", "min"]])
def test_only_the_reached_states(dist, ask, question):
    ask(*question, "--reached", "--out", "run")
    assert {row["x"] for row in rows_of(dist, "run/solution.csv")} == {"1", "4"}
    assert ask("--policy", "run", "--property", "P=? [ X x=1 ]") == 1
    assert ask("--policy", "run", "--discount", 0.5, "--out", "again") == pytest.approx(2)


def test_stages_as_arrays_and_under_a_finite_horizon(dist, ask):
    ask("--property", "Pmax=? [ F=4 x=3 ]", "--solution", "--format", "npy", "--out", "arrays")
    assert np.load(dist.folder / "arrays/policy.npy").shape == (4, 5)
    assert ask("--policy", "arrays", "--property", "P=? [ F=4 x=3 ]") == pytest.approx(9 / 16)
    finite = "--criterion", "finite", "--horizon", 3
    ask(*finite, "--reached", "--out", "few")
    assert [row["x"] for row in rows_of(dist, "few/solution.csv") if row["stage"] == "0"] == ["4"]
    assert ask(*finite, "--policy", "few") == pytest.approx(3)


def test_gains_under_a_policy_with_memory_and_of_the_reached_states(dist, ask):
    (dist.folder / "m.nm").write_text(FORK.replace("true : 1;", "x=0 : 4;"))
    assert ask("--criterion", "average", "--reached", "--out", "best") == pytest.approx(3)
    gains = {row["x"]: float(row["gain"]) for row in rows_of(dist, "best/solution.csv")}
    assert gains == pytest.approx({"0": 4, "1": 0, "2": 4, "3": 4, "4": 3}, abs=1e-5)
    (dist.folder / "twice.csv").write_text(
        "x,memory,action,next_memory\n4,0,far,0\n2,0,back,1\n4,1,far,1\n2,1,on,1\n")
    assert ask("--criterion", "average", "--policy", "twice.csv",
               "--out", "twice") == pytest.approx(4 * 9 / 16)
    gains = {row["x"]: float(row["gain"]) for row in rows_of(dist, "twice/solution.csv")}
    assert gains == pytest.approx({"0": 4, "1": 0, "2": 3, "3": 4, "4": 2.25}, abs=1e-5)


def test_arrays_are_matched_by_their_variables_too(ask):
    ask("--criterion", "reach", "--goal", "x=3", "--format", "npy", "--out", "three")
    assert ask("--policy", "three", "--property", "P=? [ F x=0 ]") == pytest.approx(0.75)


def test_a_criterion_takes_its_own_reached_policy(dist, ask):
    (dist.folder / "m.nm").write_text(FORK.replace("0.75 : (x'=2)", "0.75 : (x'=3)").replace(
        "x=3 -> (x'=0)", "x=3 -> (x'=2)").replace("true : 1;", "x=1 : 1;"))
    value = ask("--discount", 0.5, "--reached", "--out", "run")
    assert ask("--discount", 0.5, "--policy", "run") == pytest.approx(value)


def test_labels_and_filters_speak_of_states_whatever_the_memory(dist, ask):
    (dist.folder / "m.nm").write_text(FORK.replace("0.75 : (x'=2) + 0.25 : (x'=1)", "(x'=2)"))
    (dist.folder / "loop.csv").write_text("x,memory,action,next_memory\n4,0,far,1\n4,1,far,1\n"
                                          "2,1,back,1\n")
    assert ask("--policy", "loop.csv", "--property", 'S=? [ "init" ]') == pytest.approx(0.5)
    assert ask("--policy", "loop.csv", "--property", 'filter(count, true, "init")') == 1


def test_several_initial_states_keep_their_policy(dist, ask):
    (dist.folder / "m.nm").write_text(FORK.replace(" init 4", "") + "init x>1 endinit")
    assert ask("--property", "Pmax=? [ F x=0 ]", "--reached", "--out", "run") is None
    assert {row["action"] for row in rows_of(dist, "run/solution.csv")} >= {"far", "on"}


def test_a_criterion_with_rates_takes_no_memory(dist):
    (dist.folder / "r.csv").write_text("state,action,next_state,rate,cost\nA,l,B,1,1\nA,r,A,2,0\n"
                                       "B,l,A,1,0\n")
    (dist.folder / "p.csv").write_text("state,memory,action,next_memory\nA,0,l,1\nA,1,r,1\n")
    assert "no policy with memory" in dist("vi-solve", "r.csv", "--criterion", "average",
                                           "--policy", "p.csv", status=2).stderr


def test_a_table_as_people_type_it(dist, ask):
    (dist.folder / "rule.csv").write_text(
        "My rule\n\nX;Action;Probability\n4;near;0,5\n4.0;far;0,5\n\n2;on;1\n")
    assert ask("--policy", "rule.csv", "--property", "P=? [ F x=0 ]") == pytest.approx(0.375)
    assert ask("--policy", "rule.csv", "--property", "P=? [ F{1}<=2 x=3 ]") == pytest.approx(0.375)


@pytest.mark.parametrize("table, message", [
    ("x,action\n4,near\n4,far\n", "already has another action"),
    ("x,action,probability\n4,near,0.5\n4,far,0.4\n", "sum to 0.9"),
    ("x,action,probability\n4,near,2\n", "no probability"),
    ("x,action\n4,on\n", "takes action 'on' in state (x=4), where it is unavailable"),
    ("x,action,memory\n4,near,0\n", "how the memory changes"),
    ("x,action,stage\n4,near,0.5\n", "no such stage"),
    ("x,action\n9,near\n", "name no state"),
])
def test_faulty_policies(dist, ask, table, message):
    (dist.folder / "rule.csv").write_text(table)
    assert message in ask("--policy", "rule.csv", "--property", "P=? [ F x=0 ]", status=2)


def test_variables_named_like_the_columns(dist):
    (dist.folder / "m.nm").write_text("""mdp module m state : [0..2]; memory : bool; stage : bool;
        [a] state=0 -> (state'=1); [b] state=0 -> (state'=2);
        [c] state>0 -> (state'=0); endmodule""")
    goal = "[ (G F state=1) & (G F state=2) ]"
    dist("vi-solve", "m.nm", "--property", f"Pmax=? {goal}", "--solution", "--out", "run")
    assert list(rows_of(dist, "run/solution.csv")[0]) == [
        "memory", "state", "state_", "memory_", "stage_", "value", "action", "next_memory"]
    summary = dist.summary("vi-solve", "m.nm", "--property", f"P=? {goal}", "--policy", "run")
    assert summary["result"]["properties"][0]["value"] == 1
