"""Reward bounds on random PRISM models, against the unfolded model in exact fractions."""

import csv
import operator
import os
import random
from dataclasses import dataclass, replace
from fractions import Fraction

import pytest
from models import draw_model, literal, prism_text
from oracle import ONE, ZERO, Choice, everything, until
from test_properties import TOO_SMALL, is_within, number, solve

SEEDS = range(*map(int, os.environ.get("DIST_SEEDS", "0:40").split(":")))
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class Path:
    """`left U right` within bounds, each a structure, a relation and a limit; or its negation."""
    letter: str
    bounds: list[tuple[str, str, Fraction]]

    def text(self, rng, first_limit=None):
        limits = [first_limit or f"({literal(self.bounds[0][2])})",
                  *(f"({literal(limit)})" for _, _, limit in self.bounds[1:])]
        word = rng.choice(["rew", ""])
        parts = ",".join(("steps" if name == "steps" else f'{word}{{"{name}"}}') + relation + limit
                         for (name, relation, _), limit in zip(self.bounds, limits))
        if self.bounds[0][0] == "steps" or rng.random() < 0.5:
            parts = f"^{{{parts}}}"
        return {"F": f'F {parts} "goal"', "U": f'"safe" U {parts} "goal"',
                "G": f'G {parts} "safe"'}[self.letter]


class Case:
    def __init__(self, rng):
        model = draw_model(rng, most_states=rng.choice([8, 8, 45]))
        self.unit = rng.choice([ONE, ONE, Fraction(1, 10), Fraction(1, 3), Fraction(10**9)])
        free = rng.choice([0, 0.4, 0.7, 0.9])

        def reward():
            return ZERO if rng.random() < free else self.unit * rng.choice([1, 1, 1, 2, 3, 50])

        def paid():
            return replace(
                model,
                commands=[[replace(c, reward=reward()) for c in cs] for cs in model.commands],
                state_rewards=[reward() if rng.random() < 0.2 else ZERO for _ in model.commands])

        self.model, other = paid(), paid()
        self.mdp, self.others = self.model.choices(), other.choices()
        self.text = prism_text(rng, self.model) + "\n".join([
            'rewards "q"', "false : 0;",
            # No common denominator is evident in these.
            *(f"s={s} : {literal(r)}*(s+1)/(s+1);" for s, r in enumerate(other.state_rewards) if r),
            *(f"[{c.action}] s={s} : {literal(c.reward)};"
              for s, choices in enumerate(other.commands) for c in choices if c.reward),
            "endrewards\n"])

    def draw_path(self, rng):
        def bound(name, most):
            parts = 2 if rng.random() < 0.3 else 1
            limit = Fraction(rng.randint(0, parts * most), parts)
            return (name, rng.choice(["<=", "<=", "<", ">=", ">"]),
                    limit * (ONE if name == "steps" else self.unit))

        count = rng.choice([1, 1, 1, 2, 2, 3 if len(self.mdp) <= 8 else 1])
        names = ["r"] if count == 1 else rng.choices(["r", "q", "steps"], k=count)
        return Path(rng.choice("FFUG"), [bound(name, 7 if count == 1 else 3) for name in names])

    def values(self, path, maximise, controller=None):
        """From each state. The controller gives an action and the next memory."""
        states = everything(self.mdp)
        left = self.model.safe if path.letter == "U" else states
        right = states - self.model.safe if path.letter == "G" else self.model.goal
        nodes = [(s, (ZERO,) * len(path.bounds), 0) for s in sorted(states)]
        numbers = {node: k for k, node in enumerate(nodes)}
        unfolded, targets = [], set()
        for k, (state, spent, memory) in enumerate(nodes):
            holds = [RELATIONS[relation](x, limit)
                     for x, (_, relation, limit) in zip(spent, path.bounds)]
            if state in right and all(holds):
                targets.add(k)
            if k in targets or state not in left or any(
                    not ok and bound[1][0] == "<" for ok, bound in zip(holds, path.bounds)):
                unfolded.append([Choice("", {k: ONE})])
                continue
            action, later = controller(state, memory) if controller else (None, 0)
            choices = list(zip(self.mdp[state], self.others[state]))
            if controller and len(choices) > 1:
                choices = [pair for pair in choices if pair[0].action == action]
            unfolded.append([])
            for choice, other in choices:
                price = {"r": choice.reward, "q": other.reward, "steps": ONE}
                sums = [x + price[name] for x, (name, _, _) in zip(spent, path.bounds)]
                after = tuple(x if x <= limit else limit + 1
                              for x, (_, _, limit) in zip(sums, path.bounds))
                for node in ((t, after, later) for t in choice.to):
                    if numbers.setdefault(node, len(nodes)) == len(nodes):
                        nodes.append(node)
                to = {numbers[t, after, later]: p for t, p in choice.to.items()}
                unfolded[k].append(Choice("", to))
        negated = path.letter == "G"
        found = until(unfolded, everything(unfolded), frozenset(targets), maximise != negated)
        return [1 - value if negated else value for value in found[:len(states)]]


def check(answer, exact, tolerance):
    if isinstance(exact, bool):
        assert answer["value"] is exact, answer
        return
    assert number(answer["lower"]) <= exact <= number(answer["upper"]), (answer, float(exact))
    if exact in (0, 1):
        assert answer["lower"] == answer["upper"], answer
    assert is_within(number(answer["value"]), exact, tolerance), (answer, float(exact))


def check_solution(file, case, path, maximise, values, tolerance):
    with open(file) as lines:
        rows = {(int(row["s"]), int(row.get("memory", 0))): row for row in csv.DictReader(lines)}
    built = {state for state, _ in rows}

    def controller(state, memory):
        if state not in built:
            return case.mdp[state][0].action, 0
        return rows[state, memory]["action"], int(rows[state, memory].get("next_memory", 0))

    earned = case.values(path, maximise, controller)
    for state in built:
        if not rows[state, 0]["value"]:
            assert 0 < values[state] < TOO_SMALL, (path, state)
            continue
        for truth in (values[state], earned[state]):
            assert is_within(number(rows[state, 0]["value"]), truth, tolerance), (path, state)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_model(dist, monkeypatch, seed):
    rng = random.Random(seed)
    case = Case(rng)
    # From level 3 on there are only sweeps, which a chance of 1e-17 would keep busy for ages.
    is_slow = "tiny" in case.model.style or "extreme" in case.model.style
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str(seed % (3 if is_slow else 5)))
    initial, tolerance = case.model.initial, rng.choice([1e-6, 1e-6, 1e-2, 1e-9])
    (dist.folder / "m.prism").write_text(case.text)

    asked = []
    for _ in range(3):
        path, maximise = case.draw_path(rng), rng.random() < 0.5
        values = case.values(path, maximise)
        head, value = "Pmax" if maximise else "Pmin", values[initial]
        query = f"{head}=? [ {path.text(rng)} ]"
        asked += [(query, [value]),
                  (f"{head}>0 [ {path.text(rng)} ]", [value > 0]),
                  (f"{head}>=1 [ {path.text(rng)} ]", [value == 1]),
                  (f"filter(state, {query}, s={initial})", [value])]
        if value.denominator < 10**15:
            asked.append((f"{head}>={literal(value)} [ {path.text(rng)} ]", [True]))
    (name, relation, _), *others = path.bounds
    step = ONE if name == "steps" else case.unit
    points = [Path(path.letter, [(name, relation, d * step), *others]) for d in range(4)]
    curve = [case.values(point, maximise)[initial] for point in points]
    asked.append((f"{head}=? [ {path.text(rng, f'(d*{literal(step)})')} ]", curve))

    # Alone, a property lets exploring stop early.
    for some in (asked, asked[-1:]):
        lines = ["const d", *(text for text, _ in some)]
        (dist.folder / "m.props").write_text("".join(f"{line};\n" for line in lines))
        summary = solve(dist, rng, tolerance, "--properties", "m.props", "--constants", "d=0:3")
        assert summary["exit_status"] == 0, summary["reason"]
        exact = [value for _, points in some for value in points]
        for answer, value in zip(summary["result"]["properties"], exact, strict=True):
            check(answer, value, tolerance)

    summary = solve(dist, rng, tolerance, "--property", query, "--solution", "--out", "run")
    check(summary["result"]["properties"][0], values[initial], tolerance)
    check_solution(dist.folder / "run/solution.csv", case, path, maximise, values, tolerance)
