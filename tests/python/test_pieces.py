"""A savings-like chain: built in pieces, and its distribution against SciPy's factors."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import pydist


def savings_chain(assets, shocks=5):
    rng = np.random.default_rng(assets)
    incomes = 0.8 * np.eye(shocks) + 0.2 * rng.dirichlet(np.ones(shocks), shocks)
    saved = 0.9 * np.arange(assets) + np.linspace(0, 0.099 * assets, shocks)[:, None]
    after = saved.astype(int) + assets * np.arange(shocks)[:, None]
    return sparse.kron(incomes, sparse.identity(assets), format="csr")[after.ravel()]


@pytest.mark.parametrize("rates", [False, True])
def test_blocks_are_asked_for_in_pieces(rates):
    P, asked = savings_chain(600), []
    costs = np.random.default_rng(0).random(P.shape[0])

    def block(first, last):
        asked.append((first, last))
        return P[first:last], costs[first:last]

    keys = {"discount_rate": 0.1} if rates else {"discount": 0.9}
    pieces = pydist.solve(pydist.Model.from_blocks(len(costs), block, rates=rates), **keys)
    assert len(asked) > 1
    assert [state for piece in asked for state in range(*piece)] == list(range(len(costs)))
    assert (pieces.values == pydist.solve(pydist.Model(P, cost=costs, rates=rates),
                                          **keys).values).all()


@pytest.mark.parametrize("assets", [40, 600, 2000])
def test_the_distribution_of_a_savings_chain(assets):
    P = savings_chain(assets)
    balance = (sparse.identity(P.shape[0]) - P).T.tocsc()
    shares = np.r_[1, spsolve(balance[1:, 1:], -balance[1:, 0].toarray().ravel())]
    solution = pydist.solve(pydist.Model(P, cost=np.ones(P.shape[0])), discount=0.5)
    assert abs(solution.distribution() - shares / shares.sum()).sum() < 1e-9
