"""Written policies, and the chains that they make of a model."""

from __future__ import annotations

import csv
from collections import defaultdict
from fractions import Fraction

from oracle import ZERO, Choice, Mdp


def read_moves(path):
    """For each state and memory, its rows. A stage leads to the next, and the last to itself."""
    with open(path) as file:
        rows = list(csv.DictReader(file))
    last = max(int(row.get("stage", 0)) for row in rows)
    moves = defaultdict(list)
    for row in rows:
        memory = int(row.get("memory", row.get("stage", 0)))
        row.setdefault("next_memory", min(memory + 1, last))
        moves[int(row["s"]), memory].append(row)
    return dict(moves)


def unfold(starts, choices_of) -> tuple[list, Mdp]:
    """Numbers whatever the starts reach, with them first."""
    nodes, numbers, mdp = list(starts), {node: k for k, node in enumerate(starts)}, []
    for node in nodes:
        mdp.append([])
        for choice in choices_of(node):
            for successor in choice.to:
                if numbers.setdefault(successor, len(nodes)) == len(nodes):
                    nodes.append(successor)
            mdp[-1].append(Choice(choice.action, {numbers[t]: p for t, p in choice.to.items()},
                                  choice.reward))
    return nodes, mdp


def chain_under(mdp: Mdp, moves, starts) -> tuple[list, Mdp]:
    """The pairs of a state and a memory, and their chain."""
    def step(pair):
        to, reward, choices = defaultdict(Fraction), ZERO, mdp[pair[0]]
        shares = [Fraction(row.get("probability", 1)) for row in moves[pair]]
        for row, share in zip(moves[pair], shares):
            [choice] = [c for c in choices if c.action == row["action"] or len(choices) == 1]
            reward += share / sum(shares) * choice.reward
            for successor, p in choice.to.items():
                to[successor, int(row["next_memory"])] += share / sum(shares) * p
        return [Choice("", dict(to), reward)]

    return unfold(starts, step)
