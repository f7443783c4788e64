"""multi(...) on random models, against a linear program. Each written policy is evaluated in
fractions."""

import json
import random
import subprocess
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from controllers import chain_under, read_moves
from models import condition, draw_chances, literal
from occupancy import FORMULAS, STEPS, SUMS, Objective, Program, watched
from oracle import INF, ONE, ZERO, Choice, end_components
from test_properties import SEEDS

TOLERANCE = Fraction(1, 10**6)
BLUR = 1e-8  # of the linear program


class Case:
    """A model, some objectives, and thresholds near the values of some policy."""

    def __init__(self, dist, monkeypatch, seed, asked):
        monkeypatch.setenv("DIST_TEST_THRESHOLDS", str(seed % 5))
        self.dist, self.rng = dist, random.Random(3 * seed + asked)
        rng = self.rng
        self.draw_model()
        self.objectives = [self.draw_objective() for _ in range(asked + rng.randint(asked < 2, 2))]
        self.counts = any(str(STEPS) in o.path for o in self.objectives)
        self.nodes, self.product = self.watch(self.mdp, [(s,) for s in range(len(self.mdp))])
        self.limits, self.is_strict, self.is_met = {}, set(), True
        witness = [[rng.choice(choices)] for choices in self.product]
        places = [(*node.place, k) for k, node in enumerate(self.nodes)]
        values = self.values_in(*self.watch(witness, places))
        for k, objective in list(enumerate(self.objectives))[asked:]:
            value = values[k]
            if value == INF or value.denominator > 10**9 or rng.random() < 0.5:
                self.is_met = False
                value = Fraction(round(10 * min(value, 9)) + rng.randint(-2, 2), 10)
                value = min(max(value, ZERO), ONE if objective.operator == "P" else INF)
                self.is_strict |= {k} if rng.random() < 0.3 else set()
            self.limits[k] = value
        self.text = f"multi({', '.join(map(self.text_of, range(len(self.objectives))))})"

    def draw_model(self):
        rng = self.rng
        size = rng.randint(4, 9)

        def choice(state, k):
            targets = sorted({min(max(state + rng.randint(-2, 3), 0), size - 1)
                              for _ in range(rng.randint(1, 3))})
            return Choice(f"a{k}", dict(zip(targets, draw_chances(rng, "tame", len(targets)))))

        mdp = [[choice(state, k) for k in range(rng.choice([1, 2, 2, 3]))] for state in range(size)]
        ends = rng.sample(range(size - 3, size), rng.randint(1, 3))
        for state in ends:
            mdp[state] = [Choice("a0", {state: ONE})]
        # The second reward is finite under every policy.
        self.mdp = [[replace(c, reward=np.array([rng.choice([0, 1, 3]) * (s not in ends) * ONE,
                                                 rng.randint(0, 4) * (c not in inside) * ONE / 3]))
                     for c in choices]
                    for s, (choices, inside) in enumerate(zip(mdp, end_components(mdp)))]
        self.goal = {*rng.sample(range(1, size), 1), *rng.sample(ends, rng.randint(0, len(ends)))}
        self.safe = set(range(size)) - set(rng.sample(range(1, size), 2))
        rows = [(f"[{c.action}] s={s}", c) for s, choices in enumerate(self.mdp) for c in choices]
        lines = ["mdp module m", f"s : [0..{size - 1}];"]
        lines += [f"{guard} -> " + " + ".join(f"{p}:(s'={t})" for t, p in c.to.items()) + ";"
                  for guard, c in rows]
        lines += ["endmodule", f'label "goal" = {condition(self.goal)};',
                  f'label "safe" = {condition(self.safe)};']
        for k in range(2):
            lines += ["rewards", *(f"{guard} : {c.reward[k]};" for guard, c in rows), "endrewards"]
        (self.dist.folder / "m.prism").write_text("\n".join(lines))

    def draw_objective(self):
        rng = self.rng
        operator = rng.choice(["P", "P", "P", "P", "R{1}", "R{1}", "R{2}", "R{2}", "T"])
        path = rng.choice(list(FORMULAS) if operator == "P" else ["C", *SUMS])
        rises = {"P": 0.7, "R{2}": 0.7}.get(operator, 0.5 if "<=" in path else 0.1)
        return Objective(operator, path, -1 if rng.random() < rises else 1)

    def text_of(self, k):
        o = self.objectives[k]
        if k not in self.limits:
            return f"{o.operator}{'min' if o.sign > 0 else 'max'}=? [ {o.path} ]"
        relation = "<>"[o.sign < 0] + "=" * (k not in self.is_strict)
        return f"{o.operator}{relation}{literal(self.limits[k])} [ {o.path} ]"

    def watch(self, mdp, places):
        return watched(mdp, places, self.goal, self.safe, self.counts)

    def values_in(self, nodes, chain):
        return [objective.of_chain(nodes, chain) for objective in self.objectives]

    def least(self, program, weights, looser, offset=0):
        return program.least(weights, {k - offset: self.objectives[k].sign * float(limit) + looser
                                       for k, limit in self.limits.items()})

    def ask(self, *words):
        """The property's entry; None if it is rightly refused."""
        self.program = Program(self.nodes, self.product, self.objectives)
        done = subprocess.run(
            [self.dist.binary, "vi-solve", "m.prism", "--property", self.text, "--json", "--out",
             "run", "--ranks", str(self.rng.randint(1, 5)), "--transport", "threads", *words],
            cwd=self.dist.folder, capture_output=True, text=True, timeout=60)
        if "infinite maximal rewards" in done.stderr:
            assert any(Program(self.nodes, self.product, [o]).may_be_endless
                       for o in self.objectives)
            return None
        if "there is no front" in done.stderr:
            assert self.least(self.program, [0] * len(self.objectives), -BLUR) is None
            return None
        assert done.returncode == 0, (self.text, done.stderr)
        return json.loads(done.stdout)["result"]["properties"][0]

    def earned(self):
        """The values of the written policy, which must meet the thresholds."""
        pairs, chain = chain_under(self.mdp, read_moves(self.dist.folder / "run/solution.csv"),
                                   [(0, 0)])
        values = self.values_in(*self.watch(chain, pairs))
        for k, limit in self.limits.items():
            assert self.objectives[k].sign * (values[k] - limit) <= TOLERANCE * limit, self.text
        return values


@pytest.mark.parametrize("seed", SEEDS)
def test_whether_thresholds_can_be_met(dist, monkeypatch, seed):
    case = Case(dist, monkeypatch, seed, asked=0)
    if (answer := case.ask("--solution")) is None:
        return
    if answer["value"]:
        values = case.earned()
        assert all(values[k] != case.limits[k] for k in case.is_strict), case.text
    else:
        assert not case.is_met, case.text
        assert case.least(case.program, [0] * len(case.objectives), -BLUR) is None, case.text


@pytest.mark.parametrize("seed", SEEDS)
def test_the_best_value_within_thresholds(dist, monkeypatch, seed):
    case = Case(dist, monkeypatch, seed, asked=1)
    if (answer := case.ask("--solution")) is None:
        return
    if answer.get("infeasible"):
        assert not case.is_met and answer["value"] is None, case.text
        others = Program(case.nodes, case.product, case.objectives[1:])
        assert case.least(others, [0] * len(case.limits), -BLUR, offset=1) is None, case.text
        return
    sign, weights = case.objectives[0].sign, np.eye(len(case.objectives))[0]
    if answer["value"] == "inf":
        assert case.earned()[0] == INF and case.least(case.program, 0 * weights, -BLUR) is None
        return
    earned, value = case.earned()[0], Fraction(answer["value"])
    assert abs(earned - value) <= TOLERANCE * value, case.text
    assert answer["upper"] - answer["lower"] <= 2 * TOLERANCE * value
    if not case.program.may_be_endless:
        best = sign * case.least(case.program, weights, 1e-12)
        assert answer["lower"] - BLUR <= best <= answer["upper"] + BLUR, case.text


@pytest.mark.parametrize("seed", SEEDS)
def test_the_front(dist, monkeypatch, seed):
    case = Case(dist, monkeypatch, seed, asked=2)
    if (answer := case.ask()) is None or case.program.may_be_endless:
        return
    rest = [0] * len(case.limits)
    if answer.get("infeasible"):
        assert not case.is_met and case.least(case.program, [0, 0, *rest], -BLUR) is None
        return
    written = np.loadtxt(dist.folder / "run/pareto.csv", delimiter=",", skiprows=1, ndmin=2)
    assert written.tolist() == answer["pareto"]
    corners = np.array(sorted((written * [o.sign for o in case.objectives[:2]]).tolist()))
    limits = {k: case.objectives[k].sign * float(x) + BLUR for k, x in case.limits.items()}
    for corner in corners:
        assert case.program.least([0, 0, *rest], limits | dict(enumerate(corner + BLUR))) == 0
    edges = np.diff(corners, axis=0)
    assert (edges[:, 0] > 0).all() and (edges[:, 1] < 0).all()
    for normal in [(1, 0), (0, 1), *(np.array([-dy, dx]) / (dx - dy) for dx, dy in edges)]:
        best = case.least(case.program, [*normal, *rest], 1e-12)
        assert min(corners @ normal) - best <= 1e-6 * max(abs(corners) @ normal) + BLUR, case.text
