"""Time Model.from_shocks beside the solvers that a researcher writes by hand.

Each run is a process of its own, so that its peak memory is that of the whole job.
"""

import json
import subprocess
import sys
import time
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats
from scipy.sparse.linalg import spsolve

Reals = NDArray[np.float64]
STOCK_DISCOUNT, SAVINGS_DISCOUNT, CAPITAL_SHARE, DEPRECIATION = 0.99, 0.96, 0.36, 0.08


def perishables(life: int, levels: int) -> tuple[Any, Reals, Reals]:
    """A state is (in transit, stock by age). Gives how stock ages, and the two kinds of cost."""
    most_demand, stocks = 25, levels**life
    chances = np.diff(np.r_[0, stats.gamma.cdf(np.arange(most_demand) + 0.5, 4), 1])
    stock = np.indices((levels,) * life, dtype=np.int8).reshape(life, -1)  # sold youngest first
    aging, cost = sparse.csr_matrix((stocks, stocks // levels)), np.zeros(stocks)
    for demand, chance in enumerate(chances):
        left = np.clip(np.cumsum(stock, 0) - demand, 0, stock)
        cost += chance * (5 * np.maximum(demand - stock.sum(0), 0) + 7 * left[-1]
                          + left[:-1].sum(0))
        kept = np.ravel_multi_index(tuple(left[:-1]), (levels,) * (life - 1))
        aging += sparse.csr_matrix((np.full(stocks, chance), kept, np.arange(stocks + 1)),
                                   shape=aging.shape)
    return aging, np.tile(cost, levels), 3.0 * np.arange(levels)


def inventory_pydist(life: int, levels: int) -> float:
    import pydist
    aging, cost, prices = perishables(life, levels)
    model = pydist.Model.from_shocks(
        (np.arange(len(cost))[:, None], np.arange(levels) * len(cost)),
        (sparse.identity(levels**2), aging), cost=(cost[:, None], prices))
    return float(pydist.solve(model, discount=STOCK_DISCOUNT).values[0])


def inventory_numpy(life: int, levels: int) -> float:
    """Value iteration with MacQueen's bounds, to 1e-6 of the largest value."""
    aging, cost, prices = perishables(life, levels)
    scale, values = STOCK_DISCOUNT / (1 - STOCK_DISCOUNT), np.zeros((levels, aging.shape[0]))
    while True:
        ordered = (prices[:, None] + STOCK_DISCOUNT * values).reshape(levels**2, -1)
        ahead = (aging @ np.ascontiguousarray(ordered.T)).reshape(-1, levels, levels)
        change = ahead.min(1).T + cost.reshape(values.shape) - values
        values += change
        if scale * np.ptp(change) / 2 < 1e-6 * (values.max() + scale * change.mean()):
            return float(values[0, 0] + scale * (change.max() + change.min()) / 2)


class Economy:
    """After Aiyagari (1994). A state is (income, assets), and the choice is the next assets."""

    def __init__(self, assets: int, incomes: int) -> None:
        self.grid = 80 * np.linspace(0, 1, assets) ** 2
        self.labour = np.exp(np.linspace(-1, 1, incomes) * 0.2 * np.sqrt(incomes - 1))
        self.chain = np.array([  # Rouwenhorst's method: a sum of two-state chains
            np.convolve(stats.binom.pmf(range(high + 1), high, 0.95),
                        stats.binom.pmf(range(incomes - high), incomes - 1 - high, 0.05))
            for high in range(incomes)])
        self.first_of_income = np.repeat(np.arange(incomes) * assets, assets)

    def clearing_rate(self, shares_at: Callable[[Reals], Reals]) -> float:
        """By bisection. `shares_at` takes the states' cash, and gives their distribution."""
        low, high = 0.0, 1 / SAVINGS_DISCOUNT - 1
        for _ in range(15):
            rate = (low + high) / 2
            wanted = (CAPITAL_SHARE / (rate + DEPRECIATION)) ** (1 / (1 - CAPITAL_SHARE))
            wage = (1 - CAPITAL_SHARE) * wanted**CAPITAL_SHARE
            cash = wage * self.labour[:, None] + (1 + rate) * self.grid
            saved = shares_at(cash).reshape(cash.shape).sum(0) @ self.grid
            low, high = (low, rate) if saved > wanted else (rate, high)
        return rate


def savings_pydist(assets: int, incomes: int) -> float:
    import pydist
    economy, utility = Economy(assets, incomes), np.empty((incomes * assets, assets))
    model = values = None

    def shares_at(cash: Reals) -> Reals:
        nonlocal model, values
        np.subtract(cash.reshape(-1, 1), economy.grid, out=utility)
        with np.errstate(divide="ignore"):
            np.divide(-0.5, np.square(utility.clip(0, out=utility), out=utility), out=utility)
        if model is None:
            model = pydist.Model.from_shocks(
                (economy.first_of_income[:, None], np.arange(assets)),
                (economy.chain, sparse.identity(assets)), reward=utility)
        else:
            model = model.with_payoff(utility)
        solution = pydist.solve(model, discount=SAVINGS_DISCOUNT, init=values)
        values = solution.values
        return solution.distribution()

    return economy.clearing_rate(shares_at)


def monotone_howard(cash: Reals, grid: Reals, chain: Reals, values: Reals) -> Any:
    """Updates the values, and gives the policy. It relies on concavity, and proves no bound."""
    policy, reward = np.zeros(cash.shape, np.int64), np.zeros(cash.shape)
    while True:
        ahead, change = SAVINGS_DISCOUNT * (chain @ values), 0.0
        for income in range(len(chain)):
            choice = 0
            for held in range(len(grid)):
                have = cash[income, held]
                now = -0.5 / (have - grid[choice]) ** 2
                while choice + 1 < len(grid) and grid[choice + 1] < have:
                    other = -0.5 / (have - grid[choice + 1]) ** 2
                    if other + ahead[income, choice + 1] <= now + ahead[income, choice]:
                        break
                    choice, now = choice + 1, other
                policy[income, held], reward[income, held] = choice, now
                change = max(change, abs(now + ahead[income, choice] - values[income, held]))
        if change < 1e-6 * (1 - SAVINGS_DISCOUNT) * np.abs(values).max():
            return policy
        for _ in range(30):
            for income in range(len(chain)):
                values[income] = reward[income] + ahead[income][policy[income]]
            ahead = SAVINGS_DISCOUNT * (chain @ values)


def savings_numba(assets: int, incomes: int) -> float:
    import numba
    economy, solve = Economy(assets, incomes), numba.njit(cache=True)(monotone_howard)
    values = np.zeros((incomes, assets))
    shock = sparse.kron(economy.chain, sparse.identity(assets), format="csr")

    def shares_at(cash: Reals) -> Reals:
        policy = solve(cash, economy.grid, economy.chain, values).ravel()
        stays = (1 + 1e-12) * sparse.identity(cash.size)
        shares = spsolve(stays - shock[economy.first_of_income + policy].T, np.ones(cash.size))
        return np.asarray(shares / shares.sum())

    return economy.clearing_rate(shares_at)


def shock_models() -> None:
    from conda_peers import python_with
    from vi_runs import BUILD, heading, row

    def run(python: Any, solver: str, *size: int) -> Any:
        words = [python, __file__, BUILD / "release/python", solver, *size]
        return json.loads(subprocess.check_output(list(map(str, words))))

    heading("CPU seconds and peak memory of a choice and a shock, with building but not imports",
            "model", "pydist", "MB", "by hand", "MB", "ratio", "with imports")
    for name, kind, peer, size, repeats in (
            ("inventory, a million states", "inventory", "numpy", (5, 10), 3),
            ("savings, 500 x 7, 15 rates", "savings", "numba", (500, 7), 7),
            ("savings, 2,000 x 11, 15 rates", "savings", "numba", (2000, 11), 1)):
        python = python_with("quantecon") if peer == "numba" else sys.executable
        if peer == "numba":
            run(python, "savings_numba", 20, 3)  # compiles it
        pairs = [(run(sys.executable, f"{kind}_pydist", *size),
                  run(python, f"{kind}_{peer}", *size)) for _ in range(repeats)]
        ours, theirs = (np.median(runs, axis=0) for runs in zip(*pairs))
        if not np.isclose(ours[0], theirs[0], rtol=1e-3 if peer == "numba" else 1e-5):
            sys.exit(f"{name}: the answers differ")
        row(name, f"{ours[1]:.2f}", f"{ours[2]:.0f}", f"{theirs[1]:.2f}", f"{theirs[2]:.0f}",
            f"{theirs[1] / ours[1]:.2f}", f"{theirs[3] / ours[3]:.2f}")


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    __import__(sys.argv[2].split("_")[1])
    start = time.process_time()
    answer = globals()[sys.argv[2]](*map(int, sys.argv[3:]))
    # ru_maxrss would include the peak of the parent process.
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    end = time.process_time()
    print(json.dumps([answer, end - start, peak * 1024 / 1e6, end]))
