"""vi-solve on the PRISM language, and the reach criterion."""

import collections
import csv
import json
import signal
from fractions import Fraction

import pytest
from support.watch import Background, read_json

# A gambler with 1 of 4 coins wins one with probability 1/3, and otherwise loses one.
RUIN = """dtmc
module gambler
  x : [0..4] init 1;
  [bet] x>0 & x<4 -> 1/3 : (x'=x+1) + 2/3 : (x'=x-1);
endmodule
label "won" = x=4;
rewards "bets" [bet] true : 1; endrewards
rewards "debt" true : x-1; endrewards
"""

# From 0, `safe` ends in 3 for certain, `risk` may end in the trap 2, and `wait` costs nothing.
CHOICE = """mdp
const double p;
module m
  state : [0..3];
  [wait] state=0 -> true;
  [safe] state=0 -> (state'=1);
  [risk] state=0 -> p : (state'=3) + 1-p : (state'=2);
  [walk] state=1 -> 0.25 : (state'=3) + 0.75 : (state'=0);
  [sink] state=2 -> true;
endmodule
label "goal" = state=3;
rewards "cost" [safe] true : 1; [walk] true : 2; [sink] true : 1; endrewards
"""

# After a fork, the chain is either absorbed, or cycles through 2, 3, 4 and lingers in 4.
FORK = """dtmc
module m
  s : [0..4];
  [] s=0 -> 0.25 : (s'=1) + 0.75 : (s'=2);
  [] s=2 | s=3 -> (s'=s+1);
  [] s=4 -> 0.5 : true + 0.5 : (s'=2);
endmodule
rewards true : s; endrewards
"""

ENDLESS = "dtmc module m x : int; [] true -> 0.5 : (x'=x+1) + 0.5 : (x'=0); endmodule"


def on(ranks):
    return ["--ranks", ranks, "--transport", "threads"]


def ask(dist, model, properties, *words, **options):
    (dist.folder / "m.prism").write_text(model)
    flags = [word for text in properties for word in ("--property", text)]
    return dist.summary("vi-solve", "--model", "m.prism", *flags, *words, **options)["result"]


def assert_holds(found, exact):
    if isinstance(exact, (bool, str)):
        assert found["value"] == exact and type(found["value"]) is type(exact), found
    else:
        assert found["lower"] <= exact <= found["upper"], found
        assert found["upper"] - found["lower"] <= 2e-6 * abs(found["value"]), found


def rows_of(path):
    with open(path, newline="") as table:
        return list(csv.DictReader(table))


ANSWERS = {
    RUIN: {
        'P=? [ F "won" ]': Fraction(1, 15),
        'P=? [ F<=3 "won" ]': Fraction(1, 27),
        'P=? [ F<3 "won" ]': 0,
        "P=? [ F=2 x=1 ]": Fraction(2, 9),
        "P=? [ x>0 U[2,3] x=2 ]": Fraction(4, 27),
        "P=? [ x<3 U>=1 x=1 ]": Fraction(2, 9),
        "P=? [ G x>0 ]": Fraction(1, 15),
        "P=? [ G<=2 x>0 ]": Fraction(1, 3),
        "P=? [ !X x=2 ]": Fraction(2, 3),
        "P=? [ x<2 W x=3 ]": Fraction(2, 3),
        "P=? [ x=3 R x>0 ]": Fraction(1, 7),
        'R=? [ F "deadlock" ]': Fraction(11, 5),
        'T=? [ F "won" ]': "inf",
        "R=? [ C ]": Fraction(11, 5),
        "R=? [ C<=2 ]": Fraction(4, 3),
        'R{"debt"}=? [ I=1 ]': Fraction(-1, 3),
        'P=? [ F P>0.4 [ F "won" ] ]': Fraction(1, 7),
        '1 - 3 * P=? [ F "won" ]': Fraction(4, 5),
        'P>0 [ F "won" ] & P<1 [ F x=0 ] & P>=1 [ F "deadlock" ]': True,
        'P>0.07 [ F "won" ]': False,
        'filter(sum, P=? [ F "won" ], x>0)': Fraction(26, 15),
        'filter(avg, x, filter(argmax, R=? [ C ]))': 2,
        'filter(count, P>0.1 [ F "won" ])': 3,
        'filter(first, x, !"init" & x>0)': 2,
        'filter(forall, x=0 | pow(2, x-1) > 0)': True,
        'P=? [ F "won" {x=3} ]': Fraction(7, 15),
    },
    CHOICE.replace("double p", "double p = 0.9"): {
        'Pmax=? [ F "goal" ]': 1,
        'Pmin=? [ F "goal" ]': 0,
        'Pmax=? [ F<=2 "goal" ]': Fraction(9, 10),
        "Pmin=? [ G state!=2 ]": Fraction(9, 10),
        'Rmin=? [ F "goal" ]': 12,
        'Rmax=? [ F "goal" ]': "inf",
        "Rmin=? [ C ]": 0,
        "Rmax=? [ C ]": "inf",
        'P>0 [ F "goal" ]': False,
        "P<0.2 [ F state=2 ]": True,
    },
    FORK: {
        "S=? [ s=4 ]": Fraction(3, 8),
        "R=? [ S ]": Fraction(1, 4) + Fraction(3, 4) * Fraction(13, 4),
        "S>=1 [ s>0 ]": True,
        "S=? [ s=0 ]": 0,
    },
}


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("model", ANSWERS, ids=["ruin", "choice", "fork"])
def test_every_operator(dist, model, ranks):
    result = ask(dist, model, ANSWERS[model], *on(ranks), "--out", "run")
    assert [found["text"] for found in result["properties"]] == list(ANSWERS[model])
    for found, exact in zip(result["properties"], ANSWERS[model].values()):
        assert_holds(found, exact)
    table = rows_of(dist.folder / "run/properties.csv")
    assert [row["text"] for row in table] == list(ANSWERS[model])
    assert not (dist.folder / "run/solution.csv").exists()


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_known_answers(dist, public_data, ranks):
    folder = public_data / "prism"
    groups = collections.defaultdict(dict)
    for case in rows_of(folder / "cases.csv") + rows_of(folder / "reward-bounded.csv"):
        if int(case["states"]) <= 25_000:
            key = case["model"], case["properties"], case["constants"]
            groups[key][case["property"]] = json.loads(case["value"])
    assert len(groups) > 50
    for (model, properties, constants), exact in groups.items():
        result = dist.summary(
            "vi-solve", "--model", folder / model, "--properties", folder / properties, *on(ranks),
            *(["--constants", constants] if constants else []),
            *(word for name in exact for word in ("--property", name)))["result"]
        assert [found["name"] for found in result["properties"]] == list(exact)
        for found in result["properties"]:
            assert_holds(found, exact[found["name"]])


def test_a_tiny_answer_keeps_its_digits(dist):
    coins = "dtmc module m x:[0..301]; [] x<300 -> 0.5:(x'=x+1) + 0.5:(x'=301); endmodule"
    for found in ask(dist, coins, ["P=? [ F x=300 ]", "P=? [ G x!=301 ]"])["properties"]:
        assert_holds(found, Fraction(1, 2**300))


def test_a_slow_choice_is_solved(dist):
    """Iteration would need 2^60 sweeps."""
    model = """mdp module m x:[0..61];
      [] x<60 -> 0.5:(x'=x+1) + 0.5:(x'=0);
      [] x=0 -> 0.25:(x'=1) + 0.75:(x'=61);
      endmodule"""
    [found] = ask(dist, model, ["Tmax=? [ F x>=60 ]"])["properties"]
    assert_holds(found, 2**61 - 2)


@pytest.mark.parametrize("words, message", [
    (["--property", "P=? [ G F X x=0 ]"], "LTL"),
    (["--property", 'R{"debt"}=? [ C<=3 ]'], "negative (-1), in state (x=0)"),
    (["--property", "filter(state, x, x>0)"], "4 satisfy it"),
    (["--property", "x", "--constants", "K=1"], "no constant K"),
    (["--property", "x", "--discount", "0.9"], "model.discount"),
    (["--criterion", "reach"], "model.goal"),
    (["--discount", "0.9", "--rewards", "dept"], "choose one of bets, debt"),
    ([], "--property"),
])
def test_refusals(dist, words, message):
    (dist.folder / "m.prism").write_text(RUIN)
    assert message in dist("vi-solve", "--model", "m.prism", *words, *on(2), status=2).stderr


def test_initial_states_with_different_values_need_a_filter(dist):
    (dist.folder / "m.pm").write_text(RUIN.replace(" init 1", "") + "init x=1 | x=2 endinit")
    done = dist("vi-solve", "--model", "m.pm", "--property", 'P=? [ F "won" ]', status=2)
    assert 'filter(max, PROPERTY, "init")' in done.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_policy_is_written_with_the_variables(dist, ranks):
    ask(dist, CHOICE, ['Rmin=? [ F "goal" ]'], "--constants", "p=0.9", "--solution", *on(ranks),
        "--out", "run")
    rows = rows_of(dist.folder / "run/solution.csv")
    assert list(rows[0]) == ["state", "state_", "value", "action"]
    assert [(row["state_"], row["action"]) for row in rows[:2]] == [("0", "safe"), ("1", "walk")]
    assert [float(row["value"]) for row in rows] == pytest.approx([12, 11, float("inf"), 0])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("words, value", [
    (["--discount", "0.5", "--rewards", "cost"], 32 / 13),
    (["--criterion", "finite", "--horizon", "2"], 3),
    (["--criterion", "reach", "--goal", "state=2"], 0.1),
    (["--criterion", "total", "--objective", "min", "--terminal", "goal"], 0),
])
def test_ordinary_criteria(dist, words, value, ranks):
    result = ask(dist, CHOICE, [], "--constants", "p=0.9", *words, *on(ranks))
    assert result["lower"] - 1e-12 <= value <= result["upper"] + 1e-12
    assert result["value"] == pytest.approx(value, abs=1e-5)


TRAP = """state,action,next_state,probability,cost
start,safe,won,0.5,3
start,safe,start,0.5,3
start,risk,won,0.999999999,1
start,risk,pit,0.000000001,1
pit,climb,pit,1,1
won,stay,won,1,0
"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_reach_on_a_table_without_payoffs(dist, ranks):
    lines = (line.rpartition(",")[0] for line in TRAP.splitlines())
    (dist.folder / "t.csv").write_text("\n".join(lines))
    result = dist.summary("vi-solve", "--model", "t.csv", "--criterion", "reach", "--goal", "pit",
                          "--initial", "start", *on(ranks), "--out", "run")["result"]
    assert_holds(result, Fraction(1, 10**9))
    rows = {row["state"]: row for row in rows_of(dist.folder / "run/solution.csv")}
    assert (rows["start"]["action"], rows["won"]["value"]) == ("risk", "0")


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_dead_end_that_can_be_avoided_is_infinite(dist, ranks):
    (dist.folder / "t.csv").write_text(TRAP)
    total = ["vi-solve", "--model", "t.csv", "--criterion", "total", *on(ranks)]
    assert_holds(dist.summary(*total, "--initial", "start", "--out", "run")["result"], 6)
    rows = {row["state"]: row for row in rows_of(dist.folder / "run/solution.csv")}
    assert (rows["start"]["action"], rows["pit"]["value"]) == ("safe", "inf")
    assert_holds(dist.summary(*total, "--initial", "start", "--init", "run")["result"], 6)
    dist(*total, "--initial", "pit", status=3)
    dist(*total, status=3)


def test_a_constant_is_swept(dist):
    (dist.folder / "m.prism").write_text(CHOICE)
    (dist.folder / "e.toml").write_text(
        '[model]\npath = "m.prism"\nproperty = "Pmax=? [ F state=min(2,3) ]"\n'
        '[sweep]\n"model.constants.p" = [0.25, 0.5]\n')
    dist("vi-solve", "e.toml", "--out", "run")
    summaries = map(read_json, (dist.folder / "run").rglob("summary.json"))
    assert sorted(one["result"]["properties"][0]["value"] for one in summaries) == [0.5, 0.75]


def test_a_signal_ends_the_exploration(dist):
    (dist.folder / "m.prism").write_text(ENDLESS)
    with Background(dist, "vi-solve", "--model", "m.prism", "--property", "P=? [ F x<0 ]",
                    ready="logs/rank-0.jsonl") as run:
        run.process.send_signal(signal.SIGTERM)
        assert run.end()[0] == 75


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("ranks", [1, 2])
def test_finished_answers_outlive_a_signal(dist, stop, ranks):
    (dist.folder / "m.prism").write_text(
        "dtmc module m x : [0..999]; [] true -> (x'=mod(x+1, 1000)); endmodule rewards x=0 : 1; "
        "endrewards")
    with Background(dist, "vi-solve", "--model", "m.prism", "--property", "P=? [ X x=1 ]",
                    "--property", "R=? [ C<=2000000000 ]", "--max-iterations", "1e12", *on(ranks),
                    ready="properties.csv") as run:
        run.process.send_signal(stop)
        assert run.end()[0] == (75 if stop == signal.SIGTERM else -stop)
    (row,) = csv.DictReader(run.ready.read_text().splitlines())
    assert float(row["value"]) == 1
    if stop == signal.SIGTERM:
        assert [one["value"] for one in run.summary()["result"]["properties"]] == [1]


def test_resuming_goes_on_after_the_cap(dist):
    (dist.folder / "m.prism").write_text(CHOICE.replace("[wait] state=0 -> true;", ""))
    words = ["vi-solve", "--model", "m.prism", "--constants", "p=0.9", "--out", "run",
             "--property", "Pmax=? [ X state=2 ]", "--property", 'Rmin=? [ F "goal" ]']
    stopped = dist.summary(*words, "--max-iterations", "1", status=3)["result"]
    assert len(stopped["properties"]) == 1
    result = dist.summary(*words, "--max-iterations", "1000", "--resume")["result"]
    assert result["properties"][0] == stopped["properties"][0]
    assert_holds(result["properties"][1], 12)


def test_a_faulty_property_keeps_the_answers_before_it(dist):
    (dist.folder / "m.pm").write_text(
        "dtmc module m x : [0..2]; [] x=1 -> (x'=2); endmodule init x<2 endinit")
    dist("vi-solve", "--model", "m.pm", "--property", 'filter(max, P=? [F x=2], "init")',
         "--property", "P=? [F x=2]", status=2)
    (table,) = dist.folder.glob("runs/*/properties.csv")
    assert table.read_text().splitlines()[1].endswith(",1.0,1.0,1.0")
