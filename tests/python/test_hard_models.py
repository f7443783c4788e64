"""Models that defeat simple evaluations. The checks count iterations, never time."""

import numpy as np
import pytest
from scipy import sparse

import pydist

STATES = np.arange(200_000)


def chain_of(steps):
    """Each step is every state's next state, with its rate."""
    rates = sum(sparse.csr_matrix((np.broadcast_to(rate, to.shape), (STATES, to)),
                                  shape=(len(to), len(to))) for to, rate in steps)
    return sparse.diags(1 / np.asarray(rates.sum(axis=1)).ravel()) @ rates


def nested_blocks(_, rng):
    inside = [(STATES // size * size + rng.integers(size, size=len(STATES)), rate)
              for size, rate in ((10, 1), (100, 1e-2), (2000, 1e-4), (len(STATES), 1e-6))]
    return chain_of([(STATES // 10 * 10 + (STATES + 1) % 10, 1.0), *inside]), STATES // 2000


def uneven_clusters(layout, rng):
    ends = np.cumsum(np.minimum(3 + 10 * layout.pareto(1, len(STATES)), 20_000).astype(int))
    ends = np.append(ends[ends < len(STATES) - 2], len(STATES))
    cluster = np.searchsorted(ends, STATES, side="right")
    size = np.diff(ends, prepend=0)[cluster]
    first = ends[cluster] - size
    leak = 10 ** layout.uniform(-6, -3, len(ends))[cluster]
    return chain_of([(first + (STATES - first + 1) % size, 0.3), (first + rng.integers(size), 0.3),
                     (first + rng.integers(size), 0.3),
                     (rng.integers(len(STATES), size=len(STATES)), leak)]), cluster


@pytest.mark.parametrize("family", [nested_blocks, uneven_clusters])
def test_weakly_linked_sets_take_few_iterations(family):
    first, group = family(np.random.default_rng(1), np.random.default_rng(2))
    second, _ = family(np.random.default_rng(1), np.random.default_rng(3))
    by_state = np.stack([STATES, STATES + len(STATES)], axis=1).ravel()
    P = sparse.vstack([first, second], format="csr")[by_state]
    rng = np.random.default_rng(4)
    cost = rng.random(group.max() + 1)[group, None] + rng.random((len(STATES), 2))
    found = pydist.solve(pydist.Model(P, cost=cost), criterion="average", max_iterations=30)
    best = (cost + (P @ found.values).reshape(cost.shape)).min(axis=1)
    assert abs(best - found.values - found.gain).max() <= 1e-5 * found.gain


@pytest.mark.parametrize("odds", [(0.1, 0.9), (0.9, 0.3)])
def test_the_policy_earns_the_values_though_another_is_all_but_as_good(odds):
    P, inner = np.zeros((15, 2, 15)), np.arange(1, 14)
    P[inner, :, inner + 1] = odds
    P[inner, :, inner - 1] = 1 - np.array(odds)
    P[0, :, 0] = P[-1, :, -1] = 1
    found = pydist.solve(pydist.Model(P, cost=np.zeros((15, 2))), criterion="reach", goal=14,
                         objective="max", tolerance=1e-3)
    # The gambler's ruin, at the odds that the policy chooses.
    up = np.array(odds)[found.policy[inner]]
    sums = np.cumsum([0, 1, *np.cumprod((1 - up) / up)])
    assert abs(found.values - sums / sums[-1]).max() <= found.error_bound + 1e-12
