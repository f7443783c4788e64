"""Random Markov models, and their text in the PRISM language."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from oracle import ONE, ZERO, Choice, Mdp, States, reachable

SHAPES = ["random", "band", "blocks", "line", "grid", "ladder"]
CHANCES = ["tame", "tame", "halves", "skewed", "tiny", "extreme"]


@dataclass
class Model:
    kind: str  # mdp or dtmc
    style: str
    commands: Mdp  # as written: a state may have none, and a dtmc's may have several
    state_rewards: list[Fraction]
    signed_rewards: list[Fraction]
    goal: States
    safe: States
    initial: int

    def choices(self) -> Mdp:
        """What the commands mean, with the state's reward added to each choice."""
        mdp: Mdp = []
        for state, choices in enumerate(self.commands):
            choices = choices or [Choice("", {state: ONE})]
            if self.kind == "dtmc":
                to: dict[int, Fraction] = {}
                for choice in choices:
                    for successor, p in choice.to.items():
                        to[successor] = to.get(successor, ZERO) + p / len(choices)
                choices = [Choice("", to, sum((c.reward for c in choices), ZERO) / len(choices))]
            mdp.append([replace(c, reward=c.reward + self.state_rewards[state]) for c in choices])
        return mdp


def draw_chances(rng: random.Random, style: str, count: int) -> list[Fraction]:
    if style == "halves":  # few different numbers, and so many ties
        return [Fraction(1, count)] * count
    exponents = {"skewed": [1, 1, 2, 3], "tiny": [1, 3, 6, 9, 12], "extreme": [9, 15, 17, 30, 60]}
    if style == "tame" or rng.random() < 0.3:
        weights = [rng.randint(1, 4) for _ in range(count)]
        return [Fraction(weight, sum(weights)) for weight in weights]
    small = [Fraction(rng.randint(1, 3), 10 ** rng.choice(exponents[style]))
             for _ in range(count - 1)]
    return [1 - sum(small, ZERO), *small]


def neighbours(rng: random.Random, shape: str, state: int, size: int) -> list[int]:
    width = max(2, min(5, math.isqrt(size)))
    if shape == "random":
        near = [rng.randrange(size) for _ in range(4)] + [state]
    elif shape == "blocks":  # many end components, with few ways between them
        near = [state - state % 3 + k for k in range(3)]
        near += [state + rng.randint(-4, 7)] * (rng.random() < 0.6)
    elif shape == "grid":
        near = [state - 1, state + 1, state - width, state + width]
    elif shape == "ladder":  # a step up, or a fall to the bottom
        near = [state + 1, state + 1, 0, state]
    else:
        near = [state + k for k in ([-1, 0, 1] if shape == "line" else range(-2, 4))]
    return sorted({min(max(successor, 0), size - 1) for successor in near})


def draw_model(rng: random.Random, most_states: int) -> Model:
    kind, shape, style = rng.choice(["mdp", "mdp", "dtmc"]), rng.choice(SHAPES), rng.choice(CHANCES)
    size = rng.choice([5, 6, 8, 10, 14, 20, 30, 45] * 3 + [80, 150, 300])
    # Fractions grow with fill-in and with digits, so only narrow, plain models are large.
    is_plain = style in ("tame", "halves")
    size = min(size, most_states, {"tiny": 30, "extreme": 14, "skewed": 80}.get(style, 300),
               (45 if is_plain else 20) if shape in ("random", "grid") else 300)
    scale = rng.choice([[0], [0], [0, 3, -3], [-12, 0, 9]])
    density = rng.choice([0.05, 0.3, 1.0])

    def reward() -> Fraction:
        amount = rng.randint(1, 3) * Fraction(10) ** rng.choice(scale)
        return amount if rng.random() < density else ZERO

    commands: Mdp = []
    for state in range(size):
        choices: list[Choice] = []
        count = rng.choice([1, 1, 1, 2] if kind == "dtmc" else [1, 2, 2, 3])
        for k in range(0 if rng.random() < 0.5 / size else count):
            near = neighbours(rng, shape, state, size)
            targets = rng.sample(near, min(len(near), rng.choice([1, 2, 2, 2, 3, 3, 4])))
            to = dict(zip(targets, draw_chances(rng, style, len(targets))))
            if choices and rng.random() < 0.15:  # a tie with another choice, or nearly one
                to = dict(choices[-1].to)
                nudge = min(to.values()) * Fraction(rng.randint(0, 1), 10**rng.choice([3, 7, 12]))
                to[min(to)] += nudge
                to[max(to)] -= nudge
            choices.append(Choice(f"a{k}", to, reward()))
        commands.append(choices)
    for state in rng.sample(range(size), rng.choice([0, 0, 1, 2])):
        commands[state] = [Choice("a0", {state: ONE})]
    goal = frozenset(rng.sample(range(size), rng.randint(1, 2)) if rng.random() < 0.6
                     else [size - 1])
    safe = frozenset(range(size)) - set(rng.sample(range(size), rng.randint(1, 2)))
    starts = sorted(safe - goal)
    initial = max(rng.choices(starts, k=3), key=lambda s: len(reachable(commands, s)))
    has_state_rewards = rng.random() < 0.5
    return Model(kind, f"{kind}/{shape}/{style}/{size}", commands,
                 [reward() if has_state_rewards else ZERO for _ in range(size)],
                 [Fraction(rng.randint(-3, 5), 10) for _ in range(size)], goal, safe, initial)


def literal(number: Fraction) -> str:
    if number.denominator == 1 and abs(number) < 2**31:
        return str(number)
    return f"{number.numerator}.0/{number.denominator}.0"


def condition(states: Iterable[int]) -> str:
    return "|".join(f"s={state}" for state in sorted(states)) or "false"


def updates(rng: random.Random, choice: Choice, size: int) -> str:
    """As users write them, often with a remainder. One of exactly 0 leads anywhere."""
    chances, targets = [literal(p) for p in choice.to.values()], list(choice.to)
    form = rng.randrange(3)
    if form == 1:
        chances[0] = "-".join(["1", *chances[1:]])
    elif form == 2:
        zero = rng.choice(["1", "(s+3)*0.1/(0.1*s+0.3)"])
        chances.append("-".join([zero, *chances]))
        targets.append(rng.randrange(size))
    return " + ".join(f"({p}):(s'={t})" for p, t in zip(chances, targets))


def prism_text(rng: random.Random, model: Model) -> str:
    size = len(model.commands)
    written = [(s, c) for s, choices in enumerate(model.commands) for c in choices]
    lines = [model.kind, "module m", f"  s : [0..{size - 1}] init {model.initial};"]
    lines += [f"  [{c.action}] s={s} -> {updates(rng, c, size)};" for s, c in written]
    lines.append("endmodule")
    lines += [f'label "goal" = {condition(model.goal)};',
              f'label "safe" = !({condition(set(range(size)) - model.safe)});',
              'rewards "r"', "  false : 0;"]
    if rng.random() < 0.5:
        lines.append("  true : 0.1; true : 0.2; true : -0.3;")
    lines += [f"  s={s} : {literal(r)};" for s, r in enumerate(model.state_rewards) if r]
    lines += [f"  [{c.action}] s={s} : {literal(c.reward)};" for s, c in written if c.reward]
    lines += ["endrewards", 'rewards "signed"']
    lines += [f"  s={s} : {literal(r)};" for s, r in enumerate(model.signed_rewards)]
    return "\n".join([*lines, "endrewards", ""])
