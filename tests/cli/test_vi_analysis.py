"""Q-values, the long-run distribution, a given policy, shocks and rates, against dense algebra."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax

S, A = 7, 3
RNG = np.random.default_rng(1)
P = RNG.dirichlet(np.ones(S), (S, A))
R = RNG.normal(size=(S, A))
RULE = RNG.integers(0, A, S)
STATES = np.arange(S)


def solve(dist, *flags, weights=P, column="probability", status=0):
    state, action, next_state = weights.nonzero()
    pd.DataFrame({"state": state, "action": action, "next_state": next_state,
                  column: weights[weights != 0], "reward": R[state, action]}
                 ).to_csv(dist.folder / "m.csv", index=False)
    pd.DataFrame({"state": STATES, "action": RULE}).to_csv(dist.folder / "rule.csv", index=False)
    shutil.rmtree(dist.folder / "run", ignore_errors=True)
    words = ["vi-solve", "--model", "m.csv", "--transport", "threads", "--ranks", 3, "--out", "run",
             "--tolerance", 1e-10, *flags]
    return dist(*words, status=status).stderr if status else dist.summary(*words)["result"]


def written(dist, name, column):
    return pd.read_csv(dist.folder / f"run/{name}.csv", float_precision="round_trip")[column].values


def fixed_point(backup):
    values = np.zeros(S)
    for _ in range(2000):
        values = backup(values)
    return values


def stationary(chain):
    return np.linalg.matrix_power(chain, 2**12)[0]


def test_q_values_distribution_and_the_initial_value(dist):
    result = solve(dist, "--discount", 0.9, "--q-values", "--distribution", "--initial", 4)
    q = R + 0.9 * P @ fixed_point(lambda v: (R + 0.9 * P @ v).max(axis=1))
    assert abs(written(dist, "q_values", "q") - q.ravel()).max() <= result["q_error_bound"] < 1e-8
    assert result["lower"] <= q[4].max() <= result["upper"] < result["value"] + 1e-8
    assert written(dist, "distribution", "probability") == pytest.approx(
        stationary(P[STATES, q.argmax(axis=1)]))


def test_a_given_policy_under_each_criterion(dist):
    chain, rewards = P[STATES, RULE], R[STATES, RULE]
    solve(dist, "--policy", "rule.csv", "--discount", 0.9, "--q-values")
    values = np.linalg.solve(np.eye(S) - 0.9 * chain, rewards)
    assert written(dist, "solution", "value") == pytest.approx(values)
    assert written(dist, "q_values", "q") == pytest.approx((R + 0.9 * P @ values).ravel())

    result = solve(dist, "--policy", "rule.csv", "--criterion", "average", "--initial", 2)
    bias = written(dist, "solution", "value")
    assert result["gain"] == pytest.approx(stationary(chain) @ rewards)
    assert bias[2] == 0 and bias + result["gain"] == pytest.approx(rewards + chain @ bias)

    solve(dist, "--policy", "rule.csv", "--criterion", "total", "--terminal", 0)
    assert written(dist, "solution", "value")[1:] == pytest.approx(
        np.linalg.solve(np.eye(S - 1) - chain[1:, 1:], rewards[1:]))

    solve(dist, "--policy", "rule.csv", "--criterion", "finite", "--horizon", 2)
    assert written(dist, "solution", "value") == pytest.approx(
        [*rewards + chain @ rewards, *rewards])


@pytest.mark.parametrize("form", ["csv", "npy"])
def test_a_finite_run_earns_its_own_values(dist, tmp_path, form):
    finite = ["--criterion", "finite", "--horizon", 4]
    solve(dist, *finite, "--format", form)
    (tmp_path / "run").rename(tmp_path / "best")
    solve(dist, *finite, "--policy", "best", "--q-values")
    q, values = [], np.zeros(S)
    for _ in range(4):
        q.insert(0, R + P @ values)
        values = q[0].max(axis=1)
    assert written(dist, "solution", "value") == pytest.approx(np.max(q, axis=2).ravel())
    assert written(dist, "q_values", "q") == pytest.approx(np.ravel(q))


def test_an_unavailable_action_in_a_policy_is_named(dist):
    weights = P.copy()
    weights[3, RULE[3]] = 0
    assert f"takes action {RULE[3]} in state 3, where it is unavailable" in solve(
        dist, "--policy", "rule.csv", "--discount", 0.9, weights=weights, status=2)


@pytest.mark.parametrize("objective, tau", [("max", 0.5), ("min", -0.5)])
def test_logit_shocks(dist, objective, tau):
    solve(dist, "--discount", 0.9, "--temperature", 0.5, "--objective", objective, "--q-values",
          "--distribution")
    values = fixed_point(lambda v: tau * logsumexp((R + 0.9 * P @ v) / tau, axis=1))
    choices = softmax((R + 0.9 * P @ values) / tau, axis=1)
    assert written(dist, "solution", "value") == pytest.approx(values)
    assert written(dist, "q_values", "probability") == pytest.approx(choices.ravel())
    assert written(dist, "distribution", "probability") == pytest.approx(
        stationary(np.einsum("sa,sat->st", choices, P)))


def test_continuous_time(dist):
    rates = P * RNG.uniform(1, 20, (S, A, 1))
    rates[STATES, :, STATES] = 0
    leaving = rates.sum(axis=2)
    generator = rates - leaving[:, :, None] * np.eye(S)[:, None, :]

    result = solve(dist, "--discount-rate", 0.7, "--q-values", weights=generator, column="rate")
    values = fixed_point(lambda v: ((R + rates @ v) / (0.7 + leaving)).max(axis=1))
    assert abs(written(dist, "solution", "value") - values).max() <= result["error_bound"] < 1e-9
    assert written(dist, "q_values", "q") == pytest.approx(
        ((R + rates @ values) / (0.7 + leaving)).ravel())

    result = solve(dist, "--criterion", "average", "--distribution", weights=rates, column="rate")
    drift = R + generator @ written(dist, "solution", "value")
    assert drift.max(axis=1) == pytest.approx(np.full(S, result["gain"]))
    shares = written(dist, "distribution", "probability")
    assert shares @ generator[STATES, drift.argmax(axis=1)] == pytest.approx(np.zeros(S))

    assert "discount_rate" in solve(dist, "--discount", 0.9, weights=rates, column="rate", status=2)
    assert "not rates" in solve(dist, "--discount-rate", 0.9, status=2)


def test_terminal_values_and_shocks_under_a_finite_horizon(dist):
    values = 10 * R[:, 0]
    table = pd.DataFrame({"state": STATES, "value": values})
    table[::-1].to_csv(dist.folder / "last.csv", index=False)
    flags = ["--criterion", "finite", "--horizon", 3, "--terminal-values", "last.csv"]
    solve(dist, *flags, "--temperature", 0.5, "--q-values")
    for stage in (2, 1, 0):
        q = R + P @ values
        values = 0.5 * logsumexp(q / 0.5, axis=1)
        for name, column, expected in (("solution", "value", values), ("q_values", "probability",
                                                                       softmax(q / 0.5, axis=1))):
            found = pd.read_csv(dist.folder / f"run/{name}.csv").query(f"stage == {stage}")
            assert found[column].to_numpy() == pytest.approx(expected.ravel(), abs=1e-10)
    table[1:].to_csv(dist.folder / "last.csv", index=False)
    assert "lacks 1 of the states" in solve(dist, *flags, status=2)
