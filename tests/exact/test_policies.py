"""Policies with stages, and given ones with memory and chances, against exact fractions."""

import csv
import random
from dataclasses import replace
from fractions import Fraction

import pytest
from controllers import chain_under, read_moves
from models import draw_model, prism_text
from oracle import ZERO, everything, long_run, not_until, reward_until, solve_chain, steps, until
from questions import Question
from test_properties import SEEDS, TOO_SMALL, check_answer, is_within, number, solve

FEW_SEEDS = SEEDS[:len(SEEDS) // 2]


def start(dist, monkeypatch, seed):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str([0, 1, 2][seed % 3]))
    rng = random.Random(seed)
    while (model := draw_model(rng, most_states=10)).kind == "dtmc" or model.style.count("extreme"):
        pass
    (dist.folder / "m.prism").write_text(prism_text(rng, model))
    return rng, model, model.choices()


def lifted(pairs, states):
    return frozenset(k for k, (state, _) in enumerate(pairs) if state in states)


@pytest.mark.parametrize("seed", FEW_SEEDS)
def test_a_policy_with_stages_earns_its_value(dist, monkeypatch, seed):
    rng, model, mdp = start(dist, monkeypatch, seed)
    k, up = rng.randint(2, 6), rng.random() < 0.5
    name, path, value = [
        ("P", f'"safe" U<={k} "goal"', lambda m, safe, goal: until(m, safe, goal, up, 0, k)),
        ("P", f'"safe" U[2,{k}] "goal"', lambda m, safe, goal: until(m, safe, goal, up, 2, k)),
        ("P", f'"safe" U>={k} "goal"', lambda m, safe, goal: until(m, safe, goal, up, k)),
        ("P", f'G<={k} "safe"',
         lambda m, safe, _: not_until(m, everything(m), everything(m) - safe, up, k)),
        ("R", f"C<={k}", lambda m, *_: steps(m, [ZERO] * len(m), k, up))][seed % 5]
    tolerance = rng.choice([1e-6, 1e-15])  # the second takes fractions
    best = Question(f"{name}{'max' if up else 'min'}=? [ {path} ]",
                    value(mdp, model.safe, model.goal)[model.initial])
    solve(dist, rng, tolerance, "--property", best.text, "--solution", "--out", "whole")
    moves = read_moves(dist.folder / "whole/solution.csv")
    starts = [pair for pair in moves if pair[1] == 0]
    pairs, chain = chain_under(mdp, moves, starts)
    earned = value(chain, lifted(pairs, model.safe), lifted(pairs, model.goal))
    for pair, exact in zip(starts, earned):
        written = moves[pair][0]["value"]
        assert is_within(number(written), exact, tolerance) if written else exact < TOO_SMALL

    solve(dist, rng, 1e-6, "--property", best.text, "--reached", "--out", "reached")
    for folder in ("whole", "reached"):
        summary = solve(dist, rng, 1e-6, "--property", f"{name}=? [ {path} ]", "--policy", folder)
        answer = summary["result"]["properties"][0]
        assert is_within(number(answer["value"]), best.exact, 3e-6)


@pytest.mark.parametrize("seed", FEW_SEEDS)
def test_any_question_of_a_given_controller(dist, monkeypatch, seed):
    rng, model, mdp = start(dist, monkeypatch, seed)
    solve(dist, rng, 1e-6, "--property", 'Pmax=? [ F "goal" ]', "--solution", "--out", "states")
    memories, draws = rng.choice([1, 3]), rng.choice([[1], [0.25, 0.75]])
    with open(dist.folder / "rule.csv", "w") as file:
        csv.writer(file).writerows([["s", "memory", "action", "next_memory", "probability"], *(
            [state, memory, rng.choice(mdp[state]).action, rng.randrange(memories), chance]
            for state, _ in read_moves(dist.folder / "states/solution.csv")
            for memory in range(memories) for chance in draws)])
    pairs, chain = chain_under(mdp, read_moves(dist.folder / "rule.csv"), [(model.initial, 0)])
    safe, goal = lifted(pairs, model.safe), lifted(pairs, model.goal)
    questions = [Question('P=? [ "safe" U "goal" ]', until(chain, safe, goal, True)[0]),
                 Question('Pmin=? [ "safe" U<=5 "goal" ]', until(chain, safe, goal, True, 0, 5)[0]),
                 Question('R=? [ F "goal" ]', reward_until(chain, goal, True)[0]),
                 Question("R=? [ S ]", long_run(chain)[0])]
    (dist.folder / "m.props").write_text("".join(f"{q.text};\n" for q in questions))
    summary = solve(dist, rng, 1e-6, "--properties", "m.props", "--policy", "rule.csv")
    answers = summary["result"]["properties"]
    for question, answer in zip(questions, answers, strict=True):
        check_answer(question, answer, 1e-6)

    halved = {k: replace(c, to={t: p / 2 for t, p in c.to.items()} | {-1: Fraction(1, 2)})
              for k, [c] in enumerate(chain)}
    result = solve(dist, rng, 1e-9, "--discount", 0.5, "--policy", "rule.csv")["result"]
    assert number(result["lower"]) <= solve_chain(halved, {-1: ZERO})[0] <= number(result["upper"])
