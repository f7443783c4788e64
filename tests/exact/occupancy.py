"""Objectives of multi(...): their linear program over how often each choice is taken, and their
exact values in a chain."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from controllers import unfold
from oracle import INF, ONE, ZERO, Choice, Mdp, end_components, reachable, total_reward, until
from scipy.optimize import linprog

STEPS = 3


class Node(NamedTuple):
    """A state, and what the run has seen up to and including it."""

    place: tuple  # its state comes first
    is_goal: bool
    is_safe: bool
    step: int  # which stops counting after STEPS
    arrived: bool
    arrived_safely: bool
    arrived_early: bool
    stayed_safe: bool


def watched(mdp: Mdp, places, goal, safe, counts: bool) -> tuple[list[Node], Mdp]:
    """What state 0 reaches. `places` says where in the model each of its states is."""
    numbers = {place: k for k, place in enumerate(places)}

    def enter(past: Node, k: int) -> Node:
        is_goal, is_safe = places[k][0] in goal, places[k][0] in safe
        step = min(past.step + 1, STEPS + 1) if counts else STEPS + 1
        return Node(places[k], is_goal, is_safe, step, past.arrived or is_goal,
                    past.arrived_safely or (is_goal and past.stayed_safe),
                    past.arrived_early or (is_goal and step <= STEPS), past.stayed_safe and is_safe)

    return unfold([enter(Node((), False, True, -1, False, False, False, True), 0)], lambda node: [
        replace(c, to={enter(node, k): p for k, p in c.to.items()})
        for c in mdp[numbers[node.place]]])


# Whether a run satisfies the formula, by the nodes that it visits for ever.
FORMULAS: dict[str, Callable[[list[Node]], bool]] = {
    'F "goal"': lambda nodes: nodes[0].arrived,
    'G "safe"': lambda nodes: nodes[0].stayed_safe,
    '"safe" U "goal"': lambda nodes: nodes[0].arrived_safely,
    f'F<={STEPS} "goal"': lambda nodes: nodes[0].arrived_early,
    '(F "goal") & (F !"safe")': lambda nodes: nodes[0].arrived and not nodes[0].stayed_safe,
    'G F "goal"': lambda nodes: any(node.is_goal for node in nodes),
    'F G "safe"': lambda nodes: all(node.is_safe for node in nodes)}
# Whether a node's reward counts.
SUMS: dict[str, Callable[[Node], bool]] = {
    "C": lambda node: True,
    'F "goal"': lambda node: not node.arrived,
    f"C<={STEPS}": lambda node: node.step < STEPS}


@dataclass(frozen=True)
class Objective:
    operator: str  # P, T, R{1} or R{2}; a choice's reward has an item for each of the last two
    path: str
    sign: int  # 1 to minimise, and -1 to maximise

    def paid(self, node: Node, choice: Choice):
        if self.operator == "P" or not SUMS[self.path](node):
            return ZERO
        return ONE if self.operator == "T" else choice.reward[int(self.operator[2]) - 1]

    def at_last(self, nodes: list[Node]):
        if self.operator == "P":
            return ONE if FORMULAS[self.path](nodes) else ZERO
        return INF if self.path[0] == "F" and not nodes[0].arrived else ZERO

    def of_chain(self, nodes: list[Node], chain: Mdp):
        closed = [k for k, choices in enumerate(end_components(chain)) if choices]
        last = {k: self.at_last([nodes[j] for j in reachable(chain, k)]) for k in closed}
        if self.operator == "P":
            won = frozenset(k for k in closed if last[k])
            return until(chain, frozenset(range(len(chain))), won, True)[0]
        paid = [[replace(c, reward=self.paid(node, c))] for node, [c] in zip(nodes, chain)]
        return INF if INF in last.values() else total_reward(paid, True)[0]


class Program:
    """A run takes choices, and then stays in an end component that costs nothing. So only the
    policies count under which the rewards are finite."""

    def __init__(self, nodes: list[Node], mdp: Mdp, objectives: list[Objective]):
        columns = [(k, c.to, [o.paid(nodes[k], c) for o in objectives])
                   for k, choices in enumerate(mdp) for c in choices]
        self.may_be_endless = False  # a maximised reward
        for shuns_goal, shuns_danger in product([False, True], repeat=2):
            inside = end_components([
                [c for c in choices if not any(o.paid(node, c) for o in objectives if o.sign > 0)
                 and not (shuns_goal and node.is_goal) and (node.is_safe or not shuns_danger)]
                for node, choices in zip(nodes, mdp)])
            for k in (k for k, choices in enumerate(inside) if choices):
                last = [o.at_last([nodes[j] for j in reachable(inside, k)]) for o in objectives]
                self.may_be_endless |= INF in [x for x, o in zip(last, objectives) if o.sign < 0]
                columns += [(k, {}, last)] * (INF not in last)
        self.may_be_endless |= any(
            o.sign < 0 and o.paid(node, c) for o in objectives
            for node, choices in zip(nodes, end_components(mdp)) for c in choices)
        self.balance = np.zeros((len(mdp), len(columns)))
        for column, (k, to, _) in enumerate(columns):
            self.balance[k, column] = 1
            for successor, p in to.items():
                self.balance[successor, column] -= p
        self.costs = np.array([[o.sign * x for x, o in zip(sums, objectives)]
                               for *_, sums in columns], float).T

    def least(self, weights, limits: dict[int, float]) -> float | None:
        """The least weighted cost with each limited cost at most its limit, if that can be."""
        found = linprog(np.dot(weights, self.costs), self.costs[list(limits)] if limits else None,
                        list(limits.values()) or None, self.balance, np.eye(len(self.balance))[0],
                        method="highs-ds", options={"primal_feasibility_tolerance": 1e-10,
                                                    "dual_feasibility_tolerance": 1e-10})
        assert found.status in (0, 2), found.message
        return found.fun if found.status == 0 else None
