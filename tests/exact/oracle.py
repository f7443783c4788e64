"""Values of Markov models in fractions: graph analysis, then policy iteration."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

Value = Fraction | float  # a float only for infinity
States = frozenset[int]
ZERO, ONE, INF = Fraction(0), Fraction(1), math.inf


@dataclass(frozen=True)
class Choice:
    action: str
    to: dict[int, Fraction]
    reward: Fraction = ZERO


Mdp = list[list[Choice]]  # each state's choices; a chain has one


def everything(mdp: Mdp) -> States:
    return frozenset(range(len(mdp)))


def attract(mdp: Mdp, target: Iterable[int], through: States,
            quantifier: Callable[[Iterable[bool]], bool] = any) -> dict[int, int]:
    """The states that may reach `target` under any (or all) choices, each with such a choice."""
    found = dict.fromkeys(target, 0)
    before: list[set[int]] = [set() for _ in mdp]
    for state in through:
        for choice in mdp[state]:
            for successor in choice.to:
                before[successor].add(state)
    queue = list(found)
    for reached in queue:
        for state in before[reached] - found.keys():
            hits = [not found.keys().isdisjoint(choice.to) for choice in mdp[state]]
            if quantifier(hits):
                found[state] = hits.index(True)
                queue.append(state)
    return found


def reachable(mdp: Mdp, start: int) -> States:
    seen, queue = {start}, [start]
    for state in queue:
        fresh = {t for choice in mdp[state] for t in choice.to} - seen
        seen |= fresh
        queue += fresh
    return frozenset(seen)


def end_components(mdp: Mdp) -> Mdp:
    """Keeps only the choices that lie in an end component."""
    while True:
        reach = [reachable(mdp, state) for state in range(len(mdp))]
        kept = [[c for c in choices if all(mdp[t] and state in reach[t] for t in c.to)]
                for state, choices in enumerate(mdp)]
        if kept == mdp:
            return kept
        mdp = kept


def solve_chain(rows: dict[int, Choice], known: dict[int, Value]) -> dict[int, Value]:
    """The least solution of v = reward + P v on `rows`, by eliminating states."""
    to = {s: {t: p for t, p in c.to.items() if t in rows} for s, c in rows.items()}
    constant: dict[int, Value] = {
        s: c.reward + sum(p * known[t] for t, p in c.to.items() if t not in rows)
        for s, c in rows.items()}
    before: dict[int, set[int]] = {s: set() for s in rows}
    for state, row in to.items():
        for successor in row:
            before[successor].add(state)
    order, left = [], set(rows)
    while left:
        state = min(left, key=lambda s: len(before[s]) * len(to[s]))
        left.remove(state)
        order.append(state)
        before[state].discard(state)
        leave = 1 - to[state].pop(state, ZERO)
        if leave == 0:  # a closed class, which pays nothing or pays for ever
            constant[state] = INF if constant[state] > 0 else ZERO
        else:
            constant[state] /= leave
            to[state] = {t: p / leave for t, p in to[state].items()}
        for successor in to[state]:
            before[successor].discard(state)
        for other in before[state]:
            weight = to[other].pop(state)
            constant[other] += weight * constant[state]
            for successor, p in to[state].items():
                to[other][successor] = to[other].get(successor, ZERO) + weight * p
                before[successor].add(other)
    values = dict(known)
    for state in reversed(order):
        values[state] = constant[state] + sum(p * values[t] for t, p in to[state].items())
    return values


def worth(choice: Choice, values: list[Value] | dict[int, Value]) -> Value:
    return choice.reward + sum(p * values[t] for t, p in choice.to.items())


def optimise(mdp: Mdp, known: dict[int, Value], maximise: bool,
             start: dict[int, int] | None = None) -> list[Value]:
    """Policy iteration. It switches only for a strict gain, so a proper policy stays proper."""
    policy = {s: mdp[s][start[s] if start else 0] for s in everything(mdp) - known.keys()}
    best = max if maximise else min
    while True:
        values, has_changed = solve_chain(policy, known), False
        for state in policy:
            if len(mdp[state]) > 1:
                score, k = best((worth(c, values), k) for k, c in enumerate(mdp[state]))
                if score != values[state]:
                    policy[state], has_changed = mdp[state][k], True
        if not has_changed:
            return [values[state] for state in range(len(mdp))]


def without_rewards(mdp: Mdp) -> Mdp:
    return [[replace(choice, reward=ZERO) for choice in choices] for choices in mdp]


def indicator(mdp: Mdp, states: States) -> list[Value]:
    return [ONE if state in states else ZERO for state in range(len(mdp))]


def steps(mdp: Mdp, values: list[Value], count: int, maximise: bool,
          held: States = frozenset()) -> list[Value]:
    best = max if maximise else min
    for _ in range(count):
        values = [values[s] if s in held else best(worth(c, values) for c in choices)
                  for s, choices in enumerate(mdp)]
    return values


def until(mdp: Mdp, left: States, right: States, maximise: bool, first: int = 0,
          last: int | None = None) -> list[Value]:
    """The probability of `left U[first,last] right`."""
    mdp, stuck = without_rewards(mdp), everything(mdp) - left
    if last is None:
        positive = attract(mdp, right, left, any if maximise else all)
        known: dict[int, Value] = {s: ZERO for s in everything(mdp) - positive.keys()}
        values = optimise(mdp, known | dict.fromkeys(right, ONE), maximise, positive)
    else:
        values = steps(mdp, indicator(mdp, right), last - first, maximise, right | stuck)
    for _ in range(first):
        values = [ZERO if s in stuck else v for s, v in enumerate(steps(mdp, values, 1, maximise))]
    return values


def not_until(mdp: Mdp, left: States, right: States, maximise: bool,
              last: int | None = None) -> list[Value]:
    return [1 - value for value in until(mdp, left, right, not maximise, 0, last)]


def reward_until(mdp: Mdp, target: States, maximise: bool) -> list[Value]:
    """The reward of `F target`, which is infinite where the target may be missed."""
    states, start = everything(mdp), None
    if maximise:
        avoiding = states - attract(mdp, target, states, all).keys()
        finite = states - attract(mdp, avoiding, states - target).keys()
    else:
        finite = states
        while True:
            mdp = [[c for c in choices if finite >= c.to.keys()] for choices in mdp]
            start = attract(mdp, target, finite)
            if len(start) == len(finite):
                break
            finite = frozenset(start)
    known: dict[int, Value] = dict.fromkeys(states - finite, INF)
    return optimise(mdp, known | dict.fromkeys(target, ZERO), maximise, start)


def total_reward(mdp: Mdp, maximise: bool) -> list[Value]:
    """The reward of `C`."""
    if maximise:
        paying = [s for s, cs in enumerate(end_components(mdp)) if any(c.reward > 0 for c in cs)]
        return optimise(mdp, dict.fromkeys(attract(mdp, paying, everything(mdp)), INF), True)
    free = end_components([[c for c in choices if c.reward == 0] for choices in mdp])
    return reward_until(mdp, frozenset(s for s, choices in enumerate(free) if choices), False)


def long_run(chain: Mdp) -> list[Value]:
    """The mean reward a step: in a closed class, the reward of a return over its length."""
    gains: dict[int, Value] = {}
    for anchor, choices in enumerate(end_components(chain)):
        if choices and anchor not in gains:
            members = reachable(chain, anchor)
            reward, length = (
                worth(rows[anchor], solve_chain({s: rows[s] for s in members - {anchor}},
                                                {anchor: ZERO}))
                for rows in ([c for c, in chain], [replace(c, reward=ONE) for c, in chain]))
            gains |= dict.fromkeys(members, reward / length)
    return optimise(without_rewards(chain), gains, True)
