"""Long step bounds on models with planted copies and periods, against exact fractions."""

import csv
import random
from dataclasses import replace
from fractions import Fraction

import pytest
from models import Model, draw_model, prism_text
from oracle import ZERO, Choice, everything, not_until, steps, until
from questions import Question
from test_properties import SEEDS, check_answer, is_within, number, solve


def planted(rng: random.Random, base: Model, copies: int, period: int) -> Model:
    """State s + size * k is a copy of s. Each step splits its chances among some of the copies
    that come next in the period."""
    size, count = len(base.commands), copies * period

    def spread(choice: Choice, copy: int) -> Choice:
        to = {}
        for successor, p in choice.to.items():
            targets = rng.sample(range((copy + 1) % period, count, period), rng.randint(1, 2))
            weights = [rng.randint(1, 3) for _ in targets]
            to |= {successor + size * k: p * w / sum(weights) for k, w in zip(targets, weights)}
        return replace(choice, to=to)

    def copied(states):
        return frozenset(s + size * k for s in states for k in range(count))

    commands = [[spread(c, k) for c in choices] for k in range(count) for choices in base.commands]
    return replace(base, commands=commands, state_rewards=base.state_rewards * count,
                   signed_rewards=base.signed_rewards * count, goal=copied(base.goal),
                   safe=copied(base.safe))


@pytest.mark.parametrize("reduce", ["true", "false"])
@pytest.mark.parametrize("seed", SEEDS)
def test_planted_copies(dist, monkeypatch, seed, reduce):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "1")
    rng = random.Random(seed)
    base = draw_model(rng, most_states=20)
    model = planted(rng, base, rng.randint(2, 6), rng.choice([1, 2, 3]))
    (dist.folder / "m.prism").write_text(prism_text(rng, model))
    mdp, size, up = base.choices(), len(base.commands), rng.random() < 0.5
    states, zeros = everything(mdp), [ZERO] * size
    sense = "" if base.kind == "dtmc" else "max" if up else "min"

    def ask(k):
        for name, path, values in [
                ("P", f'"safe" U<={k} "goal"', until(mdp, base.safe, base.goal, up, 0, k)),
                ("P", f'F[{k},{k + 2}] "goal"', until(mdp, states, base.goal, up, k, k + 2)),
                ("P", f'G<={k} "safe"', not_until(mdp, states, states - base.safe, up, k)),
                ('R{"r"}', f"C<={k}", steps(mdp, zeros, k, up))]:
            yield Question(f"{name}{sense}=? [ {path} ]", values[base.initial], values)

    # Several bounds share a curve, and the gaps between them may keep the period.
    first, gap = rng.randint(1, 20), rng.choice([1, 2, 3, 6])
    questions = [q for k in range(rng.randint(1, 3)) for q in ask(first + gap * k)]
    (dist.folder / "m.props").write_text("".join(f"{q.text};\n" for q in questions))
    summary = solve(dist, rng, 1e-6, "--properties", "m.props", "--reduce", reduce)
    for question, answer in zip(questions, summary["result"]["properties"], strict=True):
        check_answer(question, answer, 1e-6)

    question = rng.choice(questions)
    solve(dist, rng, 1e-6, "--property", question.text, "--reduce", reduce, "--solution",
          "--out", "run")
    with open(dist.folder / "run/solution.csv") as file:
        for row in (row for row in csv.DictReader(file) if row.get("stage", "0") == "0"):
            exact = question.values[int(row["s"]) % size]
            assert (is_within(number(row["value"]), exact, 1e-6) if row["value"]
                    else 0 < exact < Fraction(1, 10**280)), (question.text, row)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("bound", [599, 600, 700, 950, 1200, 2000])
def test_a_travelling_front_keeps_the_digits_of_its_tail(dist, monkeypatch, bound, seed):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "1")
    (dist.folder / "m.prism").write_text(
        "dtmc module m x : [0..600]; [] x<600 -> 0.5:(x'=x+1) + 0.5:true; endmodule")
    ways, total = 1, 0
    for successes in range(bound + 1):
        total += ways * (successes >= 600)
        ways = ways * (bound - successes) // (successes + 1)
    question = Question(f"P=? [ F<={bound} x=600 ]", Fraction(total, 2**bound))
    summary = solve(dist, random.Random(bound + seed), 1e-6, "--property", question.text)
    check_answer(question, summary["result"]["properties"][0], 1e-6)
