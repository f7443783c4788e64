"""The average criterion where states have different gains, beside the multichain linear program."""

import pickle

import numpy as np
import pytest
from scipy.optimize import linprog

import pydist


def random_model(seed):
    """Blocks of states, of which most lead only to later ones. P is (S, A, S)."""
    rng = np.random.default_rng(seed)
    block = rng.choice([1, 3, 8])
    states = block * rng.integers(2, 8)
    P = np.zeros((states, 3, states))
    for state, action in np.ndindex(states, 3):
        first = state - state % block
        leaves = action > 0 and rng.random() < 0.3
        near = rng.integers(first, states if leaves else first + block, rng.integers(1, 4))
        np.add.at(P[state, action], near, rng.random(len(near)) + 0.05)
    # Few different payoffs give ties, and classes that cost nothing.
    payoff = rng.integers(0, 4, (states, 3)) * 1.0 if seed % 7 < 3 else rng.normal(size=(states, 3))
    return P / P.sum(2, keepdims=True), payoff


def greatest_gains(drift, reward):
    """The least g with drift g <= 0 and reward + drift h <= g, where the drift is P - I."""
    states, actions, _ = drift.shape
    D, own = drift.reshape(-1, states), np.repeat(np.eye(states), actions, axis=0)
    found = linprog(np.r_[np.ones(states), np.zeros(states)], np.block([[D, 0 * D], [-own, D]]),
                    np.r_[np.zeros(len(D)), -reward.ravel()], bounds=(None, None))
    return found.x[:states]


def limit_of(chain):
    chain = (chain + np.eye(len(chain))) / 2
    for _ in range(50):
        chain = chain @ chain
        chain /= chain.sum(1, keepdims=True)
    return chain


def drift_of(P):
    return P - P.sum(2)[:, :, None] * np.eye(len(P))[:, None, :]


@pytest.mark.parametrize("seed", range(40))
def test_random_model(seed):
    P, payoff = random_model(seed)
    states, sign, has_rates = np.arange(len(P)), (-1) ** seed, seed % 3 == 0
    if has_rates:
        P = P * np.random.default_rng(seed).choice([0.2, 1, 7], payoff.shape)[:, :, None]
    drift = drift_of(P)
    model = pydist.Model(P, rates=has_rates, **{"reward" if sign > 0 else "cost": payoff})
    found = pydist.solve(model, criterion="average", ranks=1 + seed % 5, initial=0)
    gains, bound = found.gains, found.error_bound
    assert bound <= 1e-6 * max(abs(gains).max(), 0.003) and found.gain == found.value == gains[0]
    assert abs(gains - sign * greatest_gains(drift, sign * payoff)).max() <= bound + 1e-9

    limit = limit_of(np.eye(len(P)) + drift[states, found.policy] / 8)
    assert abs(limit @ payoff[states, found.policy] - gains).max() <= bound + 1e-12
    assert found.distribution() == pytest.approx(limit[0], abs=1e-8)

    # The second optimality equation, and the policy attains it.
    keeps_gain = sign * (drift @ gains) > -1e-5
    excess = np.where(keeps_gain, sign * (payoff + drift @ found.values - gains[:, None]), -np.inf)
    assert found.values[0] == 0 and abs(excess.max(1)).max() <= 1e-5
    assert abs(excess[states, found.policy]).max() <= 1e-5
    if not has_rates:
        assert (sign * found.q_values()).max(1) == pytest.approx(sign * found.values, abs=1e-5)

    other = np.random.default_rng(seed).integers(0, 3, len(P))
    given = pydist.evaluate(model, other, criterion="average", ranks=1 + seed % 3)
    earned = limit_of(np.eye(len(P)) + drift[states, other] / 8) @ payoff[states, other]
    assert abs(given.gains - earned).max() <= given.error_bound + 1e-12
    assert (given.gain is None) == (np.ptp(earned) > 1e-5)


@pytest.mark.parametrize("stays, gain", [([1, 2], None), ([2, 2], 2)])
def test_gains_outlast_pickling(stays, gain):
    P = np.eye(3)[[[1, 2], [1, 1], [2, 2]]]
    model = pydist.Model(P, reward=np.array([[9, 0], *([x, x] for x in stays)]))
    found = pydist.solve(model, criterion="average")
    for solution in found, pickle.loads(pickle.dumps(found)):
        assert solution.gains == pytest.approx([2, *stays]) and solution.gain == pytest.approx(gain)
        assert solution.q_values() == pytest.approx(found.q_values())
    assert pydist.solve(model, discount=0.5).gains is None


@pytest.mark.parametrize("payoff", ["reward", "cost"])
@pytest.mark.parametrize("ranks", [1, 3])
def test_a_shock_that_keeps_types_apart(payoff, ranks):
    rng = np.random.default_rng(ranks)
    shock = np.eye(3), rng.dirichlet(np.ones(5), 5)
    after = np.arange(15)[:, None] // 5 * 5 + rng.integers(0, 5, (15, 4))
    after[0, 0] = 7
    table, sign = rng.normal(size=(15, 4)), 1 if payoff == "reward" else -1
    found = pydist.solve(pydist.Model.from_shocks(after, shock, **{payoff: table}),
                         criterion="average", ranks=ranks)
    exact = sign * greatest_gains(drift_of(np.kron(*shock)[after]), sign * table)
    assert abs(found.gains - exact).max() <= found.error_bound + 1e-9 and found.iterations < 40
    assert (sign * found.q_values()).max(1) == pytest.approx(sign * found.values, abs=1e-5)
