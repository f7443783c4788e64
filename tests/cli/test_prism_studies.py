"""A study in the PRISM language: files without flags, ranges of constants, skipped properties."""

import math
import signal
from fractions import Fraction

import pytest
from support.watch import Background, read_json, read_lines
from test_prism import CHOICE, RUIN, ask, assert_holds, on, rows_of
from test_unfinished import BOX

# N stages of rate r each, so the time to the end has Erlang's distribution.
STAGES = """// A comment comes first.
ctmc
const int N; const double r; const int unused; const int level;
formula last = N;
module stages x : [0..last]; [] x<last -> r : (x'=x+1); [] x=last -> true; endmodule
label "high" = x>=level;
"""
TIMES = """const double T; const double twice = 2*T;
"done": P=? [ F<=twice x=N ] "mean": T=? [ F x=N ]
"""


def erlang(stages, mean):
    return math.exp(-mean) * sum(mean**k / math.factorial(k) for k in range(stages, 80))


@pytest.fixture
def stages(dist):
    (dist.folder / "m.sm").write_text(STAGES)
    (dist.folder / "m.csl").write_text(TIMES)
    return lambda constants, *words, **options: dist(
        "vi-solve", "m.sm", "m.csl", "--constants", constants, *words, **options)


def entries_in(folder):
    return read_json(folder / "summary.json")["result"]["properties"]


@pytest.mark.parametrize("name", ["m.sm", "m.dtmc", "m.txt", "m", "m.csv"])
def test_a_model_is_known_by_its_text(dist, name):
    (dist.folder / name).write_text("\ufeff" + "// a long licence\r\n" * 300 + RUIN)
    (dist.folder / "asked").write_text('P=? [ F "won" ]')
    for words in ([name, "asked"], ["--model", name, "--properties", "asked"]):
        assert_holds(dist.summary("vi-solve", *words)["result"]["properties"][0], Fraction(1, 15))
    assert "goal     P=?" in dist("vi-solve", name, "asked", "--dry-run").stdout


def test_a_table_needs_no_flag(dist):
    (dist.folder / "t.csv").write_text(
        "state,action,next_state,probability,cost\nendmodule,true,endmodule,1,1\n")
    result = dist.summary("vi-solve", "t.csv", "--discount", 0.5, "--initial", "endmodule")
    assert (result["name"], result["result"]["value"]) == ("t", pytest.approx(2))
    (dist.folder / "d.csv").write_text("sep=;\nx;label\n" + "1;0\n2;1\n3;0\n4;1\n" * 5)
    assert dist.summary("ps-train", "d.csv")["result"]["objective"] == pytest.approx(
        dist.summary("ps-train", "--train", "d.csv")["result"]["objective"], rel=1e-4)


@pytest.mark.parametrize("text", ['\ufeff# mine\n\n[model] # here\ngenerator = "maze"\n',
                                  'model.generator = "maze"\n', "# nothing\n"])
def test_an_experiment_may_have_any_name(dist, text):
    (dist.folder / "study.txt").write_text(text)
    dist("vi-solve", "study.txt", "--generator", "maze", "--states", 100, "--discount", 0.5)


@pytest.mark.parametrize("words, message", [
    (["m.csl", "m.sm"], "name the model first"),
    (["m.csl", "--model", "m.sm"], "--model is given too"),
    (["gone.sm", "m.csl"], "gone.sm: No such file"),
    (["m.sm", "m.csl", "m.csl"], "one argument too many"),
])
def test_files_in_the_wrong_place(dist, stages, words, message):
    assert message in dist("vi-solve", *words, status=2).stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_range_that_only_properties_use_is_one_run(dist, stages, ranks):
    shown = stages("N=3,r=2,T=0:0.1:3", "--out", "run", *on(ranks)).stdout
    *curve, mean = entries_in(dist.folder / "run")
    assert [entry["constants"] for entry in curve] == [{"T": k / 10} for k in range(31)]
    for entry in curve:
        assert entry["value"] == pytest.approx(erlang(3, 4 * entry["constants"]["T"]), rel=2e-6)
    assert "constants" not in mean and mean["value"] == pytest.approx(1.5)
    rows = rows_of(dist.folder / "run/properties.csv")
    assert [row["T"] for row in rows[:4] + rows[-2:]] == ["0", "0.1", "0.2", "0.3", "3", ""]
    assert "T=3 " in shown and "11 of 31 points" in shown
    dist("report", "run")
    assert "done against T" in (dist.folder / "run/report.html").read_text()
    assert "at 31 points from T=0 to T=3" in stages("N=3,r=2,T=0:0.1:3", "--dry-run").stdout


def test_a_curve_takes_one_pass(dist):
    ring = "dtmc const k; module m x : [0..9]; [] true -> (x'=(x+1) % 10); endmodule"
    result = ask(dist, ring + " rewards x=0 : 1; endrewards", ["R=? [ C<=k ]"],
                 "--constants", "k=1:1000", "--out", "run")
    assert [one["value"] for one in result["properties"]] == [k // 10 + 1 for k in range(1000)]
    assert result["iterations"] == 1000
    events = [line["event"] for line in read_lines(dist.folder / "run/metrics.jsonl")]
    assert events.count("property") == 1


def test_ranges_multiply_and_reach_through_labels(dist, stages):
    stages("N=2,r=1,T=1:2,level=1:2", "--property", 'P=? [ F<=T "high" ]', "--out", "run")
    found = {(one["constants"]["level"], one["constants"]["T"]): one["value"]
             for one in entries_in(dist.folder / "run")}
    assert found == pytest.approx({(n, t): erlang(n, t) for n in (1, 2) for t in (1, 2)}, rel=2e-6)


def test_a_range_of_the_model_is_a_sweep_that_shows_its_answers(dist, stages):
    shown = stages("N=1:2,4,r=0.1:0.1:0.3,T=1:2", "--out", "run").stdout
    rows = rows_of(dist.folder / "run/sweep.csv")
    assert {(row["model.constants.N"], row["model.constants.r"]) for row in rows} == {
        (n, r) for n in "124" for r in ("0.1", "0.2", "0.3")}
    for row in rows:
        assert float(row["done T=2"]) == pytest.approx(
            erlang(int(row["model.constants.N"]), 4 * float(row["model.constants.r"])), rel=2e-6)
    table = [line.split() for line in shown.splitlines()]
    assert ["4", "0.2", "20"] in [cells[:2] + cells[-1:] for cells in table]
    assert "9 ok" in dist("vi-solve", "run", "--resume").stdout
    dist("report", "run")
    page = (dist.folder / "run/report.html").read_text()
    assert "done against T" in page and "mean against N" in page


def test_a_range_in_an_experiment_file_reaches_the_batch_script(dist, stages):
    (dist.folder / "e.toml").write_text('[model]\npath = "m.sm"\nproperties = "m.csl"\n'
                                        'constants = { N = "1:3", r = 1, T = "0:0.5:1" }\n')
    assert dist("vi-solve", "e.toml", "--dry-run").stdout.startswith("3 points")
    script = dist("slurm", "e.toml", "--dry-run").stdout
    assert "0-2" in script and "0:0.5:1" in script


@pytest.mark.parametrize("constants, message", [
    ("N=1,T=0:1e-300:1", "over 100,000 values"),
    ("N=1:1e15,T=1", "over 100,000 values"),
    ("N=1:20000,T=1", "the limit is 10,000"),
    ("N=1,T=1:1000,level=1:1000", "over 100,000 answers"),
    ("N=1,T=2:1", "the range is empty"),
    ("N=1,T=0:0:1", "the step is not above 0"),
    ("N=1,T=0:", "no range of numbers"),
    ("N=1,T=0:1:2:3", "no range of numbers"),
    ("N=1,T=0:1/0", "no range of numbers"),
    ("N=1,T=1,level=0:0.5:1", "level must be an integer"),
    ("N=1,t=0:1", "no constant t"),
])
def test_a_bad_range_is_refused(dist, stages, constants, message):
    asked = "--property", 'P=? [ F<=T "high" ]'
    assert message in stages("r=1," + constants, *asked, status=2).stderr
    assert not (dist.folder / "runs").exists()


@pytest.mark.parametrize("ranks", [on(1), on(3), ["--ranks", 2]])
def test_a_refused_property_costs_no_other_its_answer(dist, ranks):
    (dist.folder / "m.pm").write_text(RUIN)
    (dist.folder / "m.pctl").write_text(
        'P=? [ G F X x=0 ] P=? [ F "won" ]\nfilter(state, x, x>0)\nP=? [ F ] R=? [ C ]\n')
    words = "vi-solve", "m.pm", "m.pctl", "--out", "run", *ranks
    done = dist(*words, status=2)
    assert "skipped property 1 and 2 more" in done.stderr and "m.pctl:1:7: LTL" in done.stderr
    assert "0.066666" in done.stdout and "skipped: " in done.stdout
    entries = entries_in(dist.folder / "run")
    assert [one["value"] is None for one in entries] == [True, False, True, True, False]
    assert ["skipped" in one for one in entries] == [True, False, True, True, False]
    assert "4 satisfy it" in entries[2]["skipped"]
    assert_holds(entries[4], Fraction(11, 5))
    assert len(rows_of(dist.folder / "run/properties.csv")) == 5
    assert "already holds a run" in dist(*words, status=2).stderr
    again = dist.summary(*words, "--resume", status=2)["result"]
    assert (again["properties"], again["iterations"]) == (entries, 0)
    assert "LTL" in dist("vi-solve", "m.pm", "m.pctl", "--dry-run", status=2).stderr


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("kind", ["dtmc", "ctmc"])
def test_a_negative_reward_skips_only_those_that_add_it_up(dist, kind, ranks):
    asked = ['R{"debt"}=? [ C<=3 ]', 'R{"bets"}=? [ C ]', 'R{"debt"}=? [ I=0 ]']
    debt, bets, now = ask(dist, RUIN.replace("dtmc", kind), asked, *on(ranks),
                          status=2)["properties"]
    assert "negative (-1), in state (x=0)" in debt["skipped"]
    assert_holds(bets, Fraction(11, 5))
    assert_holds(now, 0)


def test_a_table_skips_what_it_cannot_answer(dist):
    (dist.folder / "t.csv").write_text("state,action,next_state,probability,cost\na,x,a,1,-1\n")
    (dist.folder / "p").write_text('P=? [ F "b" ]; R=? [ C<=2 ]; R=? [ I=2 ]')
    label, steps, instant = dist.summary("vi-solve", "t.csv", "p", status=2)["result"]["properties"]
    assert 'no state or label "b"' in label["skipped"] and "negative" in steps["skipped"]
    assert_holds(instant, -1)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_property_at_the_cap_costs_no_other_its_answer(dist, ranks):
    asked = CHOICE.replace("double p", "double p = 0.9"), [
        'Rmin=? [ F "goal" ]', "Pmax=? [ X state=2 ]"], "--out", "run", *on(ranks)
    capped, answered = ask(dist, *asked, "--max-iterations", 1, status=3)["properties"]
    assert capped["value"] is None and "at the cap" in capped["skipped"]
    assert_holds(answered, Fraction(1, 10))
    first, second = ask(dist, *asked, "--max-iterations", 1000, "--resume")["properties"]
    assert_holds(first, 12)
    assert "skipped" not in first and second == answered


def test_the_work_at_the_cap_outlasts_later_properties(dist, monkeypatch):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "3")
    asked = BOX, ["P=? [ G F X x=0 ]", 'P=? [ F "won" ]', "P=? [ X x=13 ]"], "--out", "run"
    for attempt in range(40):
        entries = ask(dist, *asked, "--max-iterations", 100 + attempt,
                      *["--resume"] * (attempt > 0), status=2)["properties"]
        if "skipped" not in entries[1]:
            break
    assert attempt > 0
    assert_holds(entries[1], 1 / 6)


def test_a_stopped_curve_is_resumed(dist):
    (dist.folder / "m.pm").write_text("dtmc const k; module m x : [0..99]; "
                                      "[] true -> (x'=(x+1) % 100); endmodule "
                                      "rewards x=0 : 1; endrewards")
    words = ["vi-solve", "m.pm", "--property", "R=? [ C<=k ]", "--constants", "k=1e6:1e6:4e6"]
    with Background(dist, *words) as run:
        run.process.send_signal(signal.SIGTERM)
        assert run.end()[0] == 75
    for entry in dist.summary(*words, "--out", "run", "--resume")["result"]["properties"]:
        assert_holds(entry, entry["constants"]["k"] // 100)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("kind, ties", [
    ("dtmc", [("P", "0.3 [ F x=1 ]"), ("P", "0.3 [ F<=2 x=1 ]"), ("P", "0.3 [ X x=1 ]"),
              ("R", "0.1 [ F x>0 ]"), ("R", "0.2 [ C<=2 ]"), ("R", "0.1 [ I=1 ]"),
              ("S", "0.3 [ x=1 ]"), ("R", "0.1 [ S ]")]),
    ("ctmc", [("P", "0.3 [ F x=1 ]"), ("R", "0.1 [ F x>0 ]"), ("S", "0.3 [ x=1 ]"),
              ("R", "0.1 [ S ]")]),
])
def test_every_kind_of_tie_is_decided(dist, kind, ties, ranks):
    coin = (f"{kind} module m x : [0..2]; [] x=0 -> 0.3 : (x'=1) + 0.7 : (x'=2); endmodule "
            "rewards true : 0.1; endrewards")
    asked = {letter + relation + rest: "=" in relation
             for letter, rest in ties for relation in (">=", "<=", ">", "<")}
    found = ask(dist, coin, asked, *on(ranks))["properties"]
    assert {one["text"]: one["value"] for one in found} == asked
