"""The long run of random mdps, as properties and as the criterion, against exact fractions.

DIST_SEEDS=100:2000 tries that range of models in place of the usual few.
"""

import csv
import random
from dataclasses import replace
from fractions import Fraction

import pytest
from models import draw_model, literal, prism_text
from multichain import best_gains
from oracle import long_run, until
from questions import Question
from test_properties import SEEDS, check_answer, check_solution, number, solve


def draw_mdp(dist, monkeypatch, seed):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str([0, 1, 0, 2, 0, 3, 0, 4][seed % 8]))
    rng = random.Random(seed)
    model = replace(draw_model(rng, most_states=20), kind="mdp")
    if rng.random() < 0.7:  # few ways back leave many end components
        cut = rng.choice([2, 3, 5])
        for state, choices in enumerate(model.commands):
            choices[:] = [c for c in choices if min(c.to) >= state - state % cut]
        model.initial = 0
    (dist.folder / "m.prism").write_text(prism_text(rng, model))
    return rng, model


def paying(mdp, rewards):
    return [[replace(c, reward=rewards[s]) for c in choices] for s, choices in enumerate(mdp)]


@pytest.mark.parametrize("seed", SEEDS)
def test_properties(dist, monkeypatch, seed):
    rng, model = draw_mdp(dist, monkeypatch, seed)
    mdp, tolerance = model.choices(), rng.choice([1e-6, 1e-6, 1e-2, 1e-9, 1e-15])
    in_safe = [Fraction(s in model.safe) for s in range(len(mdp))]
    in_goal = [Fraction(s in model.goal) for s in range(len(mdp))]
    questions = []
    for up, sense, relation in (True, "max", "<="), (False, "min", ">="):
        for name, path, pay in [("S", '"goal"', lambda m: paying(m, in_goal)),
                                ("LRA", '"safe"', lambda m: paying(m, in_safe)),
                                ('R{"r"}', "S", lambda m: m)]:
            values = best_gains(pay(mdp), up)
            exact = values[model.initial]
            questions.append(Question(f"{name}{sense}=? [ {path} ]", exact, values,
                                      lambda chain, pay=pay: long_run(pay(chain))))
            limit = rng.choice([0, 1, exact if exact.denominator < 10**100 else 0])
            questions.append(Question(f"{name}{relation}{literal(limit)} [ {path} ]",
                                      exact <= limit if up else exact >= limit))
    often = frozenset(s for s, share in enumerate(questions[0].values) if share >= Fraction(1, 7))
    nested = until(mdp, frozenset(range(len(mdp))), often, False)[model.initial]
    questions.append(Question('Pmin=? [ F !S<1/7 [ "goal" ] ]', nested))

    (dist.folder / "m.props").write_text("".join(f"{q.text};\n" for q in questions))
    answers = solve(dist, rng, tolerance, "--properties", "m.props")["result"]["properties"]
    for question, answer in zip(questions, answers, strict=True):
        check_answer(question, answer, tolerance)
        if question.values and question.exact in (0, 1) and question.text[0] != "R":
            assert answer["lower"] == answer["upper"], answer
    for k, question in enumerate(rng.sample([q for q in questions if q.evaluate], 2)):
        solve(dist, rng, tolerance, "--property", question.text, "--solution", "--out", f"run-{k}")
        check_solution(dist.folder / f"run-{k}/solution.csv", model, question, tolerance)


@pytest.mark.parametrize("seed", SEEDS)
def test_criterion(dist, monkeypatch, seed):
    rng, model = draw_mdp(dist, monkeypatch, seed)
    up, mdp = rng.random() < 0.5, paying(model.choices(), model.signed_rewards)
    summary = solve(dist, rng, 1e-6, "--criterion", "average", "--rewards", "signed",
                    "--objective", "max" if up else "min", "--max-iterations", 20_000,
                    "--out", "run")
    # A bias of 1e9 times the gain leaves float64 no digits.
    assert summary["exit_status"] == 0 or model.style.split("/")[2] in ("tiny", "extreme")
    with open(dist.folder / "run/solution.csv") as file:
        rows = {int(row["s"]): row for row in csv.DictReader(file)}
    chain = [[next((c for c in choices if s in rows and c.action == rows[s]["action"]), choices[0])]
             for s, choices in enumerate(mdp)]
    result = summary["result"]
    bound = Fraction(result["error_bound"]) + Fraction(1, 10**15)  # for rounding as read
    assert result["gain"] == result["value"] == float(rows[model.initial]["gain"])
    for truth in best_gains(mdp, up), long_run(chain):
        assert all(abs(number(row["gain"]) - truth[s]) <= bound for s, row in rows.items())
