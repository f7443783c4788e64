"""Every operator on random chains in continuous time, against the oracles of continuous.py.

DIST_SEEDS=100:2000 tries that range of models in place of the usual few.
"""

import csv
import json
import os
import random
import subprocess
from fractions import Fraction

import pytest
from continuous import ERROR, draw_ctmc
from models import literal
from oracle import (INF, ONE, ZERO, Choice, indicator, reachable, reward_until, solve_chain,
                    total_reward, until)

SEEDS = range(*map(int, os.environ.get("DIST_SEEDS", "0:24").split(":")))
TOO_SMALL = Fraction(1, 10**270)  # for float64 to prove a relative tolerance

# The exponents of the rates, and those of the times.
MILD = [([-1, 0, 0], [-1, 0, 1]), ([0], [-6, -3]), ([-12, -6, 0, 0], [0, 1])]
STIFF = [([-6, -3, 0, 3], [0, 2, 4]), ([-12, -8, 0, 0], [3, 7]), ([-4, 5], [-9, 0, 2])]


def number(cell):
    return INF if cell == "inf" else Fraction(float(cell))


def solve(dist, seed, *words):
    command = [dist.binary, "vi-solve", "--json", "--ranks", [1, 2, 5][seed % 3],
               "--transport", "threads", *words]
    done = subprocess.run(list(map(str, command)), cwd=dist.folder, capture_output=True, text=True,
                          timeout=60)
    assert done.returncode in (0, 3), done.stderr
    return json.loads(done.stdout)


def check_answer(answer, exact, tolerance=1e-6):
    if isinstance(exact, bool) or exact == INF:
        assert answer["value"] == ("inf" if exact == INF else exact), answer
        return
    lower, upper = number(answer["lower"]), number(answer["upper"])
    assert lower <= exact * (1 + ERROR) and exact * (1 - ERROR) <= upper, (answer, float(exact))
    if answer["value"] is None:
        assert 0 < exact < TOO_SMALL, (answer, float(exact))
    else:
        value = number(answer["value"])
        assert lower <= value <= upper <= lower + 2 * Fraction(tolerance) * value, answer


def draw_time(rng, exponents):
    return rng.choice([1, 2, 3, Fraction(10, 3)]) * Fraction(10) ** rng.choice(exponents)


def bounded_questions(model, t):
    """The text of each property with T for the time, and its values in all states."""
    states, goal, safe, chain = model.states, model.goal, model.safe, model.embedded()
    return {
        'P=? [ F<=T "goal" ]': lambda: model.until(states, goal, ZERO, t),
        'P=? [ "safe" U<=T "goal" ]': lambda: model.until(safe, goal, ZERO, t),
        'P=? [ G<=T "safe" ]': lambda: model.until(states, states - safe, ZERO, t, True),
        'P=? [ F=T "goal" ]': lambda: model.after(t, indicator(chain, goal)),
        'P=? [ F>=T "goal" ]': lambda: model.until(states, goal, t, None),
        'P=? [ "safe" U>T "goal" ]': lambda: model.until(safe, goal, t, None),
        'P=? [ G>=T "safe" ]': lambda: model.until(states, states - safe, t, None, True),
        'P=? [ F[T,T*1.000001] "goal" ]':
            lambda: model.until(states, goal, t, t * Fraction("1.000001")),
        'P=? [ "safe" U[T/3,T] "goal" ]': lambda: model.until(safe, goal, t / 3, t),
        'P=? [ G[T,2*T] "safe" ]': lambda: model.until(states, states - safe, t, 2 * t, True),
        'P=? [ "safe" W<=T "goal" ]':
            lambda: model.until(states - goal, states - safe - goal, ZERO, t, True),
        "R=? [ C<=T ]": lambda: model.after(t, [ZERO] * len(chain), rewards=model.rewards),
        "R=? [ I=T ]": lambda: model.after(t, model.state_rewards),
    }


def unbounded_questions(model):
    states, goal, safe, chain = model.states, model.goal, model.safe, model.embedded()
    return {
        'P=? [ X "safe" ]': until(chain, states, safe, True, 1, 1),
        'P=? [ F "goal" ]': until(chain, states, goal, True),
        'P=? [ "safe" U "goal" ]': until(chain, safe, goal, True),
        'P=? [ G "safe" ]': model.until(states, states - safe, ZERO, None, True),
        'S=? [ "goal" ]': model.long_run(indicator(chain, goal)),
        "R=? [ S ]": model.long_run(model.rewards),
        'R=? [ F "goal" ]': reward_until(chain, goal, True),
        'T=? [ F "goal" ]': reward_until(model.embedded([ONE] * len(chain)), goal, True),
        "R=? [ C ]": total_reward(chain, True),
    }


@pytest.fixture(params=SEEDS)
def drawn(request, dist, monkeypatch):
    """A seed, its generator, the model of m.prism, and the exponents of times that suit it."""
    seed = request.param
    rng, level = random.Random(seed), [0, 1, 2, 0, 1, 3, 0, 0][seed % 8]
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str(level))
    rates, times = rng.choice(MILD if level >= 2 else MILD + 3 * STIFF)  # from 2 on, no squaring
    model, text = draw_ctmc(rng, rates)
    (dist.folder / "m.prism").write_text(text)
    return seed, rng, model, times


def test_every_operator(dist, drawn):
    seed, rng, model, times = drawn
    time = draw_time(rng, times)
    # Rounding grows with the root of the steps; docs/limits.md has the figures.
    steps = time * max(sum(row.values()) for row in model.rates)
    tolerance = rng.choice([1e-6, 1e-6, 1e-2, 1e-9 if steps < 1e6 else 1e-8])
    values = {text: compute() for text, compute in bounded_questions(model, time).items()}
    values |= unbounded_questions(model)
    exact = {text: by_state[model.initial] for text, by_state in values.items()}
    for text in rng.sample(list(values), 4):
        if TOO_SMALL < exact[text] < 0.9:
            limit = float(exact[text]) * rng.choice([0.9999, 1.0001])
            exact[text.replace("=?", f">{limit}")] = exact[text] > limit
    states = reachable(model.embedded(), model.initial)
    for text in rng.sample(list(values), 3):
        exact[f"filter(max, {text})"] = max(values[text][state] for state in states)

    # Alone, a property lets exploring stop early.
    for asked in (list(exact), [rng.choice(list(exact))]):
        lines = [f"const double T = {literal(time)}", *asked]
        (dist.folder / "m.props").write_text("".join(f"{line};\n" for line in lines))
        summary = solve(dist, seed, "m.prism", "m.props", "--tolerance", tolerance)
        answers = summary["result"]["properties"]
        assert [answer["text"] for answer in answers] == asked, summary["reason"]
        for answer in answers:
            check_answer(answer, exact[answer["text"]], tolerance)


def test_curves(dist, drawn):
    seed, rng, model, times = drawn
    step = draw_time(rng, times) / 4
    asked = rng.sample(list(bounded_questions(model, step)), 3)
    (dist.folder / "m.props").write_text("const double T;\n" + ";\n".join(asked))
    span = f"T={literal(step)}:{literal(step)}:{literal(4 * step)}"
    answers = solve(dist, seed, "m.prism", "m.props", "--constants", span)["result"]["properties"]
    points = [(text, k * step) for text in asked for k in range(1, 5)]
    assert [(one["text"], one["constants"]["T"]) for one in answers] == [
        (text, pytest.approx(float(time))) for text, time in points]
    for answer, (text, time) in zip(answers, points):
        check_answer(answer, bounded_questions(model, time)[text]()[model.initial])


def check_criterion(summary, values, state):
    """Its bounds are in proportion to the largest value, and speak of the model in float64."""
    assert summary["exit_status"] == 0, summary["reason"]
    result, exact, largest = summary["result"], values[state], max(values)
    assert result["lower"] - 1e-12 * exact <= exact <= result["upper"] + 1e-12 * exact, result
    assert result["upper"] - result["lower"] <= 2.01e-6 * largest + TOO_SMALL, result


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_ordinary_criteria(dist, seed):
    rng = random.Random(seed)
    while True:  # until there is one gain
        model, text = draw_ctmc(rng, [-1, 0, 1], [-1, 0, 1])
        gains = model.long_run(model.rewards)
        if len(set(gains)) == 1 and gains[0] > 0:
            break
    (dist.folder / "m.prism").write_text(text)
    chain = model.embedded()
    discounted = solve_chain({
        state: Choice("", {t: rate / total for t, rate in row.items()}, reward / total)
        for state, (row, reward) in enumerate(zip(model.rates, model.rewards))
        for total in [sum(row.values()) + Fraction(1, 4)]}, {})
    cases = [(["--discount-rate", 0.25], [discounted[state] for state in sorted(discounted)]),
             (["--criterion", "average"], gains),
             (["--criterion", "reach", "--goal", "goal"],
              until(chain, model.states, model.goal, True))]
    if INF not in (totals := reward_until(chain, model.goal, True)):
        cases.append((["--criterion", "total", "--terminal", "goal"], totals))
    for words, values in cases:
        check_criterion(solve(dist, seed, "m.prism", *words), values, model.initial)


@pytest.mark.parametrize("seed", SEEDS[:9])
def test_mean_time_to_a_goal_in_a_table_of_rates(dist, seed):
    rng = random.Random(seed)
    while True:  # until the goal is sure
        model, _ = draw_ctmc(rng, rng.choice([[0], [-3, 0, 3], [-6, 0]]))
        times = reward_until(model.embedded([ONE] * len(model.rates)), model.goal, True)
        if INF not in times and all(model.rates):
            break
    with open(dist.folder / "t.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [["state", "action", "next_state", "rate", "cost"],
             *([s, "go", t, float(rate), 1] for s, row in enumerate(model.rates)
               for t, rate in row.items())])
    start = ["t.csv", "--initial", model.initial]
    ends, goals = ([f"--{flag}={state}" for state in model.goal] for flag in ("terminal", "goal"))
    check_criterion(solve(dist, seed, *start, *ends, "--criterion", "total"), times, model.initial)
    summary = solve(dist, seed, *start, *goals, "--property", 'T=? [ F "goal" ]',
                    "--property", 'P=? [ F<=2.5 "goal" ]')
    mean, chance = summary["result"]["properties"]
    check_answer(mean, times[model.initial])
    check_answer(chance,
                 model.until(model.states, model.goal, ZERO, Fraction(5, 2))[model.initial])
