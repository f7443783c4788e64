"""The long-run distribution of chains that are too large to eliminate row by row."""

import numpy as np
import pytest
from scipy import sparse

import pydist


def distribution_of(P):
    model = pydist.Model(P.tocsr(), cost=np.zeros(P.shape[0]))
    return pydist.solve(model, discount=0.5).distribution()


def metropolis(energy, neighbours):
    """It is in a state in proportion to exp(-energy), if the neighbours are mutual."""
    states, degree = neighbours.shape
    chances = np.minimum(1, np.exp(energy[:, None] - energy[neighbours])) / (degree + 1)
    moves = sparse.csr_matrix((chances.ravel(), neighbours.ravel(), np.arange(states + 1) * degree))
    return moves + sparse.diags(1 - chances.sum(1))


def grid(side, dimensions):
    cells = np.indices((side,) * dimensions).reshape(dimensions, -1)
    steps = np.r_[np.eye(dimensions, dtype=int), -np.eye(dimensions, dtype=int)]
    return cells, np.transpose([
        np.ravel_multi_index(cells + step[:, None], (side,) * dimensions, mode="clip")
        for step in steps])


@pytest.mark.parametrize("side, dimensions", [(220, 2), (20, 3)])
@pytest.mark.parametrize("barrier", [3, 20, 45])
def test_two_wells_get_their_boltzmann_weights(side, dimensions, barrier):
    cells, neighbours = grid(side, dimensions)
    x = 3 * cells / (side - 1) - 1.5
    energy = barrier * ((x[0] ** 2 - 1) ** 2 + (x[1:] ** 2).sum(0)) + x[0]
    exact = np.exp(-energy) / np.exp(-energy).sum()
    assert np.abs(distribution_of(metropolis(energy, neighbours)) - exact).sum() < 1e-9


def test_a_fair_walk_ends_at_each_wall_by_its_distance():
    side = 200
    cells, neighbours = grid(side, 2)
    walls = np.isin(cells[0], (50, side - 1))
    neighbours[walls] = np.flatnonzero(walls)[:, None]
    found = distribution_of(metropolis(np.zeros(side**2), neighbours))
    assert found[~walls].sum() == 0
    far = np.clip((cells[0] - 50) / (side - 51), 0, 1).mean()
    assert found[cells[0] == side - 1].sum() == pytest.approx(far, abs=1e-10)


def test_parts_that_neither_factors_nor_sweeps_can_weigh_give_no_distribution():
    size, random = 20_000, np.random.default_rng(1)
    part = sparse.csr_matrix((np.full(5 * size, 0.2), random.integers(size, size=5 * size),
                              np.arange(size + 1) * 5), shape=(size, size))
    P = sparse.bmat([[part, 1e-20 * part], [3e-20 * part, part]])
    with pytest.raises(pydist.NotConverged, match="too rarely"):
        distribution_of(P)
