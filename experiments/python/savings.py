"""A savings economy after Aiyagari (1994): find the interest rate at which households hold just the
capital that firms want. Only the rewards depend on the rate, so the model is built once."""

import numpy as np
from numpy.typing import NDArray

import pydist

DISCOUNT, CAPITAL_SHARE, DEPRECIATION = 0.96, 0.36, 0.08
ASSETS = np.linspace(0, 40, 200)
INCOMES = np.array([0.4, 1.6])
INCOME_CHAIN = np.array([[0.9, 0.1], [0.1, 0.9]])

# A state is (income, assets), and an action is next year's assets.
HELD = np.tile(ASSETS, len(INCOMES))
AFTER = np.arange(len(HELD)).reshape(len(INCOMES), -1).repeat(len(ASSETS), axis=0)


def capital_wanted(rate: float) -> float:
    return float((CAPITAL_SHARE / (rate + DEPRECIATION)) ** (1 / (1 - CAPITAL_SHARE)))


def utility(rate: float) -> NDArray[np.float64]:
    """Of each state and action; -inf where the household cannot afford to save that much."""
    wage = (1 - CAPITAL_SHARE) * capital_wanted(rate) ** CAPITAL_SHARE
    cash = wage * np.repeat(INCOMES, len(ASSETS)) + (1 + rate) * HELD
    consumption = cash[:, None] - ASSETS
    rewards = np.full(consumption.shape, -np.inf)
    np.log(consumption, out=rewards, where=consumption > 0)
    return rewards


def main() -> None:
    low, high, values = 0.0, 1 / DISCOUNT - 1, None
    model = pydist.Model.from_shocks(AFTER, (INCOME_CHAIN, np.eye(len(ASSETS))), reward=utility(0))
    while high - low > 1e-5:
        rate = (low + high) / 2
        solution = pydist.solve(model.with_payoff(utility(rate)), discount=DISCOUNT, init=values)
        values, saved = solution.values, solution.distribution() @ HELD
        low, high = (low, rate) if saved > capital_wanted(rate) else (rate, high)
    print(f"interest rate {rate:.4f}, capital saved {saved:.2f}, wanted {capital_wanted(rate):.2f}")


if __name__ == "__main__":
    main()
