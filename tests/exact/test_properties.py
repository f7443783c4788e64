"""Every operator on random PRISM models, against exact fractions.

DIST_SEEDS=100:2000 tries that range of models in place of the usual few.
"""

import csv
import json
import os
import random
import subprocess
from fractions import Fraction

import pytest
from models import draw_model, prism_text
from oracle import INF
from questions import draw_questions

SEEDS = range(*map(int, os.environ.get("DIST_SEEDS", "0:40").split(":")))
TOO_SMALL = Fraction(1, 10**280)  # for float64 to prove a relative tolerance


def number(cell):
    return INF if cell == "inf" else Fraction(float(cell))


def solve(dist, rng, tolerance, *words):
    command = [dist.binary, "vi-solve", "--model", "m.prism", "--json", "--tolerance", tolerance,
               "--ranks", rng.choice([1, 1, 2, 3, 5]), "--transport", "threads", *words]
    done = subprocess.run(list(map(str, command)), cwd=dist.folder, capture_output=True, text=True,
                          timeout=60)
    assert done.returncode in (0, 3), done.stderr
    return json.loads(done.stdout)


def is_within(written, exact, tolerance):
    return written == exact or abs(written - exact) <= Fraction(tolerance) * abs(written)


def check_answer(question, answer, tolerance):
    exact = question.exact
    if isinstance(exact, bool):
        assert answer["value"] is exact, answer
        return
    assert number(answer["lower"]) <= exact <= number(answer["upper"]), (answer, float(exact))
    if answer["value"] is None:
        assert 0 < exact < TOO_SMALL, answer
    else:
        assert is_within(number(answer["value"]), exact, tolerance), (answer, float(exact))


def check_solution(path, model, question, tolerance):
    with open(path) as file:
        rows = {int(row["s"]): row for row in csv.DictReader(file)}
    chain = [[next((c for c in choices if s in rows and c.action == rows[s]["action"]), choices[0])]
             for s, choices in enumerate(model.choices())]
    earned = question.evaluate(chain)
    for state, row in rows.items():
        if not row["value"]:
            assert 0 < question.values[state] < TOO_SMALL, (question.text, row)
            continue
        for truth in (question.values[state], earned[state]):
            assert is_within(number(row["value"]), truth, tolerance), (question.text, row)


@pytest.mark.parametrize("thresholds", ["usual", "lowered"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_model(dist, monkeypatch, seed, thresholds):
    if thresholds == "lowered":  # the paths of large models, such as sweeps over several ranks
        monkeypatch.setenv("DIST_TEST_THRESHOLDS", str([1, 2, 3, 1, 2, 4][seed % 6]))
    rng = random.Random(seed)
    model = draw_model(rng, most_states=30)
    questions = draw_questions(rng, model)
    tolerance = rng.choice([1e-6, 1e-6, 1e-2, 1e-9, 1e-15])
    (dist.folder / "m.prism").write_text(prism_text(rng, model))

    # Alone, a property lets exploring stop early.
    for asked in (questions, [rng.choice(questions)]):
        (dist.folder / "m.props").write_text("".join(f"{q.text};\n" for q in asked))
        summary = solve(dist, rng, tolerance, "--properties", "m.props")
        answers = summary["result"]["properties"]
        assert len(answers) == len(asked), summary["reason"]
        for question, answer in zip(asked, answers):
            check_answer(question, answer, tolerance)
        assert (summary["exit_status"] == 0) == all(one["value"] is not None for one in answers)

    for k, question in enumerate(rng.sample([q for q in questions if q.evaluate], 3)):
        summary = solve(dist, rng, tolerance, "--property", question.text, "--solution",
                        "--out", f"run-{k}")
        check_answer(question, summary["result"]["properties"][0], tolerance)
        check_solution(dist.folder / f"run-{k}/solution.csv", model, question, tolerance)
