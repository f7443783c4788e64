"""Reduced models give the answers of the whole ones."""

import random

import pytest
from planted import draw_program
from questions import draw_questions
from test_properties import SEEDS, check_answer, solve

COPIES = """mdp
global tally : [0..9];
module m0 p0 : [0..2]; d0 : [0..7];
  [] p0=0 -> 0.5:(p0'=1)&(d0'=5) + 0.5:(p0'=1)&(d0'=2)&(tally'=min(tally+1,9));
  [] p0=1 -> d0/10:(p0'=2) + 1-d0/10:(p0'=0);
endmodule
""" + "".join(f"module m{k} = m0 [p0=p{k}, d0=d{k}] endmodule\n" for k in range(1, 5))
ALL_DONE = " & ".join(f"p{k}=2" for k in range(5))
ENDLESS = """dtmc
module m x : [0..2000000000] init 1; lost : bool;
  [] x>0 -> 0.25:(x'=x+1) + 0.5:(x'=x-1) + 0.25:(x'=0)&(lost'=true);
  [] x=0 -> true;
endmodule
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_planted_symmetries_and_dead_variables(dist, monkeypatch, seed):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "1")
    rng = random.Random(seed)
    text, model = draw_program(rng, most_states=48)
    questions = draw_questions(rng, model)
    (dist.folder / "m.prism").write_text(text)
    for asked in (questions, *([one] for one in rng.sample(questions, 3))):
        (dist.folder / "m.props").write_text("".join(f"{q.text};\n" for q in asked))
        reduce = "false" if asked is questions and seed % 4 == 0 else "true"
        summary = solve(dist, rng, 1e-6, "--properties", "m.props", "--reduce", reduce)
        for question, answer in zip(asked, summary["result"]["properties"], strict=True):
            check_answer(question, answer, 1e-6)


@pytest.mark.parametrize("ranks", [1, 3])
def test_copies_are_counted_and_dead_variables_forgotten(dist, ranks):
    (dist.folder / "m.prism").write_text(COPIES)
    words = "vi-solve", "m.prism", "--property", f"Tmin=? [ F {ALL_DONE} ]", "--ranks", ranks
    reduced = dist.summary(*words, "--transport", "threads")["result"]
    whole = dist.summary(*words, "--transport", "threads", "--reduce", "false")["result"]
    # Each copy is in one of four states that matter, and five copies fill those in 56 ways.
    assert reduced["states"] == 56 and whole["states"] > 100_000
    for result in reduced, whole:
        assert result["properties"][0]["value"] == pytest.approx(5 * 2 / 0.35, rel=1e-6)


def test_a_property_that_counts_states_sees_them_all(dist):
    (dist.folder / "m.prism").write_text(COPIES)
    result = dist.summary("vi-solve", "m.prism", "--property", "filter(count, true)")["result"]
    assert result["properties"][0]["value"] == result["states"] > 100_000


def test_a_deadlock_is_named_by_its_live_variables(dist):
    (dist.folder / "m.prism").write_text(COPIES)
    done = dist("vi-solve", "m.prism", "--property", "Tmin=? [ F false ]")
    assert "(p0=2, p1=2, p2=2, p3=2, p4=2)" in done.stderr and "--reduce false" in done.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_likeliest_part_of_an_endless_model_settles_a_probability(dist, ranks):
    (dist.folder / "m.prism").write_text(ENDLESS)
    result = dist.summary("vi-solve", "m.prism", "--property", "P=? [ F x=0 & !lost ]",
                          "--ranks", ranks, "--transport", "threads")["result"]
    answer = result["properties"][0]
    assert answer["lower"] <= 2 - 2**0.5 <= answer["upper"] <= answer["lower"] * (1 + 2e-6)
    assert result["states"] < 1000


def test_one_sure_policy_settles_a_maximum(dist):
    bits = range(40)
    (dist.folder / "m.prism").write_text("mdp\n" + "".join(
        f"module m{k} b{k} : bool; [] !b{k} -> 1/{k + 2}:(b{k}'=true) + 1-1/{k + 2}:true;\n"
        "endmodule\n" for k in bits))
    target = " & ".join(f"b{k}" for k in bits)
    result = dist.summary("vi-solve", "m.prism", "--property", f"Pmax=? [ F {target} ]")["result"]
    assert (result["properties"][0]["lower"], result["states"]) == (1, 41)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_every_initial_state_is_kept_where_many_merge(dist, ranks):
    (dist.folder / "m.prism").write_text(
        "dtmc module m0 x0 : [0..3]; [] x0>0 & x0<3 -> (x0'=x0-1); [] x0=0 | x0=3 -> true; \n"
        "endmodule " + "".join(f"module m{k} = m0 [x0=x{k}] endmodule\n" for k in range(1, 8))
        + "init true endinit")
    total = "+".join(f"x{k}" for k in range(8))
    result = dist.summary("vi-solve", "m.prism", "--property", f'filter(max, {total}, "init")',
                          "--ranks", ranks, "--transport", "threads")["result"]
    assert (result["properties"][0]["value"], result["states"]) == (24, 165)


def test_a_fault_in_one_target_leaves_the_others_their_answers(dist):
    (dist.folder / "m.prism").write_text(
        "dtmc module m n : [0..2]; [] n=0 -> 0.5:(n'=1) + 0.5:(n'=2); [] n>0 -> true; endmodule")
    result = dist.summary("vi-solve", "m.prism", "--property", "P=? [ F mod(3,n)=7 ]",
                          "--property", "P=? [ F n=1 ]", status=2)["result"]
    assert "mod divides by 0" in result["properties"][0]["skipped"]
    assert result["properties"][1]["value"] == 0.5
