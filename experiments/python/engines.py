"""Engine replacement after Rust (1987): simulate a fleet, then recover its costs by maximum
likelihood, with the logit model solved anew for every guess."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

import pydist

STATES, DISCOUNT = 175, 0.9999
MILES = np.array([0.1, 0.5, 0.4])  # the chance of covering 0, 1 or 2 bins in a month
TRUE_COSTS = np.array([10.0, 2.5])  # of a new engine, and of upkeep for each 1,000 bins


def transitions() -> sparse.csr_matrix:
    """Action 0 keeps the engine, and action 1 replaces it."""
    start = np.column_stack([np.arange(STATES), np.zeros(STATES, int)]).ravel()
    reached = np.minimum(start[:, None] + np.arange(len(MILES)), STATES - 1)
    rows = np.repeat(np.arange(2 * STATES), len(MILES))
    return sparse.csr_matrix((np.tile(MILES, 2 * STATES), (rows, reached.ravel())))


def costs(guess: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.column_stack([guess[1] * np.arange(STATES) / 1000, np.full(STATES, guess[0])])


def main() -> None:
    model = pydist.Model(transitions(), cost=costs(TRUE_COSTS))
    truth = pydist.solve(model, discount=DISCOUNT, temperature=1)
    shares = truth.distribution()[:, None] * truth.choice_probabilities()
    months = np.random.default_rng(1).multinomial(200_000, shares.ravel()).reshape(STATES, 2)

    def surprise(guess: NDArray[np.float64]) -> float:
        solution = pydist.solve(model.with_payoff(costs(guess)), discount=DISCOUNT, temperature=1,
                                init=truth.values)
        return float(-np.sum(months * np.log(solution.choice_probabilities())) / months.sum())

    found = optimize.minimize(surprise, [5.0, 1.0], method="BFGS", options={"gtol": 1e-7})
    print(f"engine {found.x[0]:.2f}, upkeep {found.x[1]:.2f}, after {found.nfev} solves")


if __name__ == "__main__":
    main()
