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


@pytest.mark.parametrize("size", [2_000, 20_000])
def test_a_sticky_state_hides_no_well(size):
    random, states = np.random.default_rng(2), np.arange(size)
    targets = np.r_[np.roll(states, 1), random.permutation(size), random.permutation(size)]
    moves = sparse.lil_matrix(sparse.csr_matrix(
        (np.full(3 * size, 0.25), (np.tile(states, 3), targets)), shape=(size + 2, size + 2)))
    moves[7] *= 1e-9
    exact = np.r_[np.where(states == 7, 1e9, 1), 5e8, 5e8]
    moves[size, size + 1] = moves[size + 1, size] = 1e-6
    moves[size, 5], moves[5, size] = 1e-22, 1e-22 * exact[size]
    try:
        found = distribution_of(moves + sparse.diags(1 - moves.sum(1).A1))
    except pydist.NotConverged:
        assert size > 2_000  # too large to factor
    else:
        assert np.abs(found - exact / exact.sum()).sum() < 1e-9


def test_a_spin_glass_settles():
    spins, random = 14, np.random.default_rng(4)
    states = np.arange(2**spins)
    signs = 1 - 2 * (states[:, None] >> np.arange(spins) & 1)
    couplings = np.triu(random.normal(size=(spins, spins)), 1) / spins**0.5
    energy = 2 * (signs @ couplings * signs).sum(1)
    exact = np.exp(-energy) / np.exp(-energy).sum()
    found = distribution_of(metropolis(energy, states[:, None] ^ 1 << np.arange(spins)))
    assert np.abs(found - exact).sum() < 1e-8


def test_parts_that_neither_factors_nor_sweeps_can_weigh_give_no_distribution():
    size, random = 20_000, np.random.default_rng(1)
    part = sparse.csr_matrix((np.full(5 * size, 0.2), random.integers(size, size=5 * size),
                              np.arange(size + 1) * 5), shape=(size, size))
    P = sparse.bmat([[part, 1e-20 * part], [3e-20 * part, part]])
    with pytest.raises(pydist.NotConverged, match="too rarely"):
        distribution_of(P)
