"""An inventory with lost sales and a lead time of one week. Each rank holds only its own block.

usage: mpirun -n 2 python3 inventory.py
"""

import numpy as np
from mpi4py import MPI
from scipy import stats

import pydist

LEVELS, ORDERS, DEMANDS = 60, np.arange(20), np.arange(25)
CHANCES = stats.poisson.pmf(DEMANDS, 6) / stats.poisson.cdf(DEMANDS[-1], 6)
ORDERING, HOLDING, LOST_SALE = 10, 0.5, 9


def main() -> None:
    states = np.arange(LEVELS * len(ORDERS))[:, None]
    stock, coming = np.divmod(states, len(ORDERS))  # a state is (stock, the order on its way)
    left = stock - DEMANDS
    running = np.where(left > 0, HOLDING * left, -LOST_SALE * left) @ CHANCES
    restocked = np.zeros((len(states), LEVELS))
    np.add.at(restocked, (states, np.minimum(left.clip(0) + coming, LEVELS - 1)), CHANCES)
    model = pydist.Model.from_shocks(
        (states * len(ORDERS), ORDERS), (restocked, np.eye(len(ORDERS))),
        cost=(running[:, None], ORDERING * (ORDERS > 0)), comm=MPI.COMM_WORLD)
    best = pydist.solve(model, criterion="average")
    rule = pydist.evaluate(model, np.where(stock + coming < 12, 15, 0)[:, 0], criterion="average")
    if MPI.COMM_WORLD.rank == 0:
        print(f"a week costs {best.gain:.4f} at best, and {rule.gain:.4f} by ordering 15 below 12")


if __name__ == "__main__":
    main()
