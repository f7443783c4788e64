"""Random programs of renamed copies with dead variables, and what they mean."""

from __future__ import annotations

import itertools
import math
import random
import re
from dataclasses import dataclass
from fractions import Fraction

from models import Model, draw_chances, literal
from oracle import ZERO, Choice


@dataclass
class Command:
    action: str
    guard: str
    updates: list[tuple[Fraction, dict[str, str]]]

    def text(self) -> str:
        ways = [f"({literal(p)}):" + "&".join(f"({name}'={e})" for name, e in sets.items())
                for p, sets in self.updates]
        return f"  [{self.action}] {self.guard} -> {' + '.join(ways)};"


def value_of(text: str, state: dict[str, int]) -> int:
    text = re.sub(r"(?<![<>!])=", "==", text).replace("&", " and ").replace("|", " or ")
    return int(eval(text, {"min": min}, state))


def draw_copies(rng: random.Random, count: int) -> list[list[Command]]:
    """Copy k has a counter p and a datum d. Now and then one copy differs in one place."""
    def command(place: int) -> Command:
        action = "all" if rng.random() < 0.15 else ""
        tests = ["", "", "", " & d{k}=1", " & g=0", " & ({others})"]
        sets = [{}, {}, {"d{k}": "0"}, {"d{k}": "1"}, {"d{k}": "1-d{k}"}, {"d{k}": "g"}]
        sets += [] if action else [{"g": "d{k}"}, {"g": "1-g"}, {"seen": "min(seen+1,1)"}]
        chances = draw_chances(rng, rng.choice(["tame", "skewed"]), rng.randint(1, 2))
        return Command(action, f"p{{k}}={place}{rng.choice(tests)}",
                       [(p, {"p{k}": str(rng.randrange(3))} | rng.choice(sets)) for p in chances])

    def copy(one: Command, k: int) -> Command:
        others = [f"p{other}!=2" for other in range(count) if other != k]
        names = {"k": k, "others": " & ".join(rng.sample(others, len(others)))}
        return Command(one.action, one.guard.format(**names),
                       [(p, {name.format(**names): e.format(**names) for name, e in sets.items()})
                        for p, sets in one.updates])

    pattern = [command(place) for place in [0, 1, 2, *rng.sample(range(3), rng.randint(0, 2))]]
    copies = [[copy(one, k) for one in pattern] for k in range(count)]
    if rng.random() < 0.3:
        k, place = rng.randrange(count), rng.randrange(3)
        copies[k][place] = copy(command(place), k)
    return copies


def choices_in(copies: list[list[Command]], state: dict[str, int]) -> list[tuple[str, dict]]:
    enabled = [[one for one in commands if value_of(one.guard, state)] for commands in copies]
    moves = [(one,) for commands in enabled for one in commands if not one.action]
    joining = [[one for one in now if one.action] for now, commands in zip(enabled, copies)
               if any(one.action for one in commands)]
    moves += itertools.product(*joining) if joining else []
    choices = []
    for move in moves:
        to: dict[tuple[int, ...], Fraction] = {}
        for ways in itertools.product(*(one.updates for one in move)):
            after = state | {name: value_of(e, state)
                             for _, sets in ways for name, e in sets.items()}
            key = tuple(after.values())
            to[key] = to.get(key, ZERO) + math.prod(p for p, _ in ways)
        choices.append((move[0].action, to))
    return choices


def draw_program(rng: random.Random, most_states: int) -> tuple[str, Model]:
    while True:
        kind, count = rng.choice(["mdp", "dtmc"]), rng.choice([2, 2, 3])
        copies = draw_copies(rng, count)
        start = {"g": 0, "seen": 0} | {f"{name}{k}": rng.randrange(2) if name == "d" else 0
                                       for k in range(count) for name in "pd"}
        states, commands = [tuple(start.values())], []
        for values in itertools.takewhile(lambda _: len(states) <= most_states, states):
            commands.append([])
            for action, to in choices_in(copies, dict(zip(start, values))):
                states += [after for after in to if after not in states]
                commands[-1].append(Choice(action, {states.index(s): p for s, p in to.items()},
                                           Fraction(2 if action else 0)))
        if 8 <= len(states) <= most_states:
            break

    def condition() -> str:
        each = rng.choice(["p{k}=2", "p{k}=1 & d{k}=1", "p{k}!=1"])
        parts = [f"({each.format(k=k)})" for k in range(count)]
        return rng.choice([" | ".join(parts), " & ".join(parts), parts[0], "g=1", "p0=1 & d1=1",
                           " & ".join(f"p{k}=p{k + 1}" for k in range(count - 1)) + " & p0>0"])

    def where(text: str) -> frozenset[int]:
        return frozenset(k for k, one in enumerate(states) if value_of(text, dict(zip(start, one))))

    goal, unsafe, paying = condition(), condition(), condition()
    lines = [kind, "global g : [0..1];", "global seen : [0..1];"]
    for k, own in enumerate(copies):
        lines += [f"module m{k}", f"  p{k} : [0..2]; d{k} : [0..1] init {start[f'd{k}']};",
                  *(one.text() for one in own), "endmodule"]
    has_action = any(one.action for own in copies for one in own)
    lines += [f'label "goal" = {goal};', f'label "safe" = !({unsafe});',
              f'rewards "r" {paying} : 1; {"[all] true : 2;" * has_action} endrewards',
              f'rewards "signed" {paying} : -1; endrewards', ""]
    pays = where(paying)
    rewards = [Fraction(k in pays) for k in range(len(states))]
    return "\n".join(lines), Model(kind, "planted", commands, rewards, [-r for r in rewards],
                                   where(goal), frozenset(range(len(states))) - where(unsafe), 0)
