"""Model.from_shocks, beside dense algebra on the expanded matrix."""

import os
import pickle
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import pydist

ACTIONS = 4


def random_model(seed):
    """Its factors are not square, and repeat rows. Action 0 is always available."""
    rng = np.random.default_rng(seed)
    shock = []
    for rows, width in [[(9, 7)], [(3, 2), (4, 5)], [(2, 3), (5, 2), (3, 4)]][seed % 3]:
        matrix = rng.random((rows, width)) * (rng.random((rows, width)) < 0.6)
        matrix[:, 0] += 0.3
        matrix[-1] = matrix[0]
        shock.append(matrix / matrix.sum(1, keepdims=True))
    whole = reduce(np.kron, shock)
    states, half = whole.shape[1], len(whole) // 2
    after = rng.integers(2, half + 2, (states, 1)), rng.integers(-2, half - 1, ACTIONS)
    table = np.where(rng.random((states, ACTIONS)) < 0.3, np.inf, rng.random((states, ACTIONS)))
    table[:, 0] = 0.5
    cost = rng.random((states, 1)), rng.random(ACTIONS), table
    shock[0] = sparse.coo_matrix(shock[0])
    return after, tuple(shock), cost, whole[sum(after)]


def iterate(P, cost, discount, steps=600, temperature=None):
    values = np.zeros(len(P))
    for _ in range(steps):
        q = cost + discount * P @ values
        values = (-temperature * np.logaddexp.reduce(-q / temperature, axis=1) if temperature
                  else q.min(1))
    return values, q


def assert_within_bound(solution, values):
    assert abs(solution.values - values).max() <= solution.error_bound + 1e-12


@pytest.mark.parametrize("ranks", [1, 2, 5])
@pytest.mark.parametrize("seed", range(9))
def test_every_criterion(seed, ranks):
    after, shock, cost, P = random_model(seed)
    model, table, states = pydist.Model.from_shocks(after, shock, cost=cost), sum(cost), len(P)
    assert model.transitions == np.count_nonzero(P[np.isfinite(table)])

    solution, (values, q) = pydist.solve(model, discount=0.9, ranks=ranks), iterate(P, table, 0.9)
    assert_within_bound(solution, values)
    assert np.allclose(solution.q_values(), q, atol=1e-4)
    chain = P[range(states), solution.policy]
    assert np.allclose(solution.distribution(), np.linalg.matrix_power(chain, 999)[0], atol=1e-6)
    assert_within_bound(pydist.evaluate(model, [0] * states, discount=0.9, ranks=ranks),
                        iterate(P[:, :1], table[:, :1], 0.9)[0])
    assert_within_bound(pydist.solve(model, discount=0.9, temperature=0.5, ranks=ranks),
                        iterate(P, table, 0.9, temperature=0.5)[0])
    assert np.allclose(pydist.solve(model, criterion="finite", horizon=6, ranks=ranks).values[0],
                       iterate(P, table, 1, 6)[0])
    average = pydist.solve(model, criterion="average", ranks=ranks)
    gain = iterate(P, table, 1, 601)[0][0] - iterate(P, table, 1)[0][0]
    assert abs(average.gain - gain) <= average.error_bound + 1e-10

    risks = P.copy()
    risks[0], table[0] = 0, 0
    ending = pydist.Model.from_shocks(after, shock, cost=cost, terminal=0)
    assert_within_bound(pydist.solve(ending, criterion="total", ranks=ranks),
                        iterate(risks, table, 1, 5000)[0])
    reach = pydist.solve(model, criterion="reach", goal=0, objective="max", ranks=ranks)
    assert np.allclose(reach.values, 1)


@pytest.mark.parametrize("seed", range(6))
def test_new_payoffs_revive_actions_also_after_pickling(seed):
    after, shock, cost, P = random_model(seed)
    model = pydist.Model.from_shocks(sum(after), shock, reward=-sum(cost))
    for each in model, pickle.loads(pickle.dumps(model)):
        solution = pydist.solve(each.with_payoff((-cost[0], -cost[1])), discount=0.9)
        assert_within_bound(solution, -iterate(P, cost[0] + cost[1], 0.9)[0])


def wide_model(seed):
    """Many actions, of which a stretch is available, and shocks with an identity at either end."""
    rng = np.random.default_rng(seed)
    actions, levels = [(5, 40), (37, 9), (70, 9), (131, 5)][seed % 4]
    chain = rng.dirichlet(np.ones(levels) / 2, levels + 1)
    chain[-1] = 0  # offers nothing
    shock = (chain, np.eye(actions)) if seed % 8 < 4 else (np.eye(actions), chain)
    states = levels * actions
    level = rng.integers(0, levels, (states, 1))
    after = ((level * actions, np.arange(actions)) if seed % 8 < 4
             else (level, np.arange(actions) * (levels + 1)))
    best = rng.integers(0, actions, (states, 1))
    cost = rng.integers(0, 3, (states, actions)) + (np.arange(actions) - best)**2 / 50
    cost[abs(np.arange(actions) - best) > rng.integers(0, actions, (states, 1))] = np.inf
    after = sum(after)
    empty = len(chain) * actions - 1
    after[(rng.random(after.shape) < (seed % 3 == 0) / 10) & (np.arange(actions) != best)] = empty
    whole = np.kron(*shock)
    return after, shock, cost, whole, np.where(after == empty, np.inf, 0)


def by_policy_iteration(whole, after, cost, discount, terminal):
    states, policy = np.arange(len(cost)), cost.argmin(1)
    going = ~np.isin(states, terminal)
    while True:
        chain = going[:, None] * whole[after[states, policy]]
        values = np.linalg.solve(np.eye(len(cost)) - discount * chain, going * cost[states, policy])
        q = cost + discount * (whole @ values)[after]
        better = q.min(1) < q[states, policy] - 1e-12 * abs(values).max()
        if not better.any():
            return values, q
        policy = np.where(better, q.argmin(1), policy)


@pytest.mark.parametrize("seed", range(16))
def test_many_actions_beside_policy_iteration(seed):
    after, shock, table, whole, absent = wide_model(seed)
    rng, terminal = np.random.default_rng(seed), [[], [3, 17]][seed % 5 % 2]
    model = pydist.Model.from_shocks(after, shock, reward=-table, terminal=terminal)
    column, row = rng.normal(size=(len(table), 1)), rng.normal(size=table.shape[1])
    for each, cost in (model, table), (model.with_payoff((-column, -row)), column + row):
        for discount, keys in ((0.9, {}), (0.99999, {"ranks": 2}), (0.99, {"ranks": 3}),
                               (0.9, {"method": "policy-iteration"})):
            values, q = by_policy_iteration(whole, after, cost + absent, discount, terminal)
            solution = pydist.solve(each, discount=discount, **keys)
            slack = solution.error_bound + 1e-10 * abs(values).max()
            assert abs(solution.values + values).max() <= slack
            going = np.flatnonzero(solution.policy >= 0)
            assert len(going) == len(values) - len(terminal)
            assert (q[going, solution.policy[going]] <= values[going] + 2 * slack).all()
        restored = pickle.loads(pickle.dumps(solution))
        assert np.allclose(restored.q_values()[going], -q[going], atol=1e-3)


def test_stage_payoffs_take_a_sum():
    model = pydist.Model.from_shocks([[0, 1], [0, 1]], np.eye(2), cost=np.ones((2, 2)))
    terms = np.array([[1.0], [2]]), np.array([10.0, 20])
    solution = pydist.solve(model, criterion="finite", horizon=1, stage_payoffs=lambda _: terms)
    assert solution.q_values().tolist() == [[[11, 21], [12, 22]]]


def test_many_factors_round_as_few_terms():
    coin = np.array([[0.3, 0.7], [0.6, 0.4]])
    model = pydist.Model.from_shocks(np.arange(2**16)[:, None], (coin,) * 16, cost=1)
    assert_within_bound(pydist.solve(model, discount=0.99, tolerance=1e-9), 1 / (1 - 0.99))


def test_the_first_of_equal_actions_wins():
    cost = np.ones((1, 200))
    cost[0, [40, 41, 170]] = 0.5
    model = pydist.Model.from_shocks(0, np.eye(1), cost=cost)
    assert list(pydist.solve(model, discount=0.5).policy) == [40]


def test_a_product_of_more_rows_than_32_bits_can_number():
    rng = np.random.default_rng(1)
    shock = tuple(rng.dirichlet([1, 1], 3000) for _ in range(3))
    digits, cost = rng.integers(0, 3000, (3, 8, ACTIONS)), rng.random((8, ACTIONS))
    P = np.einsum("sai,saj,sak->saijk", *(matrix[rows] for matrix, rows in zip(shock, digits)))
    model = pydist.Model.from_shocks(np.ravel_multi_index(digits, (3000,) * 3), shock, cost=cost)
    assert_within_bound(pydist.solve(model, discount=0.9),
                        iterate(P.reshape(8, ACTIONS, 8), cost, 0.9)[0])


def test_unavailable_actions_repeated_entries_and_normalize():
    shock = sparse.csr_matrix(([1.0, 2, 1, 0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    model = pydist.Model.from_shocks([[0, 1, -1], [1, 0, 7]], shock, normalize=True,
                                     cost=[[1, 0, np.inf], [0, 3, np.inf]])
    solution = pydist.solve(model, discount=0.5)
    assert (model.actions, model.transitions, list(solution.policy)) == (3, 4, [0, 1])
    assert_within_bound(solution, [3, 5])
    assert_within_bound(pydist.solve(model.with_payoff([2, 2]), discount=0.5), [4, 4])


@pytest.mark.parametrize("change, message", [
    ({"after": [[0, 2], [0, 1]]}, "state 0, action 1 leads to row 2 of shock, and the last is 1"),
    ({"after": [[0, 0.5], [0, 1]]}, "after: must hold whole numbers"),
    ({"after": ((0, 1), (1, 0))}, "after: a tuple stands for the sum"),
    ({"after": np.zeros((3, 2), int)}, r"after: its shape is \(3, 2\)"),
    ({"cost": np.zeros((2, 3))}, "after: has 2 columns, and the model has 3 actions"),
    ({"cost": [[0, np.nan], [0, 0]]}, "the cost for state 0, action 1 is nan"),
    ({"cost": [[0, 0], [np.inf, np.inf]]}, "state 1 has no action"),
    ({"reward": 1}, "either cost= or reward="),
    ({"shock": np.zeros((2, 2))}, "state 0 has no action"),
    ({"shock": (np.eye(1), np.eye(2) / 2)}, r"shock\[1\]: row 0 sums to 0.5"),
    ({"shock": [[2, -1], [0, 1]]}, "shock: row 0, column 1 is -1"),
    ({"shock": np.ones((2, 1, 2))}, "not that of a matrix"),
    ({"cost": (np.full((2, 1), 1e308), np.array([1e308, 0]))}, "more than float64 holds"),
    ({"shock": [np.eye(2), np.eye(1)]}, "is a list of matrices"),
    ({"shock": ()}, "empty tuple"),
    ({"shock": (np.eye(2),) * 40, "after": 0, "cost": 0}, "the limit is"),
])
def test_bad_input(change, message):
    given = {"after": [[0, 1], [1, 0]], "shock": np.eye(2), "cost": np.ones((2, 2))}
    with pytest.raises(ValueError, match=message):
        pydist.Model.from_shocks(**given | change)


def test_memory_is_that_of_the_factors():
    """The product would have 4e9 entries, and the table of payoffs 1.6e7."""
    script = """
import numpy as np, pydist
chain = np.random.default_rng(1).dirichlet(np.ones(100), 100)
model = pydist.Model.from_shocks((np.arange(400_000)[:, None] // 40 * 40, np.arange(40)),
                                 (chain, chain, np.eye(40)),
                                 cost=(np.ones((400_000, 1)), np.arange(40) + 1.0))
assert np.allclose(pydist.solve(model, discount=0.9).values, 20)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    environment = os.environ | {"PYTHONPATH": str(Path(pydist.__file__).parents[1])}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) < 250_000
