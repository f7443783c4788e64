"""Ordinary models that mix slowly, depend on the order of their states, or repeat their rows.

Each family returns (P, cost): P is CSR with row s*A + a for state s and action a, and cost is
S x A. An empty row is an unavailable action. `with_goal` makes state 0 absorbing and free, for the
total criterion. `shuffled` renumbers the states at random.

    hard_models.py FAMILY STATES FOLDER [--goal] [--shuffle]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Model = tuple[sparse.csr_matrix, Floats]
Outcome = tuple[Indices, float | Floats]  # for every state, a successor and its weight


def assemble(actions: Sequence[Sequence[Outcome]], costs: Sequence[Floats]) -> Model:
    """Build a model from each action's outcomes, dividing every row by its sum."""
    states, count = len(costs[0]), len(actions)
    rows, columns, weights = [], [], []
    for action, outcomes in enumerate(actions):
        total = sum(weight for _, weight in outcomes)
        for successor, weight in outcomes:
            rows.append(np.arange(states) * count + action)
            columns.append(successor)
            weights.append(np.broadcast_to(weight / total, states))
    entries = (np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns)))
    transitions = sparse.csr_matrix(entries, (states * count, states))
    return transitions, np.column_stack(costs).astype(np.float64)


def neighbours(side: int, dimensions: int) -> list[Indices]:
    """The cell one step down and one step up along each axis of a grid with reflecting walls."""
    here = np.arange(side**dimensions)
    steps = []
    for stride in (side**axis for axis in range(dimensions)):
        position = here // stride % side
        steps += [here - stride * (position > 0), here + stride * (position < side - 1)]
    return steps


def tandem(states: int) -> Model:
    """Two queues in tandem at a load of 0.98 or more; a shared helper speeds up one of them."""
    side = round(states**0.5)
    here = np.arange(side * side)
    first, second = np.divmod(here, side)
    arrive = here + side * (first < side - 1)
    move = here + (1 - side) * ((first > 0) & (second < side - 1))
    leave: Indices = here - (second > 0)
    speeds = [(1.0, 1.0, 0.0), (1.05, 0.95, 1.0), (0.95, 1.05, 1.0)]
    return assemble(
        [[(arrive, 0.98), (move, one), (leave, two)] for one, two, _ in speeds],
        [first + 2.0 * second + price for *_, price in speeds],
    )


def walk(states: int) -> Model:
    """A symmetric random walk on a square, at full or half speed."""
    steps = neighbours(round(states**0.5), 2)
    here = np.arange(len(steps[0]))
    price = 1 + here / len(here)
    moves: list[Outcome] = [(step, 1.0) for step in steps]
    return assemble([moves, [*moves, (here, float(len(steps)))]], [price, 0.3 * price + 0.3])


def blocks(states: int, size: int = 100, leak: float = 1e-4) -> Model:
    """Blocks that mix at once inside, and leak to any other state with a small probability."""
    random = np.random.default_rng(2)
    states -= states % size
    here = np.arange(states)
    start = here - here % size
    actions = [
        [
            (start + (here + 1) % size, 0.25),
            *((start + random.integers(size, size=states), 0.25) for _ in range(3)),
            (random.integers(states, size=states), leak),
        ]
        for _ in range(2)
    ]
    level = random.random(states // size).repeat(size)
    return assemble(actions, [level + random.random(states) for _ in actions])


def cycle(states: int) -> Model:
    """A deterministic ring with random costs, walked one or two states at a time."""
    random = np.random.default_rng(3)
    here = np.arange(states)
    return assemble(
        [[((here + stride) % states, 1.0)] for stride in (1, 2)],
        [stride * random.random(states) for stride in (1, 2)],
    )


def acyclic(states: int) -> Model:
    """A deep graph whose steps go at most 10 states down; state 0 starts again at the top."""
    random = np.random.default_rng(4)
    here = np.arange(states)

    def down() -> Indices:
        return np.where(here == 0, states - 1, np.maximum(here - random.integers(1, 11, states), 0))

    actions = [[(down(), 0.1 + random.random(states)) for _ in range(3)] for _ in range(3)]
    return assemble(actions, [random.random(states) for _ in actions])


def replacement(states: int) -> Model:
    """A machine wears by up to two levels a step, until it is replaced at a fixed price."""
    here = np.arange(states)
    wear: list[Outcome] = [(np.minimum(here + step, states - 1), 1.0) for step in range(3)]
    costs = [here / states, np.full(states, states / 20)]
    return assemble([wear, [(np.zeros_like(here), 1.0)]], costs)


def routing(states: int) -> Model:
    """Arrivals at 1.25 times the capacity join one of two queues, or are turned away at a price."""
    side = round(states**0.5)
    here = np.arange(side * side)
    first, second = np.divmod(here, side)
    served: list[Outcome] = [(here - side * (first > 0), 1.0), (here - (second > 0), 0.6)]
    joined = (here, here + side * (first < side - 1), here + (second < side - 1))
    costs = [first + second + 60.0 * (to == here) for to in joined]
    return assemble([[(to, 2.0), *served] for to in joined], costs)


def priority(states: int) -> Model:
    """One server chooses among three classes of customers, at a load of 0.9."""
    steps = neighbours(side := round(states ** (1 / 3)), 3)
    lengths = np.arange(side**3)[:, None] // side ** np.arange(3) % side
    rates = (1.0, 1.5, 3.0)
    arrivals: list[Outcome] = [(steps[2 * k + 1], 0.3 * rate) for k, rate in enumerate(rates)]
    actions = [[*arrivals, (steps[2 * k], rate), (np.arange(side**3), 3.1 - rate)]
               for k, rate in enumerate(rates)]
    return assemble(actions, [lengths @ [3.0, 1.8, 1.0]] * 3)


def three_queues(states: int) -> Model:
    """Arrivals at 0.98 of the capacity are sent to one of three queues."""
    steps = neighbours(side := round(states ** (1 / 3)), 3)
    lengths = np.arange(side**3)[:, None] // side ** np.arange(3) % side
    served: list[Outcome] = [(steps[2 * k], rate) for k, rate in enumerate((1.0, 0.7, 0.3))]
    return assemble([[(steps[2 * k + 1], 1.96), *served] for k in range(3)],
                    [lengths.sum(axis=1) + 50.0 * (lengths[:, k] == side - 1) for k in range(3)])


def shortcuts(states: int) -> Model:
    """A ring with a drift, and a rare jump from each state to a random one."""
    random, here = np.random.default_rng(0), np.arange(states)
    far = random.integers(states, size=states)
    actions = [[((here + 1) % states, ahead), ((here - 1) % states, 1.0), (far, 1e-3)]
               for ahead in (1.0, 1.3)]
    return assemble(actions, [random.random(states), random.random(states)])


def growth(states: int) -> Model:
    """Stochastic growth: capital moves by a few grid points, under 9 levels of productivity."""
    points, here = states // 9, np.arange(states // 9 * 9)
    place, level = np.divmod(here, 9)
    capital = np.linspace(1.0, 12.0, points)
    output = np.exp(0.03 * (level - 4)) * capital[place] ** 0.36 + 0.9 * capital[place]
    levels = [(np.clip(level + move, 0, 8), 1.0 if move else 8.0) for move in (-1, 0, 1)]
    targets = [np.clip(place + move, 0, points - 1) for move in (-64, -16, -4, -1, 0, 1, 4, 16, 64)]
    return assemble([[(9 * to + after, weight) for after, weight in levels] for to in targets],
                    [2 - np.log(output - capital[to]) for to in targets])


def household(states: int) -> Model:
    """A saver with 7 incomes picks next period's assets from a grid. Its rows grow as
    states^2 / 7, so 7,000 states are plenty; only `states` of the rows are distinct."""
    points, income = states // 7, np.exp(np.linspace(-0.9, 0.9, 7))
    shocks = np.exp(-2.0 * np.subtract.outer(np.arange(7), np.arange(7)) ** 2) + 1e-4
    shocks /= shocks.sum(axis=1, keepdims=True)
    assets = np.linspace(0.0, 40.0, points)
    consumption = (1.03 * assets[:, None] + income).reshape(-1, 1) - assets
    state, choice = np.nonzero(consumption > 0)
    rows = np.repeat(state * points + choice, 7)
    columns = (choice[:, None] * 7 + np.arange(7)).ravel()
    entries = (shocks[state % 7].ravel(), (rows, columns))
    transitions = sparse.csr_matrix(entries, (consumption.size, 7 * points))
    return transitions, -np.log(np.where(consumption > 0, consumption, 1.0))


def with_goal(model: Model) -> Model:
    """Make state 0 absorbing and free."""
    transitions, cost = model
    count = cost.shape[1]
    stay = sparse.csr_matrix(([1.0] * count, (range(count), [0] * count)), (count, len(cost)))
    return sparse.vstack([stay, transitions[count:]], "csr"), np.vstack([np.zeros(count), cost[1:]])


def shuffled(model: Model, seed: int = 0) -> Model:
    """Renumber the states at random."""
    transitions, cost = model
    order = np.random.default_rng(seed).permutation(len(cost))
    rows = (order[:, None] * cost.shape[1] + np.arange(cost.shape[1])).ravel()
    return transitions[rows][:, order].sorted_indices(), cost[order]


def save(model: Model, folder: Path) -> None:
    """Write a folder that `dist vi-solve --model` reads."""
    folder.mkdir(parents=True, exist_ok=True)
    sparse.save_npz(folder / "P.npz", model[0], compressed=False)
    np.save(folder / "cost.npy", model[1])


FAMILIES: dict[str, Callable[[int], Model]] = {
    "tandem": tandem, "routing": routing, "walk": walk, "blocks": blocks, "cycle": cycle,
    "acyclic": acyclic, "replacement": replacement, "priority": priority,
    "three_queues": three_queues, "shortcuts": shortcuts, "growth": growth, "household": household,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a model of one family.")
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("states", type=float)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--goal", action="store_true", help="make state 0 absorbing and free")
    parser.add_argument("--shuffle", action="store_true", help="renumber the states at random")
    arguments = parser.parse_args()
    model = FAMILIES[arguments.family](int(arguments.states))
    if arguments.goal:
        model = with_goal(model)
    save(shuffled(model) if arguments.shuffle else model, arguments.folder)


if __name__ == "__main__":
    main()
