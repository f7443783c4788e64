"""A, E, their paths and filter(print) on random models. DIST_SEEDS works as for the properties."""

import csv
import random
import re

import pytest
from ctl import distance, draw_formula
from models import condition, draw_model, prism_text
from oracle import everything, reachable, until
from test_properties import SEEDS, TOO_SMALL, is_within, number, solve


def rows_of(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def check_trace(rows, model, starts, through, targets):
    path = [int(row["s"]) for row in rows]
    assert [int(row["step"]) for row in rows] == list(range(len(rows)))
    assert len(rows) - 1 == distance(model, starts, through, targets)
    assert path[0] in starts and set(path[:-1]) <= through and path[-1] in targets
    assert rows[0]["action"] == ""
    for state, row in zip(path, rows[1:]):
        assert any(c.action == row["action"] and int(row["s"]) in c.to
                   for c in model.commands[state]), row


def write_model(dist, rng, model):
    """Returns the initial states."""
    text, starts = prism_text(rng, model), {model.initial}
    if rng.random() < 0.3:
        starts |= set(rng.sample(range(len(model.commands)), 2))
        text = re.sub(r" init \d+", "", text) + f"init {condition(starts)} endinit\n"
    (dist.folder / "m.prism").write_text(text)
    return frozenset(starts), set().union(*(reachable(model.choices(), s) for s in starts))


@pytest.fixture(params=SEEDS)
def rng(request, monkeypatch):
    if request.param % 4:  # the paths of large models, which are spread over the ranks
        monkeypatch.setenv("DIST_TEST_THRESHOLDS", str(request.param % 4))
    return random.Random(request.param)


def test_ctl_and_shortest_paths(dist, rng):
    model = draw_model(rng, most_states=45)
    starts, seen = write_model(dist, rng, model)
    formulas = [draw_formula(rng, model, rng.choice([1, 1, 2, 3])) for _ in range(30)]
    # Alone, a property lets exploring stop early.
    for k, asked in enumerate([formulas, [next((f for f in formulas if f.witness), formulas[0])]]):
        counts = [f"filter(count, {f.text})" for f in asked] if len(asked) > 1 else []
        (dist.folder / "m.props").write_text(";\n".join([f.text for f in asked] + counts))
        summary = solve(dist, rng, 1e-6, "--properties", "m.props", "--out", f"run-{k}")
        assert [answer["value"] for answer in summary["result"]["properties"]] == (
            [starts <= f.holds for f in asked] + [len(f.holds & seen) for f in asked[:len(counts)]])
        shown = [f.witness for f in asked if f.witness and f.witness[2] == (starts <= f.holds)]
        assert len(list(dist.folder.glob(f"run-{k}/trace*"))) == len(shown)
        for place, (through, targets, _) in enumerate(shown, 1):
            name = "trace.csv" if place == 1 else f"trace-{place}.csv"
            check_trace(rows_of(dist.folder / f"run-{k}" / name), model, starts, through, targets)


def test_printed_states(dist, rng):
    model = draw_model(rng, most_states=30)
    starts, seen = write_model(dist, rng, model)
    mdp, formula = model.choices(), draw_formula(rng, model, 2)
    exact = until(mdp, everything(mdp), model.goal, True)
    (dist.folder / "m.props").write_text(f"""filter(print, {formula.text});
        filter(printall, Pmax=? [ F "goal" ], "safe");
        filter(print, Pmax=? [ F "goal" ], "init")""")
    summary = solve(dist, rng, 1e-9, "--properties", "m.props", "--out", "run")
    assert summary["result"]["properties"][0]["value"] is (starts <= formula.holds)
    assert [list(row.values()) for row in rows_of(dist.folder / "run/printed.csv")] == [
        [str(k), str(s), "true"] for k, s in enumerate(sorted(seen)) if s in formula.holds]
    for name, states in ("2", seen & model.safe), ("3", {s for s in starts if exact[s] > 0}):
        rows = rows_of(dist.folder / f"run/printed-{name}.csv")
        assert [int(row["s"]) for row in rows] == sorted(states)
        for row in rows:
            truth = exact[int(row["s"])]
            assert (is_within(number(row["value"]), truth, 1e-9) if row["value"]
                    else 0 < truth < TOO_SMALL), row
