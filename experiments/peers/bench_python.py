"""Time pydist: large models beside the command and QuantEcon, and re-solves beside NumPy.

Each peer does what its users would: it starts from the same arrays, and re-solves from the last
answer, with dense or sparse algebra, whichever is faster.
"""

import argparse
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

import vi_runs
import mdp_models
from bench_vi import CAP_SECONDS, HERE, run_json
from vi_runs import heading, row
from conda_peers import python_with
from python_shocks import shock_models

sys.path[:0] = [str(vi_runs.BUILD / "release/python"), str(Path(__file__).parents[1] / "python")]
import engines  # noqa: E402
import pydist  # noqa: E402
from python_distribution import distributions  # noqa: E402

Reals = NDArray[np.float64]
REPEATS = 3
GUESSES = 200


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def large_models(families: list[str]) -> None:
    heading("Seconds from arrays to values, at 200,000 states and discount 0.99", "model", "pydist",
            "the command's total", "ratio", "QuantEcon", "ratio")
    to_command, to_peer = [], []
    for family in families:
        folder = vi_runs.model_folder(family)
        P, costs = mdp_models.FAMILIES[family](vi_runs.STATES, np.random.default_rng(1))

        def solve() -> Reals:
            return pydist.solve(pydist.Model(P, cost=costs), discount=0.99).values

        flags = ["--model", folder, "--discount", 0.99]
        rounds = [(seconds(solve), vi_runs.solved(*flags)["seconds"]["total"])
                  for _ in range(REPEATS)]
        ours, command = (float(statistics.median(times)) for times in zip(*rounds))
        values, saved = solve(), vi_runs.CACHE / "peer-values.npy"
        error = 1e-6 * abs(values).max()
        peer = run_json(python_with("quantecon"), HERE / "quantecon_vi.py",
                        folder, 0.99, error, CAP_SECONDS, saved)
        if peer["seconds"] and abs(np.load(saved) - values).max() > 2 * error:
            sys.exit(f"{family}: the two answers differ")
        theirs = peer["construction"] + (peer["seconds"] or CAP_SECONDS)
        over = "" if peer["seconds"] else ">"
        to_command.append(command / ours)
        to_peer.append(theirs / ours)
        row(family, f"{ours:.3f}", f"{command:.3f}", f"{to_command[-1]:.2f}", f"{over}{theirs:.2f}",
            f"{over}{to_peer[-1]:.1f}")
    mean = statistics.geometric_mean
    row("geometric mean", "", "", f"{mean(to_command):.2f}", "", f"{mean(to_peer):.1f}")


def solve_linear(chain: Any, right: Reals) -> Reals:
    if sparse.issparse(chain):
        return np.asarray(spsolve(sparse.identity(len(right)) - engines.DISCOUNT * chain, right))
    return np.linalg.solve(np.eye(len(right)) - engines.DISCOUNT * chain, right)


def policy_iteration(P: Any, costs: Reals, values: Reals) -> Reals:
    first_rows, last = costs.shape[1] * np.arange(len(values)), None
    while True:
        policy = (costs + engines.DISCOUNT * (P @ values).reshape(costs.shape)).argmin(axis=1)
        if np.array_equal(policy, last):  # type: ignore[arg-type]
            return values
        values = solve_linear(P[first_rows + policy], costs.ravel()[first_rows + policy])
        last = policy


def newton(P: Any, costs: Reals, values: Reals) -> Reals:
    keep, replace = P[0::2], P[1::2]
    while True:
        q = costs + engines.DISCOUNT * (P @ values).reshape(costs.shape)
        backed_up = -np.logaddexp(-q[:, 0], -q[:, 1])
        change, horizon = backed_up - values, engines.DISCOUNT / (1 - engines.DISCOUNT)
        answer = backed_up + horizon * (change.max() + change.min()) / 2
        if horizon * np.ptp(change) / 2 <= 1e-6 * abs(answer).max():
            return np.asarray(answer)
        shares = np.exp(backed_up[:, None] - q)
        chain = (sparse.diags(shares[:, 0]) @ keep + sparse.diags(shares[:, 1]) @ replace
                 if sparse.issparse(P) else shares[:, :1] * keep + shares[:, 1:] * replace)
        values = values + solve_linear(chain, change)


def re_solves() -> None:
    heading("Microseconds for a re-solve of engine replacement, 175 states, discount 0.9999",
            "model", "pydist", "dense peer", "sparse peer", "ratio to the faster")
    P, rng = engines.transitions(), np.random.default_rng(1)
    guesses = [engines.costs(engines.TRUE_COSTS * rng.uniform(0.9, 1.1, 2)) for _ in range(GUESSES)]
    model = pydist.Model(P, cost=guesses[0])

    def follow(solve: Callable[[Reals, Reals], Reals]) -> Reals:
        values = np.zeros(engines.STATES)
        for costs in guesses:
            values = solve(costs, values)
        return values

    for name, peer, temperature in (("plain", policy_iteration, None), ("logit", newton, 1)):
        def ours(costs: Reals, values: Reals) -> Reals:
            return pydist.solve(model.with_payoff(costs), discount=engines.DISCOUNT,
                                temperature=temperature, init=values).values

        solvers: list[Any] = [ours, partial(peer, P.toarray()), partial(peer, P)]
        if not all(np.allclose(follow(ours), follow(other), rtol=3e-6) for other in solvers[1:]):
            sys.exit(f"{name}: the answers differ")
        rounds = [[seconds(partial(follow, solve)) for solve in solvers] for _ in range(REPEATS)]
        times = [1e6 * statistics.median(column) / GUESSES for column in zip(*rounds)]
        row(name, *(f"{each:.0f}" for each in times), f"{min(times[1:]) / times[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["large", "small", "distribution", "shocks"],
                        help="default: all")
    parser.add_argument("--family", action="append", choices=mdp_models.FAMILIES,
                        help="default: all")
    args = parser.parse_args()
    vi_runs.CACHE.mkdir(parents=True, exist_ok=True)
    if args.part in (None, "large"):
        large_models(args.family or list(mdp_models.FAMILIES))
    if args.part in (None, "small"):
        re_solves()
    if args.part in (None, "distribution"):
        distributions()
    if args.part in (None, "shocks"):
        shock_models()


if __name__ == "__main__":
    main()
