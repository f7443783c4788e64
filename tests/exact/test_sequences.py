"""LTL formulas and their policies on random models, against monitors that are written by hand."""

import random
from itertools import combinations

import pytest
from controllers import chain_under, read_moves, unfold
from models import condition, draw_model, prism_text
from oracle import ONE, Choice, end_components, everything, reachable, reward_until, until
from questions import Question
from test_properties import SEEDS, TOO_SMALL, check_answer, is_within, number, solve

WON, LOST = "won", "lost"


def in_order(seen, now):
    seen += seen == 0 and "a" in now
    return WON if seen == 1 and "b" in now else seen


def at_step_two(count, now):
    return count + 1 if count < 2 else WON if "a" in now else LOST


def responds(waited, now):
    if "b" in now or (waited == 0 and "a" not in now):
        return 0
    return LOST if waited == 2 else waited + 1


def both_unharmed(seen, now):
    seen |= ("a" in now) + 2 * ("b" in now)
    return WON if seen == 3 else LOST if "c" in now and seen < 2 else seen


def avoids_c(_, now):
    return LOST if "c" in now else 0


def nothing(*_):
    return 0


# A monitor starts at 0 and reads each state's labels. Unless it has won or lost, a path is judged
# by its last memory and by the sets of labels that it meets for ever.
FORMULAS = [
    ('F ("a" & F "b")', in_order, None),
    ('X X "a"', at_step_two, None),
    ('(F "a") & (!"c" U "b")', both_unharmed, None),
    ('G ("a" => F<=2 "b")', responds, lambda _, met: True),
    ('G F "a"', nothing, lambda _, met: any("a" in one for one in met)),
    ('F G !"c"', nothing, lambda _, met: all("c" not in one for one in met)),
    ('(G F "a") & (G F "b") & (G !"c")', avoids_c,
     lambda _, met: set().union(*met) >= {"a", "b"}),
    ('(G F "a") => (G F "b")', nothing,
     lambda _, met: "a" not in set().union(*met) or "b" in set().union(*met)),
    ('X ((G F "a") <=> (F G "b"))', nothing,
     lambda _, met: any("a" in one for one in met) == all("b" in one for one in met)),
    ('(F ("a" & F "b")) | (F G "c")', in_order, lambda _, met: all("c" in one for one in met)),
]


def watched(mdp, labels, monitor, starts):
    def choices_of(node):
        state, memory = node
        return [Choice(c.action, {(t, read(memory, t)): p for t, p in c.to.items()}, c.reward)
                for c in mdp[state]]

    def read(memory, state):
        return memory if memory in (WON, LOST) else monitor(memory, labels[state])

    return unfold([(state, read(0, state)) for state in starts], choices_of)


def best_chance(mdp, labels, formula, starts, wanted):
    """Of the formula if it is `wanted`, and else of its negation. Tries every set of letters."""
    _, monitor, judge = formula
    nodes, product = watched(mdp, labels, monitor, starts)
    letters, targets = sorted(set(labels), key=sorted), set()
    for allowed in (c for size in range(len(letters)) for c in combinations(letters, size + 1)):
        inside = end_components([choices if labels[state] in allowed else []
                                 for (state, _), choices in zip(nodes, product)])
        for node in (k for k, choices in enumerate(inside) if choices):
            memory, met = nodes[node][1], {labels[nodes[k][0]] for k in reachable(inside, node)}
            holds = memory == WON or (memory != LOST and bool(judge) and judge(memory, met))
            if holds == wanted:
                targets.add(node)
    return until(product, everything(product), frozenset(targets), True)[:len(starts)]


def value_of(mdp, labels, formula, starts, operator):
    maximise = operator.endswith("max")
    if operator[0] == "P":
        chances = best_chance(mdp, labels, formula, starts, maximise)
        return chances if maximise else [1 - chance for chance in chances]
    nodes, product = watched(mdp, labels, formula[1], starts)
    won = frozenset(k for k, (_, memory) in enumerate(nodes) if memory == WON)
    return reward_until(product, won, maximise)[:len(starts)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formula(dist, monkeypatch, seed):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str([0, 1, 1, 2, 3, 4][seed % 6]))
    rng = random.Random(seed)
    model = draw_model(rng, most_states=8)
    mdp, formula = model.choices(), FORMULAS[seed % len(FORMULAS)]
    labels = [frozenset(rng.choice(["", "a", "b", "ab", "a", "b", "c"])) for _ in mdp]
    (dist.folder / "m.prism").write_text(prism_text(rng, model) + "".join(
        f'label "{name}" = {condition(s for s, has in enumerate(labels) if name in has)};\n'
        for name in "abc"))
    start = [model.initial]
    operators = ["Pmax", "Pmin"] + (["Rmin", "Rmax"] if formula[2] is None else [])
    questions = [Question(f"{operator}=? [ {formula[0]} ]",
                          value_of(mdp, labels, formula, start, operator)[0])
                 for operator in operators]
    paths = [[Choice("", {t: ONE}) for c in choices for t in c.to] for choices in mdp]
    questions += [Question(f"{letter} [ {formula[0]} ]",
                           value_of(paths, labels, formula, start, operator)[0] == 1)
                  for letter, operator in (("E", "Pmax"), ("A", "Pmin"))]
    least = questions[1].exact
    if least.denominator < 2**31:  # a tie, which only fractions decide
        questions += [Question(f"P{relation}{least.numerator}/{least.denominator} [ {formula[0]} ]",
                               relation == ">=") for relation in (">=", ">")]
    (dist.folder / "m.props").write_text("".join(f"{q.text};\n" for q in questions))
    answers = solve(dist, rng, 1e-6, "--properties", "m.props")["result"]["properties"]
    for question, answer in zip(questions, answers, strict=True):
        check_answer(question, answer, 1e-6)

    operator, question = rng.choice(list(zip(operators, questions)))
    is_restricted = rng.random() < 0.4
    solve(dist, rng, 1e-6, "--property", question.text, "--out", "best",
          "--reached" if is_restricted else "--solution")
    moves = read_moves(dist.folder / "best/solution.csv")
    starts = [(model.initial, 0)] if is_restricted else [pair for pair in moves if pair[1] == 0]
    pairs, chain = chain_under(mdp, moves, starts)
    if is_restricted:
        assert set(pairs) == set(moves)
    earned = value_of(chain, [labels[s] for s, _ in pairs], formula, range(len(starts)), operator)
    for pair, value in zip(starts, earned):
        written = moves[pair][0]["value"]
        assert is_within(number(written), value, 1e-6) if written else 0 < value < TOO_SMALL

    other = rng.choice(FORMULAS)
    pairs, chain = chain_under(mdp, moves, [(model.initial, 0)])
    second = Question(f"P=? [ {other[0]} ]",
                      value_of(chain, [labels[s] for s, _ in pairs], other, [0], "Pmax")[0])
    summary = solve(dist, rng, 1e-6, "--property", second.text, "--policy", "best")
    check_answer(second, summary["result"]["properties"][0], 1e-6)
