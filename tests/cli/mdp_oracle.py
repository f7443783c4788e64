"""Reads models and judges policies with NumPy alone, sharing nothing with the product."""

import csv
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


@dataclass
class Model:
    """`transitions` has row s * len(actions) + a, which is empty for an unavailable action."""

    states: list
    actions: list
    transitions: sparse.csr_matrix
    payoffs: np.ndarray

    def under(self, stage):
        """The chain and payoffs of a policy, given as {state: (value, action)}."""
        number = {action: a for a, action in enumerate(self.actions)}
        rows = [s * len(number) + number[stage[state][1]] for s, state in enumerate(self.states)]
        chain = self.transitions[rows].astype(float)
        sums = np.asarray(chain.sum(axis=1)).ravel()
        assert np.allclose(sums, 1, atol=1e-4), "the policy takes an unavailable action"
        return sparse.diags(1 / sums) @ chain, self.payoffs.ravel()[rows]


def numbered(transitions, payoffs):
    states, actions = ([str(i) for i in range(count)] for count in payoffs.shape)
    return Model(states, actions, sparse.csr_matrix(transitions), payoffs)


def read_table(path):
    _, *rows = csv.reader(path.read_text().splitlines())
    states, actions = (list(dict.fromkeys(row[i] for row in rows)) for i in (0, 1))
    transitions = np.zeros((len(states), len(actions), len(states)))
    payoffs = np.zeros(transitions.shape[:2])
    for state, action, next_state, chance, payoff in rows:
        row = states.index(state), actions.index(action)
        transitions[row][states.index(next_state)] += float(chance)
        payoffs[row] += float(chance) * float(payoff)
    return Model(states, actions, sparse.csr_matrix(transitions.reshape(-1, len(states))), payoffs)


def read_petsc_matrix(path):
    data = path.read_bytes()
    _, rows, columns, entries = np.frombuffer(data, ">i4", 4)
    starts = np.cumsum([0, *np.frombuffer(data, ">i4", rows, 16)])
    indices = np.frombuffer(data, ">i4", entries, 16 + 4 * rows).astype(int)
    values = np.frombuffer(data, ">f8", entries, 16 + 4 * (rows + entries)).astype(float)
    return sparse.csr_matrix((values, indices, starts), shape=(rows, columns))


def read_petsc(folder):
    return numbered(read_petsc_matrix(folder / "P.bin"),
                    read_petsc_matrix(folder / "g.bin").toarray())


def read_spaceship(folder):
    *arrays, shape = (np.load(folder / f"P_{part}.npy")
                      for part in ("data", "indices", "indptr", "shape"))
    stars = int(np.load(folder / "parameters.npz")["number_stars"])
    actions = shape[0] // shape[1]
    fuel, goal, star, action = np.indices((shape[1] // stars**2, stars, stars, actions))
    costs = np.select([(star == goal) & (action == 0), fuel == 0, action > 0], [-100., 100., 5.])
    return numbered(sparse.csr_matrix(tuple(arrays), shape=shape), costs.reshape(shape[1], -1))


def read_npz(path):
    arrays = np.load(path)
    cube = arrays["Q"] if "Q" in arrays else arrays["P"].swapaxes(0, 1)
    return numbered(cube.reshape(-1, len(cube)), arrays["R"])


READERS = {"csv": read_table, "petsc": read_petsc, "spaceship": read_spaceship, "npz": read_npz}


def read_solution(folder):
    """A {state: (value, action)} for each stage."""
    stages = {}
    with open(folder / "solution.csv", newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            stage = stages.setdefault(row.get("stage"), {})
            stage[row["state"]] = float(row["value"]), row["action"]
    return list(stages.values())


def earned(model, stages, criterion, discount):
    """What the policy earns from each state: its value, or under `average` its gain."""
    if criterion == "finite":
        values = np.zeros(len(model.states))
        for stage in reversed(stages):
            chain, payoffs = model.under(stage)
            values = payoffs + discount * (chain @ values)
        return values
    chain, payoffs = model.under(stages[0])
    identity = sparse.identity(len(payoffs))
    if criterion == "discounted":
        return spsolve((identity - discount * chain).tocsc(), payoffs)
    steps = 2**20
    power = chain if criterion == "total" else (identity + chain) / 2
    total = payoffs
    for _ in range(steps.bit_length() - 1):
        total, power = total + power @ total, power @ power
    return total if criterion == "total" else power @ payoffs


def optimal_values(model, discount):
    """Of costs, by policy iteration."""
    count = len(model.states)
    usable = np.asarray(abs(model.transitions).sum(axis=1)).reshape(count, -1) > 0
    values = np.zeros(count)
    for _ in range(50):
        costs = model.payoffs + discount * (model.transitions @ values).reshape(count, -1)
        best = np.where(usable, costs, np.inf).argmin(axis=1)
        policy = {state: (0, model.actions[a]) for state, a in zip(model.states, best)}
        values = earned(model, [policy], "discounted", discount)
    return values
