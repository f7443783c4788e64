"""What a user sees of deadlocks, paths and printed states. tests/exact has the random models."""

from pathlib import Path

import pytest

FORKS = (Path(__file__).parents[2] / "experiments/models/forks.prism").read_text()
GRID = """mdp const int N = 150;
module m  step : [0..N]; y : [0..N];
  [go] step<N -> 0.5 : (step'=step+1) + 0.5 : true;
  [go] y<N & (mod(step, 20) != 10 | y != 70) -> (y'=y+1);
  [back] step>0 & y>0 -> (step'=step-1) & (y'=y-1);
endmodule
"""


def ask(dist, model, *properties, name="m.prism", out="run", words=(), **options):
    (dist.folder / name).write_text(model)
    flags = [word for text in properties for word in ("--property", text)]
    return dist("vi-solve", "--model", name, "--out", out, *flags, *words, **options)


def lines_of(dist, name):
    return (dist.folder / name).read_text().splitlines()


@pytest.mark.parametrize("kind", ["mdp", "dtmc", "ctmc"])
def test_a_deadlock_is_named_reached_and_listed(dist, kind):
    done = ask(dist, FORKS.replace("mdp", kind), 'A [ G !"deadlock" ]',
               'filter(print, "deadlock")')
    assert "no command can fire in 1 state, (p=1, q=1); it stays put" in done.stderr
    assert lines_of(dist, "run/trace.csv") == ["step,action,p,q", "0,,0,0", "1,take,1,0",
                                               "2,grab,1,1"]
    assert lines_of(dist, "run/printed.csv") == ["state,p,q,value", "4,1,1,true"]
    for part in ("a shortest path has 2 steps (trace.csv)", "2  grab  (p=1, q=1)",
                 "false in the initial state\n    true in 1 state (printed.csv):",
                 "4 (p=1, q=1)  true", "properties.csv, trace.csv, printed.csv"):
        assert part in done.stdout


def test_a_large_model_has_one_path_at_any_rank_count(dist):
    paths = []
    for ranks, transport in (1, "threads"), (2, "mpi"), (5, "threads"):
        done = ask(dist, GRID, "E [ F step=N & y=N-1 ]", "filter(printall, step-y, y=7)",
                   out=f"run-{ranks}", words=["--ranks", ranks, "--transport", transport])
        paths.append((lines_of(dist, f"run-{ranks}/trace.csv"),
                      lines_of(dist, f"run-{ranks}/printed.csv")))
        assert "299 steps" in done.stdout and done.stdout.count("      ...\n") == 2
        assert "(step=150, y=149)" in done.stdout and len(done.stdout.splitlines()) < 45
    trace, printed = paths[0]
    assert trace[0] == "step,action,step_,y" and len(trace) == 301 and len(printed) == 152
    assert paths[1] == paths[2] == paths[0]


def test_the_warning_names_the_same_deadlock_at_any_rank_count(dist):
    model = GRID.replace("[back] step>0", "[back] step<N & step>0").replace(
        "y<N &", "y<N & step<N &")
    for ranks in (1, 3):
        done = ask(dist, model, "filter(count, true)", out=f"run-{ranks}",
                   words=["--ranks", ranks, "--transport", "threads"])
        assert "in 151 states, such as (step=150, y=0); each" in done.stderr


def test_the_second_choice_of_a_name_and_a_path_of_no_steps(dist):
    ask(dist, GRID, "E [ F y=1 ]", "A [ G y>0 ]", "E [ F y>N ]", "A [ G y>=0 ]")
    assert lines_of(dist, "run/trace.csv")[1:] == ["0,,0,0", "1,go#2,0,1"]
    assert lines_of(dist, "run/trace-2.csv")[1:] == ["0,,0,0"]
    assert not (dist.folder / "run/trace-3.csv").exists()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_table(dist, ranks):
    table = 's,a,next,p\nin,wait,in,1\nin,"go, now",hall,1\nhall,on,out,0.5\nhall,on,in,0.5\n' \
            "out,rest,out,1\n"
    ask(dist, table, 'E [ F "out" ]', 'filter(print, Pmin=? [ X "out" ])', name="m.csv",
        words=["--initial", "in", "--ranks", ranks])
    assert lines_of(dist, "run/trace.csv") == ["step,action,state", "0,,in", '1,"go, now",hall',
                                               "2,on,out"]
    assert [line.split(",")[0] for line in lines_of(dist, "run/printed.csv")] == ["state", "hall",
                                                                                  "out"]


def test_initial_states_with_different_values_are_printed(dist):
    done = ask(dist, FORKS + "init q=0 endinit", 'filter(print, p+q, "init")')
    assert "from 0 to 2 in the initial states" in done.stdout
    assert [line[-5:] for line in lines_of(dist, "run/printed.csv")[1:]] == ["1,0,1", "2,0,2"]


def test_a_print_filter_keeps_its_operands_value_and_policy(dist):
    question = "Pmax=? [ F p=2 ]"
    for out, text in ("plain", question), ("printed", f"filter(print, {question}, p=1)"):
        ask(dist, FORKS, text, out=out, words=["--solution"])
    assert lines_of(dist, "printed/solution.csv") == lines_of(dist, "plain/solution.csv")


def test_a_resumed_run_shows_its_paths_again(dist):
    walk = """mdp module m x : [0..40] init 20;
              [] x>0 & x<40 -> .5 : (x'=x+1) + .5 : (x'=x-1);
              [] x>0 & x<40 -> .6 : (x'=x+1) + .4 : (x'=x-1); endmodule"""
    asked = [walk, "E [ F x=18 ]", "filter(print, x=3)", "Pmax=? [ F x=40 ]", "E [ F x=21 ]"]
    ask(dist, *asked, status=3, words=["--max-iterations", 1])
    done = ask(dist, *asked, words=["--max-iterations", 1000, "--resume"])
    assert "properties.csv, trace.csv, printed.csv, trace-2.csv" in done.stdout
    assert lines_of(dist, "run/trace.csv")[-1] == "2,m.1,18"


@pytest.mark.parametrize("text, message", [
    ("E [ F<=3 p=1 ]", "without a bound"),
    ("A [ G F X p=1 ]", "LTL"), ("E [ F p ]", "must be a Boolean"), ("E [ F p=1", "expected")])
def test_what_a_and_e_refuse(dist, text, message):
    assert message in ask(dist, FORKS, text, status=2).stderr
