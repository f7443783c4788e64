"""What comes back: warnings, the types of a saved model's classes, and pickles."""

import copy
import pickle
import shutil
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

import pydist

P = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [1, 0]]])
C = np.array([[1.0, 4], [6, 2]])
CHAIN = ("mdp module m x : [0..2]; [go] x < 2 -> 0.5 : (x' = x + 1) + 0.5 : true; endmodule "
         "rewards x < 2 : 1; endrewards")
COPIERS = [copy.deepcopy, *(lambda it, protocol=protocol: pickle.loads(pickle.dumps(it, protocol))
                            for protocol in (0, pickle.HIGHEST_PROTOCOL))]


def test_the_commands_warnings_reach_the_callers_line(dist):
    model, init = dist.folder / "m.nm", dist.folder / "init.csv"
    model.write_text(CHAIN)
    init.write_text("state,value\n0,1\n")
    printed = dist("vi-solve", "--model", model, "--discount", 0.5, "--init", init).stderr
    with pytest.warns(pydist.DistWarning) as caught:
        pydist.solve(pydist.Model.read(model), discount=0.5, init=init)
    assert [f"dist: warning: {each.message}" for each in caught] == [
        line for line in printed.splitlines() if "warning" in line]
    assert [each.filename for each in caught] == [__file__] * 2


def test_sound_input_gives_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(pydist.train(np.eye(3), ["a", "b", "c"], l2=1).classes) == 3
        assert pydist.solve(pydist.Model(P, cost=C), discount=0).values.tolist() == [1, 2]


def saved_model(dist, labels):
    frame = pd.DataFrame({"x": [0.0, 0.1, 1, 1.1] * 5, "city": ["Oslo", "Lima"] * 10,
                          "y": [labels[0], labels[0], labels[1], labels[1]] * 5})
    frame.to_csv(dist.folder / "rows.csv", index=False)
    dist("ps-train", "--train", "rows.csv", "--out", "run")
    return pydist.Predictor(dist.folder / "run"), frame


@pytest.mark.parametrize("labels", [[-1, 10], [0.5, 2.0], [False, True], ["no", "yes"],
                                    [2**53, 2**53 + 1], ["1", "b"]], ids=str)
def test_a_saved_models_classes_have_the_type_of_the_labels(dist, labels):
    model, frame = saved_model(dist, labels)
    assert model.predict(frame).tolist() == frame.y.tolist()
    assert [(label, type(label)) for label in model.classes.tolist()] == [
        (label, type(label)) for label in labels]


def test_a_saved_model_takes_every_kind_of_gap_and_pickles_without_its_folder(dist):
    model, _ = saved_model(dist, [0, 1])
    rows = {"city": ["Oslo", "Lima"], "x": [None, 1]}
    expected = model.probabilities(rows).tolist()
    for gaps in ([pd.NA, 1], np.ma.array([9, 1], mask=[1, 0]), pd.Series([None, 1], dtype="Int64")):
        assert model.probabilities(rows | {"x": gaps}).tolist() == expected
    with pytest.raises(ValueError, match="different orders"):
        model.predict({"city": pd.Series(rows["city"]), "x": pd.Series([0, 1])[::-1]})
    shutil.rmtree(dist.folder / "run")
    for copier in COPIERS:
        assert copier(model).probabilities(rows).tolist() == expected


def read(folder, name, text, **keys):
    (folder / name).write_text(text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = pydist.Model.read(folder / name, **keys)
    (folder / name).unlink()
    return model


def cases(folder):
    table = "s,a,next,p,cost\nok,2,worn,1,2\nok,7,ok,1,3\nworn,7,end,1,0.5\n"
    plain = pydist.Model(P, cost=C)
    return [
        (plain, {"discount": 0.5, "temperature": 1}),
        (plain, {"criterion": "finite", "horizon": 3, "terminal": 1}),
        (plain.with_payoff(-C), {"criterion": "average", "initial": 1}),
        (pydist.Model(P, reward=C, rates=True), {"discount_rate": 0.5}),
        (pydist.Model(P[[1, 0], 0], cost=[6, 1], pairs=([1, 0], [0, 3])), {"discount": 0.5}),
        (pydist.Model.explore((0, 1), lambda s: [("swap", s[0], [(s[::-1], 1)])]),
         {"discount": 0.5, "initial": (1, 0)}),
        (read(folder, "m.csv", table, terminal="end", discount=0.5), {}),
        (read(folder, "m.nm", CHAIN), {"discount": 0.5}),
        (read(folder, "m.nm", CHAIN, goal="x = 1"), {"criterion": "reach"}),
    ]


def all_of(solution):
    found = [solution.values.tolist(), solution.policy.tolist(), solution.error_bound,
             solution.gain, solution.iterations, repr(solution)]
    for method in (solution.q_values, solution.choice_probabilities, solution.distribution):
        try:
            found.append(method().tolist())
        except ValueError as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize("copier", COPIERS)
def test_models_and_solutions_come_back_whole(tmp_path, copier):
    for model, keys in cases(tmp_path):
        twin = copier(model)
        assert (twin.labels, twin.action_labels, twin.transitions) == (
            model.labels, model.action_labels, model.transitions)
        solution = pydist.solve(model, **keys)
        assert all_of(copier(solution)) == all_of(solution) == all_of(pydist.solve(twin, **keys))


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_keeps_unavailable_actions_and_the_names_of_states(tmp_path, copier):
    model = copier(pydist.Model(P, cost=[[np.inf, 4], [6, 2]]))
    assert pydist.solve(model.with_payoff(C), discount=0.5).values == pytest.approx([2.4, 3.2])
    with pytest.raises(ValueError, match=r"state 1 \(x=1\)"):
        copier(read(tmp_path, "m.nm", CHAIN)).with_payoff([1, np.nan, 1])


@pytest.mark.parametrize("copier", COPIERS)
def test_a_fit_comes_back_whole(copier):
    frame, labels = pd.DataFrame(np.eye(3), columns=list("abc")), ["x", "y", "z"]
    fit = pydist.train(frame, labels, l2=0.1)
    assert fit.predict(frame).tolist() == labels
    twin = copier(fit)
    assert twin.predict(frame[list("cab")]).tolist() == labels
    assert (twin.weights.tolist(), twin.gap) == (fit.weights.tolist(), fit.gap)
    assert pydist.train(frame, labels, l2=0.1, init=twin).objective == pytest.approx(
        fit.objective, rel=1e-3)


def test_another_process_solves_and_fails():
    model = pydist.Model(P, cost=C)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        solve = partial(pool.submit, pydist.solve, model, discount=0.5)
        assert solve().result().values == pytest.approx([2.4, 3.2])
        with pytest.raises(pydist.NotConverged):
            solve(tolerance=1e-300).result()
