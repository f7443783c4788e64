"""pydist's models and solutions, against dense algebra."""

import signal
import threading

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.special import logsumexp, softmax

import pydist

S, A = 9, 3
RNG = np.random.default_rng(1)
P = RNG.multinomial(8, np.ones(S) / S, (S, A)) / 8
C = RNG.integers(0, 20, (S, A)).astype(float)
ROWS = P.reshape(-1, S)
STATES = np.arange(S)


def exact(costs, optimum=lambda q: q.min(axis=1)):
    values = np.zeros(S)
    for _ in range(400):
        values = optimum(costs + 0.9 * P @ values)
    return values


def values_of(model, **keys):
    return pydist.solve(model, discount=0.9, tolerance=1e-10, **keys).values


def with_wide_indices():
    matrix = sparse.csr_matrix(ROWS)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


@pytest.mark.parametrize("form", [
    P, P.astype("f4"), np.asfortranarray(P), P.astype(">f8"), P.tolist(), ROWS, P[::-1][::-1],
    with_wide_indices(), sparse.csr_array(ROWS), sparse.csr_matrix(ROWS, dtype="f4"),
    *(sparse.csr_matrix(ROWS).asformat(name) for name in ("csc", "coo", "lil", "dok", "bsr")),
], ids=lambda form: type(form).__name__)
def test_every_form_of_array_gives_the_exact_values(form):
    model = pydist.Model(form, cost=np.asfortranarray(C, "i2"))
    assert (model.states, model.transitions) == (S, np.count_nonzero(P))
    assert values_of(model) == pytest.approx(exact(C))


@pytest.mark.parametrize("ranks", [1, 4, 11])
def test_what_a_solution_gives(ranks):
    costs = C.copy()
    costs[::2, 1] = costs[:, 2] = np.inf
    solution = pydist.solve(pydist.Model(P, reward=-costs), discount=0.9, ranks=ranks)
    q = -(costs + 0.9 * P @ exact(costs))
    assert abs(solution.values - q.max(axis=1)).max() <= solution.error_bound + 1e-12
    assert solution.policy.tolist() == q.argmax(axis=1).tolist()
    assert solution.q_values() == pytest.approx(q, rel=1e-5)
    assert solution.distribution() == pytest.approx(
        np.linalg.matrix_power(P[STATES, solution.policy], 4096)[0])
    assert solution.gain is None and solution.iterations > 0


def test_pairs_may_come_in_any_order_and_take_new_payoffs():
    state, action = np.divmod(RNG.permutation(S * A)[:-1], A)
    listed = np.full((S, A), np.inf)
    listed[state, action] = C[state, action]
    model = pydist.Model(P[state, action], cost=C[state, action], pairs=(state, action))
    assert values_of(model) == pytest.approx(exact(listed))
    assert values_of(model.with_payoff(C[state, action] ** 2)) == pytest.approx(exact(listed ** 2))


@pytest.mark.parametrize("ranks", [1, 2])
def test_new_payoffs_may_make_actions_available_or_not(ranks):
    first, second = C.copy(), C[::-1].copy()
    first[:, 0] = second[:, 1] = np.inf
    model = pydist.Model(P, cost=first)
    for costs in (first + 1, second, C, first):
        assert values_of(model.with_payoff(costs), init=np.ones(S),
                         ranks=ranks) == pytest.approx(exact(costs))
    assert values_of(model) == pytest.approx(exact(first))


def test_shocks():
    solution = pydist.solve(pydist.Model(P, cost=C), discount=0.9, temperature=2, tolerance=1e-10)
    values = exact(C, lambda q: -2 * logsumexp(-q / 2, axis=1))
    assert solution.values == pytest.approx(values)
    assert solution.choice_probabilities() == pytest.approx(
        softmax(-(C + 0.9 * P @ values) / 2, axis=1))


def fleet(states):
    """Keep an engine, or replace it. The payoffs' two coefficients are to be estimated."""
    start = np.column_stack([np.arange(states), np.zeros(states, int)])
    chain = sum(chance * np.eye(states)[np.minimum(start + miles, states - 1)]
                for miles, chance in enumerate([0.125, 0.5, 0.375]))
    wear = np.column_stack([np.arange(states) / states, np.zeros(states)])
    return chain, np.stack([np.tile([0.0, 1.0], (states, 1)), wear], axis=2)


def logit_slopes(chain, features, guess, discount):
    """The log choice probabilities and their derivatives, by the implicit function theorem."""
    values = np.zeros(len(chain))
    for _ in range(15):
        q = features @ guess + discount * chain @ values
        shares = softmax(-q, axis=1)
        jacobian = np.eye(len(chain)) - discount * np.einsum("sa,san->sn", shares, chain)
        values = values + np.linalg.solve(jacobian, -logsumexp(-q, axis=1) - values)
    dv = np.linalg.solve(jacobian, np.einsum("sa,sak->sk", shares, features))
    return np.log(shares), dv[:, None] - features - discount * chain @ dv


@pytest.mark.parametrize("states, ranks", [(60, 1), (60, 3), (600, 1)])
@pytest.mark.parametrize("discount", [0.9, 0.9999])
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_finite_difference_gives_the_slope_of_a_logit_model(states, ranks, discount, is_warm):
    chain, features = fleet(states)
    guess, step = np.array([5.0, 1.0]), 1e-7
    model = pydist.Model(chain, cost=features @ guess)
    keys = {"discount": discount, "temperature": 1, "ranks": ranks}
    here = pydist.solve(model, **keys)
    slopes = logit_slopes(chain, features, guess, discount)[1]
    for k in range(2):
        there = pydist.solve(model.with_payoff(features @ (guess + step * np.eye(2)[k])),
                             init=here if is_warm else None, **keys)
        change = np.log(there.choice_probabilities() / here.choice_probabilities())
        assert change / step == pytest.approx(slopes[..., k], abs=1e-4, rel=1e-4)
        assert there.iterations <= (4 if is_warm else 12)


def test_bfgs_finds_the_estimate_from_warm_starts():
    chain, features = fleet(60)
    seen = np.exp(logit_slopes(chain, features, [5.0, 1.0], 0.999)[0]) / 60
    model, last = pydist.Model(chain, cost=features[..., 0]), None

    def surprise(guess):
        nonlocal last
        last = pydist.solve(model.with_payoff(features @ guess), discount=0.999, temperature=1,
                            init=last)
        return -np.sum(seen * np.log(last.choice_probabilities()))

    assert optimize.minimize(surprise, [3, 2], method="BFGS").x == pytest.approx([5, 1], rel=2e-3)


def test_a_loose_tolerance_ends_a_logit_solve_early():
    model, keys = pydist.Model(P, cost=C), {"discount": 0.9, "temperature": 2}
    near = pydist.solve(model, **keys).values + 1e-7 * STATES
    assert pydist.solve(model, init=near, tolerance=1e-3, **keys).iterations == 1
    assert pydist.solve(model, init=near, max_iterations=1, **keys).error_bound > 1e-7
    assert pydist.solve(model, init=near, **keys).error_bound < 1e-11


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_given_policy(ranks):
    model, rule = pydist.Model(P, cost=C), STATES % A
    chain, costs = P[STATES, rule], C[STATES, rule]
    assert pydist.evaluate(model, rule, discount=0.9, ranks=ranks).values == pytest.approx(
        np.linalg.solve(np.eye(S) - 0.9 * chain, costs), rel=1e-5)
    total = pydist.evaluate(model, rule, criterion="total", terminal=[0], ranks=ranks)
    assert total.values[1:] == pytest.approx(
        np.linalg.solve(np.eye(S - 1) - chain[1:, 1:], costs[1:]), rel=1e-5)
    finite = {"criterion": "finite", "horizon": 3, "ranks": ranks}
    best = pydist.solve(model, **finite)
    assert best.values[2] == pytest.approx(C.min(axis=1))
    assert best.q_values().min(axis=2) == pytest.approx(best.values)
    assert pydist.evaluate(model, best.policy, **finite).values == pytest.approx(best.values)


def test_rates():
    """A machine fails at the rate 1, is mended at the rate 3, and costs 8 while it is down."""
    model = pydist.Model([[[-1, 1]], [[3, -3]]], cost=[0, 8], rates=True)
    average = pydist.solve(model, criterion="average", initial=0)
    assert (average.gain, *average.values) == pytest.approx([2, 0, 2], abs=1e-5)
    assert pydist.solve(model, discount_rate=1).values == pytest.approx([1.6, 3.2], rel=1e-5)


def test_blocks():
    model = pydist.Model.from_blocks(S, lambda first, last: (P[first:last], -C[first:last]),
                                     objective="max")
    assert values_of(model) == pytest.approx(-exact(C))


def test_exploring():
    def step(state):
        if state[0] in (-2, 2):
            return []
        return [(stake, 1 / stake, [((state[0] + sign * stake, 7), 0.5) for sign in (-1, 1)])
                for stake in (2, 1) if abs(state[0]) + stake <= 2]

    model = pydist.Model.explore((1, 7), step)
    solution = pydist.solve(model, criterion="total", initial=(1, 7))
    assert model.labels == [(place, 7) for place in range(-2, 3)]
    assert solution.values == pytest.approx([0, 1.25, 0.5, 1.25, 0], abs=1e-5)
    assert solution.policy.tolist() == [-1, 1, 2, 1, -1]
    with pytest.raises(ZeroDivisionError):
        pydist.Model.explore((0,), lambda state: 1 / 0)


def test_reading(tmp_path):
    (tmp_path / "m.csv").write_text("here;a;next;p;r\nok;run;worn;1;2\nworn;sell;end;1;0,5\n")
    model = pydist.Model.read(tmp_path / "m.csv", columns={"state": "here"}, terminal="end")
    assert (model.labels, model.action_labels) == (["ok", "worn", "end"], ["run", "sell"])
    assert pydist.evaluate(model, ["run", "sell", ""], discount=0.5).values == pytest.approx(
        [2.25, 0.5, 0], abs=1e-5)


@pytest.mark.parametrize("ranks", [1, 2])
def test_reaching_a_goal(tmp_path, ranks):
    (tmp_path / "m.csv").write_text("s,a,next,p\n0,0,1,0.25\n0,0,2,0.75\n1,0,1,1\n2,0,2,1\n")
    model = pydist.Model.read(tmp_path / "m.csv", criterion="reach", goal=2)
    assert pydist.solve(model, ranks=ranks).values == pytest.approx([0.75, 0, 1])
    with pytest.raises(ValueError, match="another goal"):
        pydist.solve(model, goal=1)


def test_a_model_in_the_prism_language(tmp_path):
    (tmp_path / "m.nm").write_text("mdp const int N; module m x : [0..N]; [] x < N -> (x' = x + 1);"
                                   " endmodule rewards x < N : 1; endrewards")
    with pytest.warns(pydist.DistWarning, match="no command can fire in 1 state"):
        model = pydist.Model.read(tmp_path / "m.nm", constants={"N": 2})
    assert pydist.solve(model, discount=0.5).values == pytest.approx([1.5, 1, 0], abs=1e-5)


@pytest.mark.parametrize("call, message", [
    (lambda m: pydist.Model(P / 2, cost=C), "state 0, action 0 sum to 0.5, not 1"),
    (lambda m: pydist.Model(P, cost=C.T), "shape is \\(3, 9\\)"),
    (lambda m: pydist.Model(P.swapaxes(0, 1), cost=C), "shape is \\(3, 9, 9\\)"),
    (lambda m: pydist.Model(P), "either cost= or reward="),
    (lambda m: pydist.Model(P + 0j, cost=C), "not real numbers"),
    (lambda m: pydist.Model(P, cost=C + np.inf), "state 0 has no action"),
    (lambda m: pydist.Model(P[:, 0], cost=C[:, 0], pairs=([0] * S, [0] * S)), "is repeated"),
    (lambda m: m.with_payoff(C * np.nan), "the cost for state 0, action 0 is nan"),
    (lambda m: pydist.Model.read("absent.csv"), "absent.csv"),
    (lambda m: pydist.Model.explore((0,), lambda s: [(0, 1, [((0, 0), 1)])]), "has 2 integers"),
    (lambda m: pydist.solve(m), "needs a discount.*\n.*set model.discount, or"),
    (lambda m: pydist.solve(m, discount=1.5), "discount"),
    (lambda m: pydist.solve(m, discont=0.5), "no key discont"),
    (lambda m: pydist.solve(m, discount=0.5, init=[1, 2]), "2 items"),
    (lambda m: pydist.evaluate(m, [3] * S, discount=0.5), "action 3 in state 0"),
])
def test_bad_input_is_a_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(pydist.Model(P, cost=C))


def test_no_answer_raises():
    with pytest.raises(pydist.NotConverged, match="cap of 2 iterations"):
        values_of(pydist.Model(P, cost=C), method="value-iteration", max_iterations=2)


@pytest.mark.parametrize("keys", [{}, {"ranks": 2}, {"temperature": 1}])
def test_another_thread_runs_meanwhile_and_its_ctrl_c_stops_the_solve(keys):
    ring = sparse.csr_matrix(np.roll(np.eye(1000), 1, axis=1))
    model = pydist.Model(ring, cost=np.arange(1000.0))
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        pydist.solve(model, discount=1 - 1e-9, method="value-iteration", max_iterations=1e12,
                     tolerance=1e-4, **keys)
    assert pydist.solve(model, discount=0).values[5] == 5


def test_the_bias_is_0_at_the_last_state_though_the_states_are_renumbered():
    states = 24_000
    place = np.arange(states)
    number = np.random.default_rng(0).permutation(states)
    next_places = np.concatenate([np.maximum(place - 1, 0), np.minimum(place + 1, states - 1)])
    P = sparse.csr_matrix((np.repeat([0.7, 0.3], states),
                           (np.tile(number, 2), number[next_places])))
    model = pydist.Model(P, cost=np.argsort(number)[:, None] / states)
    assert pydist.solve(model, criterion="average", ranks=2).values[-1] == 0


def test_logit_values_may_all_be_0():
    model = pydist.Model([[[1.0], [1.0]]], cost=[[0, 1]])
    assert pydist.solve(model, discount=0.9, temperature=1e-3).values == pytest.approx([0])
