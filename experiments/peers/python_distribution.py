"""Time Solution.distribution() beside SciPy's splu, on the chains of a savings economy."""

import sys
import time
from typing import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats
from scipy.sparse.linalg import splu

import pydist
from vi_runs import heading, row

Reals = NDArray[np.float64]
SHOCKS, STAY, INTEREST, DISCOUNT = 7, 0.95, 0.03, 0.96


def savings_chain(assets: int) -> sparse.csr_matrix:
    """Households' moves between (income, assets), by the method of endogenous grid points."""
    wages = np.exp(np.linspace(-1, 1, SHOCKS) * 0.2 * np.sqrt(SHOCKS - 1))
    incomes = np.array([  # Rouwenhorst's method
        np.convolve(stats.binom.pmf(range(high + 1), high, STAY),
                    stats.binom.pmf(range(SHOCKS - high), SHOCKS - 1 - high, 1 - STAY))
        for high in range(SHOCKS)])
    grid = 80 * np.linspace(0, 1, assets) ** 2
    cash = wages[:, None] + (1 + INTEREST) * grid
    saved = np.zeros_like(cash)
    for _ in range(300):
        needed = grid + (DISCOUNT * (1 + INTEREST) * incomes @ (cash - saved) ** -3.0) ** (-1 / 3)
        saved = np.array([np.interp(held, knots, grid) for held, knots in zip(cash, needed)])
    nearest = np.rint(np.sqrt(saved / 80) * (assets - 1)).astype(int)
    after = nearest + assets * np.arange(SHOCKS)[:, None]
    return sparse.kron(incomes, sparse.identity(assets), format="csr")[after.ravel()]


def by_splu(P: sparse.csr_matrix) -> Reals:
    """Fixes the share of the first state, to which the poorest return."""
    balance = (sparse.identity(P.shape[0]) - P).T.tocsc()
    shares = np.r_[1, splu(balance[1:, 1:]).solve(-balance[1:, 0].toarray().ravel())]
    return np.asarray(shares / shares.sum())


def timed(find: Callable[[], Reals], repeats: int) -> tuple[float, Reals]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        shares = find()
        times.append(time.process_time() - start)
    return min(times), shares


def distributions() -> None:
    heading("The long-run distribution of a savings economy, in CPU seconds",
            "states", "pydist", "splu", "ratio")
    for assets, repeats in ((500, 20), (14_286, 1)):
        P = savings_chain(assets)
        solution = pydist.solve(pydist.Model(P, cost=np.zeros(P.shape[0])), discount=DISCOUNT)
        ours, found = timed(solution.distribution, repeats)
        theirs, expected = timed(lambda: by_splu(P), repeats)
        if np.abs(found - expected).sum() > 1e-9:
            sys.exit("the distributions differ")
        row(f"{P.shape[0]:,}", f"{ours:.4f}", f"{theirs:.4f}", f"{theirs / ours:.1f}")


if __name__ == "__main__":
    distributions()
