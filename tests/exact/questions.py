"""Random properties of a model, with their exact answers."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from models import Model, literal
from oracle import (INF, ZERO, Mdp, States, Value, everything, long_run, not_until, reachable,
                    reward_until, steps, total_reward, until, without_rewards)


@dataclass
class Question:
    text: str
    exact: Value | bool
    values: list[Value] | None = None  # in every state
    evaluate: Callable[[Mdp], list[Value]] | None = None  # where a memoryless policy is optimal


RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def draw_questions(rng: random.Random, model: Model) -> list[Question]:
    mdp, goal, safe = model.choices(), model.goal, model.safe
    states, is_chain = everything(mdp), model.kind == "dtmc"
    zeros: list[Value] = [ZERO] * len(mdp)
    questions: list[Question] = []

    def with_rewards(m: Mdp, paying: States) -> Mdp:
        return [[replace(c, reward=Fraction(s in paying)) for c in cs] for s, cs in enumerate(m)]

    def ask(name: str, path: str, up: bool, solve: Callable[[Mdp], list[Value]],
            is_memoryless: bool = False) -> None:
        values = solve(mdp)
        exact = values[model.initial]
        sense = "" if is_chain else "max" if up else "min"
        questions.append(Question(f"{name}{sense}=? [ {path} ]", exact, values,
                                  solve if is_memoryless else None))
        if rng.random() < 0.4:  # an upper limit is a question about the maximum
            relation = rng.choice(list(RELATIONS) if is_chain else
                                  ["<", "<="] if up else [">", ">="])
            near = Fraction(7) if exact == INF else Fraction(exact)
            miss = Fraction(rng.choice([-1, 1]), 10 ** rng.choice([2, 7, 16, 30]))
            limit = rng.choice([ZERO, Fraction(1), near, near, near * (1 + miss)])
            limit = min(limit, Fraction(1)) if name in "PS" else limit
            if max(abs(limit.numerator), limit.denominator) < 10**300:
                questions.append(Question(f"{name}{relation}{literal(limit)} [ {path} ]",
                                          RELATIONS[relation](exact, limit)))

    def ask_all(up: bool) -> None:
        k, a = rng.choice([0, 1, 2, 5, 12]), rng.randint(1, 4)
        r, unsafe = 'R{"r"}', states - safe
        ask("P", 'F "goal"', up, lambda m: until(m, states, goal, up), True)
        ask("P", '"safe" U "goal"', up, lambda m: until(m, safe, goal, up), True)
        ask("P", 'G "safe"', up, lambda m: not_until(m, states, unsafe, up), True)
        ask("P", '"safe" W "goal"', up,
            lambda m: not_until(m, states - goal, unsafe - goal, up), True)
        ask("P", f'"safe" U<={k} "goal"', up, lambda m: until(m, safe, goal, up, 0, k))
        ask("P", f'G<={k} "safe"', up, lambda m: not_until(m, states, unsafe, up, k))
        ask("P", f'"safe" U[{a},{a + k}] "goal"', up, lambda m: until(m, safe, goal, up, a, a + k))
        ask("P", f'"safe" U>={a} "goal"', up, lambda m: until(m, safe, goal, up, a))
        ask("P", f'"safe" W>={a} "goal"', up,
            lambda m: [1 - v for v in until(m, safe - goal, unsafe - goal, not up, a)])
        ask("P", 'X "safe"', up, lambda m: until(m, states, safe, up, 1, 1))
        ask(r, 'F "goal"', up, lambda m: reward_until(m, goal, up), True)
        ask(r, 'F "goal"|!"safe"', up, lambda m: reward_until(m, goal | unsafe, up), True)
        ask("T", 'F "goal"', up, lambda m: reward_until(with_rewards(m, states), goal, up), True)
        ask(r, "C", up, lambda m: total_reward(m, up), True)
        ask(r, f"C<={k}", up, lambda m: steps(m, zeros, k, up))
        ask(r, f"I={k}", up, lambda m: steps(without_rewards(m), [*model.state_rewards], k, up))
        ask('R{"signed"}', f"I={a - 1}", up,
            lambda m: steps(without_rewards(m), [*model.signed_rewards], a - 1, up))

    for up in [True] if is_chain else [True, False]:
        ask_all(up)
    if is_chain:
        ask("S", '"goal"', True, lambda m: long_run(with_rewards(m, goal)))
        ask('R{"r"}', "S", True, long_run)
    if rng.random() < 0.3:  # these need every state, so most models go without
        first = questions[0]
        assert first.values is not None
        seen = [first.values[state] for state in reachable(mdp, model.initial)]
        questions.append(Question(f"filter(min, {first.text})", min(seen)))
        sure = frozenset(s for s, v in enumerate(until(mdp, safe, goal, False)) if v == 1)
        ask("P", 'F P>=1 [ "safe" U "goal" ]', True, lambda m: until(m, states, sure, True))
    return questions
