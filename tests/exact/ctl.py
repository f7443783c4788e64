"""Random CTL formulas, with the states that satisfy them by the textbook's fixed points."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass

from models import Model, condition
from oracle import States, everything, until


@dataclass
class Formula:
    text: str
    holds: States
    # If a path can show the answer: the states it may leave, those that end it, and the answer.
    witness: tuple[States, States, bool] | None = None


def successors_of(model: Model) -> list[set[int]]:
    return [{state for choice in choices for state in choice.to} for choices in model.choices()]


def fixed_point(step: Callable[[States], States], start: States) -> States:
    while (following := step(start)) != start:
        start = following
    return start


def distance(model: Model, starts: States, through: States, targets: States) -> int:
    successors, steps = successors_of(model), 0
    while not starts & targets:
        starts, steps = starts.union(*(successors[s] for s in starts & through)), steps + 1
    return steps


def draw_atom(rng: random.Random, model: Model) -> Formula:
    mdp = model.choices()
    states = everything(mdp)
    some = frozenset(s for s in states if rng.random() < 0.7)
    sure = until(mdp, model.safe, model.goal, False)
    return rng.choice([
        Formula('"goal"', model.goal), Formula('"goal"', model.goal), Formula('"safe"', model.safe),
        Formula('"safe"', model.safe), Formula(f"({condition(some)})", some),
        Formula('"deadlock"', frozenset(s for s in states if not model.commands[s])),
        Formula('P>=1 [ "safe" U "goal" ]', frozenset(s for s in states if sure[s] == 1))])


def draw_formula(rng: random.Random, model: Model, depth: int) -> Formula:
    if depth == 0:
        return draw_atom(rng, model)
    successors = successors_of(model)
    states, nothing = frozenset(range(len(successors))), frozenset[int]()
    left, right = (draw_formula(rng, model, rng.randrange(depth)) for _ in range(2))
    if rng.random() < 0.3:
        right = Formula(f"({right.text} | !{left.text})", right.holds | states - left.holds)
    a, b = left.holds, right.holds
    is_some, is_negated, letter = rng.random() < 0.5, rng.random() < 0.15, rng.choice("XFFGGUUWR")
    quantifier = any if is_some != is_negated else all

    def before(goal: States) -> States:
        return frozenset(s for s in states if quantifier(t in goal for t in successors[s]))

    holds = {"X": lambda: before(b),
             "F": lambda: fixed_point(lambda z: b | before(z), nothing),
             "G": lambda: fixed_point(lambda z: b & before(z), states),
             "U": lambda: fixed_point(lambda z: b | a & before(z), nothing),
             "W": lambda: fixed_point(lambda z: b | a & before(z), states),
             "R": lambda: fixed_point(lambda z: b & (a | before(z)), states)}[letter]()
    witnesses = ({"F": (states, b), "U": (a, b)} if quantifier is any else
                 {"G": (states, states - b), "W": (a - b, states - a - b),
                  "R": (states - a, states - b)})
    path = f"{left.text if letter in 'UWR' else ''} {letter} {right.text}"
    text = f"{'E' if is_some else 'A'} [ {f'!({path})' if is_negated else path} ]"
    is_denied = rng.random() < 0.15
    return Formula(f"(!{text})" if is_denied else text,
                   states - holds if is_negated != is_denied else holds,
                   (*witnesses[letter], is_some != is_denied) if letter in witnesses else None)
