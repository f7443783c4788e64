"""Further families of Markov decision processes, unlike the four that `dist` generates.

They show whether what wins on those four wins elsewhere. All hold costs.
"""

import math
from collections.abc import Callable

import numpy as np

from mdp_models import Model, assemble


def server(states: int, rng: np.random.Generator) -> Model:
    """One queue and four speeds of service: a birth-and-death chain."""
    here = np.arange(states)
    events = np.stack([np.minimum(here + 1, states - 1), np.maximum(here - 1, 0), here], axis=1)
    arrival = rng.uniform(0.35, 0.39)
    service = 0.15 * np.arange(1, 5)
    chances = np.stack([np.full(4, arrival), service, 1 - arrival - service], axis=1)
    successors = np.broadcast_to(events[:, None, :], (states, 4, 3))
    return assemble(successors, chances), 0.01 * here[:, None] + np.arange(4) ** 2


def roads(states: int, rng: np.random.Generator) -> Model:
    """Sure steps with random tolls on a square grid, towards its centre."""
    side = round(math.sqrt(states))
    x, y = np.divmod(np.arange(side * side), side)
    moves = [(x - 1, y), (x, y + 1), (x + 1, y), (x, y - 1)]
    successors = np.stack([a.clip(0, side - 1) * side + b.clip(0, side - 1) for a, b in moves], 1)
    costs = rng.uniform(0.1, 10, successors.shape)
    goal = side // 2 * (side + 1)
    successors[goal], costs[goal] = goal, 0
    return assemble(successors[:, :, None], np.ones(1)), costs


def band(states: int, rng: np.random.Generator) -> Model:
    """Random steps of at most 50 places round a ring, with random costs."""
    successors = (np.arange(states)[:, None, None] + rng.integers(-50, 51, (states, 4, 5))) % states
    return assemble(successors, rng.dirichlet(np.ones(5), (states, 4))), rng.random((states, 4))


def cart(states: int, rng: np.random.Generator) -> Model:
    """A double integrator with quadratic costs, interpolated on a grid."""
    side = round(math.sqrt(states))
    row, column = np.divmod(np.arange(side * side)[:, None], side)
    place, speed = 2 * row / side - 1, 2 * column / side - 1
    force = np.linspace(-1, 1, 4)
    reach = rng.uniform(0.02, 0.03) * side
    x, y = np.broadcast_arrays(row + reach * speed, column + reach * force)
    corners = [(np.floor(x) + i, np.floor(y) + j) for i in (0, 1) for j in (0, 1)]
    successors = [a.clip(0, side - 1) * side + b.clip(0, side - 1) for a, b in corners]
    weights = [(1 - abs(x - a)) * (1 - abs(y - b)) for a, b in corners]
    matrix = assemble(np.stack(successors, axis=2).astype(int), np.stack(weights, axis=2))
    return matrix, place**2 + speed**2 + 0.1 * force**2


FAMILIES: dict[str, Callable[[int, np.random.Generator], Model]] = {
    family.__name__: family for family in (server, roads, band, cart)
}
