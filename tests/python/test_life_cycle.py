"""Terminal values, payoffs by stage and logit shocks, against induction in long double."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pydist

S, A, T = 9, 4, 6
FINITE = {"criterion": "finite", "horizon": T}


def random_case(seed):
    rng = np.random.default_rng(seed)
    payoffs = rng.normal(size=(T + 1, S, A))
    payoffs[..., 1:][rng.random((T + 1, S, A - 1)) < 0.3] = -np.inf
    return rng.dirichlet(np.ones(S), (S, A)), payoffs[0], payoffs[1:], 50 * rng.normal(size=S)


def induction(P, rewards, last, discount, temperature=0, policy=None):
    """Values and Q-values. State 0 is terminal."""
    P = P.astype(np.longdouble)
    P /= P.sum(2, keepdims=True)
    values, qs = [np.r_[0, last[1:]]], []
    for stage in reversed(range(T)):
        q = rewards[stage] + discount * (P @ values[0])
        value = q.max(1) if policy is None else q[np.arange(S), policy[stage]]
        if temperature:
            value += temperature * np.log(np.exp((q - value[:, None]) / temperature).sum(1))
        q[0] = value[0] = 0
        values, qs = [value, *values], [q, *qs]
    return np.array(values[:-1]), np.array(qs)


@pytest.mark.parametrize("ranks", [1, 2, 5])
@pytest.mark.parametrize("temperature", [0, 1e-6, 0.7])
@pytest.mark.parametrize("form", ["model", "array", "function"])
@pytest.mark.parametrize("sign", [1, -1])
def test_against_induction(ranks, temperature, form, sign):
    P, own, staged, last = random_case(ranks)
    model = pydist.Model(P, **{"reward" if sign > 0 else "cost": sign * own}, terminal=0)
    given = {"model": None, "array": sign * staged, "function": lambda t: sign * staged[t]}[form]
    for discount, ending in ((1, last), (0.9, last), (0.9, None)):
        solution = pydist.solve(model, **FINITE, discount=discount, temperature=temperature,
                                terminal_values=None if ending is None else sign * ending,
                                stage_payoffs=given, ranks=ranks)
        values, q = induction(P, [own] * T if given is None else staged,
                              np.zeros(S) if ending is None else ending, discount, temperature)
        for found in (solution, pickle.loads(pickle.dumps(solution))):
            assert abs(sign * found.values - values).max() <= found.error_bound < 1e-10
            assert (found.policy[:, 1:] == q.argmax(2)[:, 1:]).all()
            np.testing.assert_allclose(sign * found.q_values(), q.astype(float), atol=1e-11)
        if temperature > 0.1:
            shares = np.exp((q - values[..., None]) / temperature).astype(float)
            assert solution.choice_probabilities()[:, 1:] == pytest.approx(shares[:, 1:])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("by_stage", [False, True])
@pytest.mark.parametrize("policy_stages", [1, T])
def test_a_given_policy(ranks, by_stage, policy_stages):
    P, _, _, last = random_case(7)
    rng = np.random.default_rng(8)
    rewards, policy = rng.normal(size=(T, S, A)), rng.integers(A, size=(policy_stages, S))
    solution = pydist.evaluate(pydist.Model(P, reward=rewards[0], terminal=0), policy, **FINITE,
                               terminal_values=last, stage_payoffs=rewards if by_stage else None,
                               ranks=ranks)
    values, _ = induction(P, rewards if by_stage else [rewards[0]] * T, last, 1,
                          policy=np.broadcast_to(policy, (T, S)))
    assert abs(solution.values - values).max() <= solution.error_bound < 1e-10


def test_no_payoffs_but_the_terminal_values_from_a_file(tmp_path):
    P, _, _, last = random_case(1)
    np.save(tmp_path / "last.npy", last)
    solution = pydist.solve(pydist.Model(P, reward=np.zeros((S, A)), terminal=0), **FINITE,
                            terminal_values=tmp_path / "last.npy")
    values, _ = induction(P, np.zeros((T, S, A)), last, 1)
    assert abs(solution.values - values).max() <= solution.error_bound


@pytest.mark.parametrize("ranks", [1, 3])
def test_faults(ranks):
    P, own, staged, last = random_case(2)
    model = pydist.Model(P, reward=own)
    for message, keys in [
        ("has 2 items", {"terminal_values": [1, 2]}),
        ("value of state 8 is inf", {"terminal_values": np.r_[last[1:], np.inf]}),
        ("order", {"terminal_values": pd.Series(last)[::-1]}),
        ("order", {"stage_payoffs": lambda t: pd.DataFrame(own)[::-1]}),
        ("horizon is 6", {"stage_payoffs": staged[1:]}),
        ("at stage 5, payoffs: their shape", {"stage_payoffs": staged[:, 1:]}),
        ("at stage 2, that of state 0, action 0 is nan",
         {"stage_payoffs": lambda t: own * (np.nan if t == 2 else 1)}),
        ("state 0 has no action", {"stage_payoffs": staged - np.inf}),
    ]:
        with pytest.raises(ValueError, match=message):
            pydist.solve(model, **FINITE, **keys, ranks=ranks)
    for keys in ({"terminal_values": last}, {"stage_payoffs": staged}):
        with pytest.raises(ValueError, match="finite criterion"):
            pydist.solve(model, discount=0.9, **keys)
    with pytest.raises(ZeroDivisionError):
        pydist.solve(model, **FINITE, stage_payoffs=lambda t: own * (1 / (t - 3)) ** 2, ranks=ranks)
    with pytest.raises(ValueError, match="unavailable at stage"):
        pydist.evaluate(model, [1] * S, **FINITE, stage_payoffs=staged, ranks=ranks)
    solution = pydist.solve(model, **FINITE, stage_payoffs=staged, ranks=ranks)
    staged[3, 4, 0] += 1
    with pytest.raises(ValueError, match="at stage 3, they have changed"):
        solution.q_values()
