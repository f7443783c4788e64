"""Properties of tables, arrays and generated models, against NumPy and the same PRISM model."""

import csv
import itertools
import re

import numpy as np
import pytest
from support.watch import values_in

STATES = 7
GOAL, TRAP = STATES - 1, STATES - 2

WALK = """state,action,next_state,probability,cost
start,go,mid,1,2
mid,go,won,0.25,1
mid,go,lost,0.25,1
mid,go,start,0.5,1
mid,quit,lost,1,0
lost,stay,lost,1,0
"""

EPISODES = """state,action,next_state,probability,reward,done
0,x,1,0.5,1,0
0,x,2,0.5,1,1
1,x,2,1,1,0
2,x,0,0.5,5,0
2,x,1,0.5,5,1
"""

CYCLE = """state,action,next_state,probability,reward
a,x,b,1,1
b,x,a,0.5,3
b,x,c,0.5,3
c,x,a,1,2
"""


def ask(dist, properties, *words, ranks=1):
    flags = [word for text in properties for word in ("--property", text)]
    result = dist.summary("vi-solve", *flags, *words, "--ranks", ranks, "--transport", "threads")
    return result["result"]["properties"]


def table(dist, text):
    (dist.folder / "m.csv").write_text(text)
    return "--model", "m.csv"


def draw(seed, actions):
    """P[action, state, next] and R[state, action]. Every policy ends in the goal or the trap."""
    rng = np.random.default_rng(seed)
    shape = actions, STATES, STATES
    weights = rng.integers(1, 9, shape) * (rng.random(shape) < 0.4)
    for action, state in np.ndindex(actions, TRAP):
        weights[action, state, rng.integers(state + 1, STATES)] += 1
    weights[:, TRAP:] = np.eye(STATES)[TRAP:]
    rewards = rng.integers(0, 20, (STATES, actions)) / 10
    rewards[TRAP:] = 0
    return weights / weights.sum(axis=2, keepdims=True), rewards


def write_all(dist, chances, rewards, initial):
    rows, commands, items = ["state,action,next_state,probability,reward"], [], []
    for state, action in np.ndindex(rewards.shape):
        row = [(k, float(p)) for k, p in enumerate(chances[action, state]) if p > 0]
        rows += [f"{state},{action},{k},{p},{rewards[state, action]}" for k, p in row]
        updates = "+".join(f"{p}:(state'={k})" for k, p in row)
        commands.append(f"[a{action}] state={state} -> {updates};")
        items.append(f"[a{action}] state={state} : {rewards[state, action]};")
    table(dist, "\n".join(rows))
    np.savez(dist.folder / "m.npz", P=chances, R=rewards)
    (dist.folder / "m.prism").write_text("\n".join([
        "dtmc" if len(chances) == 1 else "mdp", f"module m state:[0..{GOAL}] init {initial};",
        *commands, "endmodule rewards", *items, "endrewards",
        f'label "{GOAL}" = state={GOAL}; label "terminal" = state>={TRAP};']))


def oracle(chances, rewards, optimum):
    """Each property's value in every state, over all memoryless policies or by induction."""
    best = np.min if optimum == "min" else np.max
    states = np.arange(STATES)
    goal = 1.0 * (states == GOAL)

    def unbounded(is_open, payoffs, ends):
        policies = map(list, itertools.product(range(len(chances)), repeat=STATES))
        return best([np.linalg.solve(np.eye(STATES) - is_open[:, None] * chances[policy, states],
                                     np.where(is_open, payoffs[states, policy], ends))
                     for policy in policies], axis=0)

    def bounded(steps, payoffs, values):
        for _ in range(steps):
            values = best(payoffs.T + chances @ values, axis=0)
        return values

    reach = unbounded(states < TRAP, 0 * rewards, goal)
    answers = {
        f'P{optimum}=? [ F "{GOAL}" ]': reach,
        f'P{optimum}=? [ state!=3 U "{GOAL}" ]':
            unbounded((states < TRAP) & (states != 3), 0 * rewards, goal),
        f'R{optimum}=? [ F "terminal" ]': unbounded(states < TRAP, rewards, 0),
        f'T{optimum}=? [ F "terminal" ]': unbounded(states < TRAP, np.ones_like(rewards), 0),
        f"P{optimum}=? [ F<=4 state={GOAL} ]": bounded(4, 0 * rewards, goal),
        f"R{optimum}=? [ C<=5 ]": bounded(5, rewards, 0 * goal),
        f'P{optimum}=? [ X P{optimum}>0.4321 [ F "{GOAL}" ] ]':
            bounded(1, 0 * rewards, 1.0 * (reach > 0.4321)),
    }
    return answers if optimum else answers | {f'S=? [ "{GOAL}" ]': reach}


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("seed", range(8))
def test_every_source_gives_the_oracles_answers(dist, seed, ranks):
    chances, rewards = draw(seed, actions=1 + seed % 2)
    initial = seed % 3
    write_all(dist, chances, rewards, initial)
    expected = {}
    for optimum in [""] if len(chances) == 1 else ["min", "max"]:
        expected |= oracle(chances, rewards, optimum)
    for model in (["m.prism"], ["m.csv", "--initial", initial], ["m.npz", "--initial", initial]):
        found = ask(dist, expected, "--model", *model, ranks=ranks)
        for answer, values in zip(found, expected.values(), strict=True):
            assert answer["lower"] - 1e-12 <= values[initial] <= answer["upper"] + 1e-12, answer
            assert answer["value"] == pytest.approx(values[initial], rel=1e-6), answer

    text, values = next(iter(expected.items()))
    ask(dist, [text], "--model", "m.csv", "--solution", "--out", "run", ranks=ranks)
    with open(dist.folder / "run/solution.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["value"]) for row in rows] == pytest.approx(values, rel=1e-6)
    taken = chances[[int(row["action"]) for row in rows], np.arange(STATES)]
    assert taken @ values == pytest.approx(values, rel=1e-5)


@pytest.mark.parametrize("ranks", [1, 5])
def test_labels_are_names_of_states_or_built_in(dist, ranks):
    expected = {
        'Pmax=? [ F "won" ]': 0.5, 'Pmax=? [ F "goal" ]': 0.5, 'Pmax=? [ X "start" ]': 0.5,
        'R{"cost"}max=? [ F "terminal" ]': 4, '"mid" & "init"': True,
        'filter(count, "terminal")': 2, 'filter(count, "deadlock")': 1,
        'filter(first, state, !"start")': 1,
    }
    model = table(dist, WALK)
    found = ask(dist, expected, *model, "--goal", "won", "--initial", "mid", ranks=ranks)
    assert [answer["value"] for answer in found] == pytest.approx(list(expected.values()), rel=1e-6)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_variable_is_a_whole_name_and_the_first_state_is_initial(dist, ranks):
    model = table(dist, "state,action,next_state,probability,reward,done\n"
                        "-5,a,20,1,-3,0\n20,a,-5,0.5,8,0\n20,a,20,0.5,8,1\n")
    (dist.folder / "m.props").write_text(
        'const k; label "high" = state=20;\n'
        'state; filter(max, state); P=? [ F=k "high" ]; R=? [ I=k-1 ]')
    found = ask(dist, [], *model, "--properties", "m.props", "--constants", "k=3", ranks=ranks)
    assert [answer["value"] for answer in found] == pytest.approx([-5, 20, 1, -1.5], rel=1e-6)
    done = dist("vi-solve", *model, "--property", "state=0")
    assert "the first state, -5, is the initial" in done.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_generated_model_agrees_with_its_criteria(dist, ranks):
    maze = "--generator", "maze", "--states", 400, "--initial", 0
    total = dist.summary("vi-solve", *maze, "--criterion", "total")["result"]["value"]
    [found] = ask(dist, ['Rmin=? [ F "terminal" ]'], *maze, ranks=ranks)
    assert found["value"] == pytest.approx(total, rel=1e-5)

    stock = "--generator", "inventory", "--states", 200, "--initial", 50, "--goal", 0
    reach = dist.summary("vi-solve", *stock, "--criterion", "reach")["result"]["value"]
    [found] = ask(dist, ['Pmax=? [ F "goal" ]'], *stock, ranks=ranks)
    assert found["value"] == pytest.approx(reach, rel=1e-5)


@pytest.mark.parametrize("ranks", [1, 2, 7])
@pytest.mark.parametrize("prefix", ["", "s"])
def test_an_episode_ends_in_the_state_that_its_last_transition_names(dist, ranks, prefix):
    model = table(dist, re.sub(r"(?m)^(\d),x,", rf"{prefix}\1,x,{prefix}", EPISODES))
    one, two = f'"{prefix}1"', f'"{prefix}2"'
    expected = {
        f"P=? [ F {two} ]": 1, "P=? [ X state=2 ]": 0.5, 'P=? [ F "goal" ]': 1,
        f"R=? [ F {two} ]": 1.5, "R=? [ C ]": 16 / 3, 'P=? [ F "(end)" ]': 1,
        f"S=? [ {one} ]": 1 / 3, f'P=? [ F {two} & "(end)" ]': 2 / 3,
        f"filter(state, R=? [ C<=1 ], {two})": 5, "filter(min, R=? [ C<=1 ])": 1,
        "filter(count, true)": 3,
    }
    found = ask(dist, expected, *model, "--goal", f"{prefix}2", ranks=ranks)
    assert [answer["value"] for answer in found] == pytest.approx(list(expected.values()), rel=1e-6)

    ask(dist, ["R=? [ C ]"], *model, "--solution", "--out", "asked", ranks=ranks)
    dist("vi-solve", *model, "--criterion", "total", "--policy", "asked", "--out", "total")
    assert values_in(dist.folder / "asked") == pytest.approx(values_in(dist.folder / "total"), 1e-5)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_goal_is_only_a_label(dist, ranks):
    found = ask(dist, ['S=? [ "c" ]', 'S=? [ "goal" ]'], *table(dist, CYCLE), "--goal", "c",
                ranks=ranks)
    assert [answer["value"] for answer in found] == pytest.approx([0.2, 0.2], rel=1e-6)

    np.savez(dist.folder / "m.npz", P=[[[0., 1.], [1., 0.]]], R=[[1.], [2.]])
    for model in (["--model", "m.npz"], ["--generator", "queue", "--states", 50]):
        [plain], [labelled] = (ask(dist, ["Rmax=? [ C<=9 ]"], *model, *goal, ranks=ranks)
                               for goal in ([], ["--goal", 1]))
        assert labelled["value"] == plain["value"]
        dist("vi-solve", *model, "--property", "state=0", "--goal", 999, status=2)


@pytest.mark.parametrize("row, question, advice, value", [
    ("a,x,b,1,-1", "R=? [ S ]", "--criterion average", 1.2),
    ("a,x,b,1,-1", "R=? [ C<=2 ]", "--criterion finite --horizon 2", 2),
])
def test_the_advice_of_a_refusal_can_be_followed(dist, row, question, advice, value):
    model = *table(dist, CYCLE.replace("a,x,b,1,1", row)), "--initial", "a"
    errors = dist("vi-solve", *model, "--property", question, status=2).stderr
    assert re.search(f"give {advice}(,|$)", errors, re.MULTILINE)
    result = dist.summary("vi-solve", *model, *advice.split())["result"]
    assert result["gain" if "average" in advice else "value"] == pytest.approx(value, rel=1e-5)


def test_a_tie_is_not_told_to_write_what_it_has(dist):
    words = *table(dist, CYCLE), "--initial", "b", "--property"
    errors = dist("vi-solve", *words, 'P>=0.5 [ X "c" ]', status=3).stderr
    assert "move the threshold" in errors and "in the operator" not in errors
    assert ask(dist, ['P>=0.499 [ X "c" ]'], *words[:-1])[0]["value"] is True


def test_a_dry_run_gives_the_memory(dist):
    words = "vi-solve", "--property", "Rmax=? [ C<=2 ]", "--dry-run"
    assert re.search("\nmemory   about .* to .* a rank", dist(*words, *table(dist, CYCLE)).stdout)
    text = dist(*words, "--generator", "garnet", "--states", 2e9, "--ranks", 4096).stdout
    assert "too large to be checked" in text and "\nmemory   about" in text


def test_rounded_numbers_do_not_settle_a_tie(dist):
    model = table(dist, "state,action,next_state,probability\n0,a,1,0.1\n0,a,2,0.2\n0,a,3,0.7\n")
    ends = [word for state in (1, 2, 3) for word in ("--terminal", state)]
    done = dist("vi-solve", *model, *ends, "--property", 'P>0.3 [ F "1" | "2" ]', status=3)
    assert "undecided" in done.stdout


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("text, question, message", [
    (WALK, 'Pmax=? [ F "wno" ]', '--property:1:12: there is no state or label "wno"'),
    (WALK, 'Pmax=? [ F "goal" ]', "--goal"),
    (WALK, 'P=? [ F "won" ]', "depends on the policy"),
    (WALK, "Rmax=? [ I=2 ]", "payoffs differ, in state 'mid'"),
    (WALK.replace("1,2\n", "1,-2\n"), "Rmax=? [ C<=2 ]", "negative (-2), in state 'start'"),
    ("state,action,next_state,probability\na,go,won,1\n", "R=? [ C ]", "no reward structure"),
    ("state,action,next_state,rate,cost\na,go,won,3,1\na,run,won,4,1\n", 'Pmax=? [ F<=1 "won" ]',
     "time bound"),
])
def test_a_refusal_says_why(dist, text, question, message, ranks):
    words = *table(dist, text), "--terminal", "won", "--property", question
    for more in (["--ranks", ranks, "--transport", "threads"], ["--dry-run"]):
        assert message in dist("vi-solve", *words, *more, status=2).stderr
