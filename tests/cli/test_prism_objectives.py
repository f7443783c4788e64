"""What a user sees of multi(...). tests/exact has the random models."""

import csv
import json
from pathlib import Path

import pytest
from test_prism_debugging import ask, lines_of

ROBOT = (Path(__file__).parents[2] / "experiments/models/robot.prism").read_text()
# Hurrying arrives with 0.6 for 1 unit of energy, and care with 0.9 for 4.
ERRAND = """mdp
module m  s : [0..2];
  [hurry] s=0 -> 0.6 : (s'=1) + 0.4 : (s'=2);
  [care] s=0 -> 0.9 : (s'=1) + 0.1 : (s'=2);
  [rest] s>0 -> true;
endmodule
rewards "energy" [hurry] true : 1; [care] true : 4; endrewards
"""
FRONT = 'multi(Pmax=? [ F s=1 ], R{"energy"}min=? [ C ])'


def entries(dist, out="run"):
    return json.loads((dist.folder / out / "summary.json").read_text())["result"]["properties"]


def rows_of(dist, name):
    return list(csv.DictReader(lines_of(dist, name)))


def test_a_budget_gives_a_randomised_policy_without_memory(dist):
    ask(dist, ERRAND, "multi(Pmax=? [ F s=1 ], R<=2 [ C ])", words=["--solution"])
    assert entries(dist)[0]["value"] == pytest.approx(0.7, rel=1e-6)
    rows = rows_of(dist, "run/solution.csv")
    assert "memory" not in rows[0]
    assert {row["action"]: float(row["probability"]) for row in rows} == pytest.approx(
        {"hurry": 2 / 3, "care": 1 / 3, "rest": 1})


@pytest.mark.parametrize("first", ["Pmax=?", "P>=0.89999999"])
def test_the_policy_keeps_off_a_strict_threshold(dist, first):
    ask(dist, ERRAND, f"multi({first} [ F s=1 ], R<4 [ C ])", words=["--solution"])
    [hurry] = (row for row in rows_of(dist, "run/solution.csv") if row["action"] == "hurry")
    assert 0 < float(hurry["probability"]) < 3e-6


def test_a_sweep_names_what_has_no_value_and_a_dry_run_knows_a_front(dist):
    (dist.folder / "m.nm").write_text("const int B;\n" + ERRAND)
    dist("vi-solve", "m.nm", "--constants", "B=0,2", "--out", "sweep",
         "--property", '"best": multi(Pmax=? [ F s=1 ], R<=B [ C ])')
    assert rows_of(dist, "sweep/sweep.csv")[0]["best"] == "infeasible"
    assert "no single policy" in dist("vi-solve", "m.nm", "--property", FRONT, "--solution",
                                      "--dry-run", status=2).stderr


def test_giving_up_by_chance_takes_memory(dist):
    model = ERRAND.replace("[rest] s>0", "[rest] true")
    ask(dist, model, "multi(Pmax=? [ F s=1 ], R<=0.5 [ C ])", words=["--solution"])
    assert "memory" in rows_of(dist, "run/solution.csv")[0]
    ask(dist, model, "P=? [ F s=1 ]", "R=? [ C ]", out="again", words=["--policy", "run"])
    assert [entry["value"] for entry in entries(dist, "again")] == pytest.approx([0.3, 0.5])


def test_fronts_are_written_plotted_and_not_taken_for_numbers(dist):
    done = ask(dist, ERRAND, FRONT, "multi(Pmax=? [ F s=1 ], R<=0.5 [ C ])",
               "multi(Rmax=? [ C ], Pmax=? [ F s=2 ], P>=0.7 [ F s=1 ])")
    assert "2 corners (pareto.csv)" in done.stdout and "infeasible: no policy" in done.stdout
    front, infeasible, _ = entries(dist)
    assert front["value"] is None and front["pareto"] == [pytest.approx([0.6, 1]),
                                                          pytest.approx([0.9, 4])]
    assert infeasible["value"] is None and infeasible["infeasible"] is True
    assert list(rows_of(dist, "run/pareto.csv")[0]) == ["Pmax=? [ F s=1 ]",
                                                        'R{"energy"}min=? [ C ]']
    assert [float(cell) for row in rows_of(dist, "run/pareto-2.csv") for cell in row.values()] == (
        pytest.approx([2, 0.3, 4, 0.1]))
    dist("report", "run")
    assert (dist.folder / "run/report.html").read_text().count("<h3>Pareto front of") == 2


def test_thresholds_on_the_front_and_infinite_costs(dist):
    asked = {"multi(P>=0.7 [ F s=1 ], R<=2 [ C ])": True,
             "multi(P>0.7 [ F s=1 ], R<=2 [ C ])": False,
             "multi(P>=0.7 [ F s=1 ], R<2 [ C ])": False,
             "multi(P>0.6 [ F s=1 ], P>0.1 [ F s=2 ])": True,
             "multi(Rmin=? [ F s=1 ], P>=0.7 [ F s=1 ])": "inf",
             "multi(Tmin=? [ C<=0 ], P<=0.9 [ X s=1 ])": 0}
    ask(dist, ERRAND, *asked)
    assert [entry["value"] for entry in entries(dist)] == list(asked.values())


def test_a_table_needs_no_fractions_for_certainty_or_a_tiny_chance(dist):
    table = ("state,action,next_state,probability,cost\na,safe,goal,1,5\na,free,b,1,0\n"
             "a,risky,goal,0.5,1\na,risky,lost,0.5,1\nb,try,luck,1e-30,1\nb,try,goal,1,1\n")
    words = ["--initial", "a", *(f"--terminal={end}" for end in ("goal", "lost", "luck"))]
    ask(dist, table, 'multi(Rmin=? [ C ], P>=1 [ F "goal" ], P<=0 [ F "lost" ])',
        'multi(Pmax=? [ F "luck" ], P>=0.25 [ F "lost" ])', name="m.csv", words=words)
    assert [entry["value"] for entry in entries(dist)] == pytest.approx([5, 0.5e-30], 1e-6, 0)
    done = ask(dist, table, 'multi(P>=0.25 [ F "lost" ], P>=0.75 [ F "goal" ])', name="m.csv",
               out="tie", words=words, status=3)
    assert "cannot prove whether a policy meets the thresholds" in done.stderr


def test_a_best_value_of_0_beside_a_free_cycle(dist):
    model = """mdp module m s : [0..2]; [a] s=0 -> 2/3 : true + 1/3 : (s'=1); [a] s=1 -> (s'=0);
               [b] s=1 -> true; endmodule rewards [a] true : 1; endrewards"""
    ask(dist, model, "multi(Pmax=? [ F s=2 ], R<=9 [ C ])", words=["--max-iterations", 1000])
    assert entries(dist)[0]["value"] == 0


def test_a_ctmc_adds_up_its_rewards_over_time(dist):
    model = "ctmc module m s : [0..2]; [] s=0 -> 1 : (s'=1) + 3 : (s'=2); endmodule"
    ask(dist, model, "multi(T=? [ F s>0 ], P>=0.25 [ F s=1 ])")
    assert entries(dist)[0]["value"] == pytest.approx(0.25)
    done = ask(dist, model, "multi(P=? [ F<=1 s=1 ])", out="timed", status=2)
    assert "time bounds within multi" in done.stderr


@pytest.mark.parametrize("text, cause", [
    ("multi(Pmax=? [ F s=1 ], Pmax=? [ F s=2 ], Rmin=? [ C ])", "three or more objectives"),
    ("multi(Pmax=? [ F s=1 ], R<=1 [ S ])", "long-run objectives within multi"),
    ("multi(Pmax=? [ F s=1 ], R<=1 [ I=2 ])", "instantaneous rewards within multi"),
    ('multi(Pmax=? [ F^{rew{"energy"}<=2} s=1 ], R<=1 [ C ])', "reward bounds within multi"),
    ("multi(Tmax=? [ C ], P>=0.7 [ F s=1 ])", "infinite maximal rewards"),
    ("multi(Rmax=? [ F s=1 ], P>=0.7 [ F s=1 ])", "infinite maximal rewards"),
    ("multi(Rmin=? [ F s=1 ], Pmax=? [ F s=1 ])", "there is no front"),
    ("multi(s=1, R<=1 [ C ])", "only P, R and T"),
    ("!multi(R<=1 [ C ])", "a part of another formula")])
def test_refusals(dist, text, cause):
    assert cause in ask(dist, ERRAND, text, status=2).stderr


def test_a_front_has_no_policy_and_multi_has_one_start(dist):
    assert "no single policy" in ask(dist, ERRAND, FRONT, words=["--solution"], status=2).stderr
    done = ask(dist, ERRAND + "init s<2 endinit", FRONT, out="starts", status=2)
    assert "one initial state, and there are 2" in done.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_robots_policy_earns_its_value_within_its_budget(dist, ranks):
    words = ["--constants", "N=70,slip=0.1", "--ranks", ranks, "--transport", "threads"]
    ask(dist, ROBOT, 'multi(Pmax=? [ F "arrived" ], R<=2 [ C ])', words=[*words, "--solution"])
    assert "memory" not in rows_of(dist, "run/solution.csv")[0]
    ask(dist, ROBOT, 'P=? [ F "arrived" ]', "R=? [ C ]", out="again",
        words=[*words, "--policy", "run", "--tolerance", 1e-8])
    assert [entry["value"] for entry in entries(dist, "again")] == pytest.approx(
        [entries(dist)[0]["value"], 2], rel=1e-6)
