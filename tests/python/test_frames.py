"""pydist.train on raw frames, against the command on the same table and against NumPy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import pydist

KEYS = dict(l2=0.01, tolerance=1e-11)


def table(seed=1, rows=300):
    rng = np.random.default_rng(seed)

    def gaps(cells):
        return pd.Series(cells).mask(rng.random(rows) < 0.1)

    cities = ["Oslo", " Lima ", '#1, "Rome"', "Zu\u0308rich", "Z\u00fcrich", "a\r\nb", "NA", None]
    frame = pd.DataFrame({
        "age": gaps(rng.normal(40, 9, rows)),
        "city": rng.choice(cities, rows),
        "member": rng.random(rows) < 0.4,
        "agreed": gaps(pd.array(rng.random(rows) < 0.5, "boolean")),
        "visits": gaps(pd.array(rng.poisson(3, rows), "Int64")),
        "size": pd.Categorical(rng.choice(["S", "M", None], rows), ["S", "M", "unused"]),
        "digits": rng.choice(["1.5", "2", "-7", "?"], rows),
        "zone": rng.choice([0.0001, 1e5, 3, -999], rows),
        "dose": rng.choice([0.5, 0.25, 2], rows).astype("f4"),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(3, size=rows), "D"),
        "account": 2**60 + rng.integers(3, size=rows) * 2**40 + 1,
    })
    score = frame.age.fillna(50) / 9 - 4 + (frame.city == "Oslo") - frame.member
    return frame, (score + rng.logistic(size=rows)).rename("y")


@pytest.mark.parametrize("seed, labels_of, keys", [
    (1, lambda y: y > 0, {}),
    (2, lambda y: y, {"loss": "squared", "folds": 3}),
    (3, lambda y: pd.cut(y, [-99, -1, 1, 99], labels=["low", "mid", "high"]), {"ranks": 3}),
    (4, lambda y: y > 0, {"categorical": ["zone", "dose", "visits", "account", "member"]}),
    (5, lambda y: y > 0, {"missing": ["-999", "Oslo"], "ignore": ["day"], "ranks": 2}),
    (6, lambda y: y > 0, {"hash_bits": 4}),
    (7, lambda y: y > 0, {"standardize": False, "ignore": ["account", "zone"]}),
])
def test_a_frame_gives_the_commands_model(dist, seed, labels_of, keys):
    frame, y = table(seed)
    labels, keys = labels_of(y), KEYS | keys
    frame.assign(y=labels).to_csv(dist.folder / "rows.csv", index=False)
    dist("ps-train", "rows.csv", "--out", "run", *(
        f"--{key.replace('_', '-')}={str(item).lower() if key == 'standardize' else item}"
        for key, value in keys.items() if key != "ranks"
        for item in (value if isinstance(value, list) else [value])))
    fit = pydist.train(frame, labels, **keys)
    result = json.loads((dist.folder / "run/summary.json").read_text())["result"]
    assert fit.objective == pytest.approx(result["objective"], rel=1e-9)
    assert fit.cv_loss == pytest.approx(result.get("cv_loss"), rel=1e-4)
    assert np.atleast_2d(fit.weights) == pytest.approx(
        np.load(dist.folder / "run/weights.npy"), abs=1e-4)
    named = pd.read_csv(dist.folder / "run/weights.csv").feature.unique().tolist()
    assert [name for name in fit.feature_names if name in named] == named

    fit.save(dist.folder / "saved")
    new = table(seed + 100)[0].iloc[:, ::-1]
    wanted = pydist.Predictor(dist.folder / "run").predict(new).tolist()
    for model in (fit, pickle.loads(pickle.dumps(fit)), pydist.Predictor(dist.folder / "saved")):
        found = model.predict(new).tolist()
        assert found == (pytest.approx(wanted, abs=1e-4) if fit.classes is None else wanted)
    dist("predict", "saved", "rows.csv", "-o", "known.csv")
    with pytest.raises(ValueError, match="run"):
        fit.save(dist.folder / "run")


def test_weighted_ridge_regression_on_a_frame_has_its_closed_form():
    frame, y = table()
    frame, weights = frame[["age", "size"]].astype({"size": object}), np.arange(300) % 3
    kept = weights > 0
    frame.loc[~kept, "size"] = "only in rows of weight 0"
    fit = pydist.train(frame, y, loss="squared", row_weights=weights, **KEYS)
    assert fit.feature_names == ["age", "age=missing", "size=M", "size=S", "size=missing"]
    rows, shares = frame[kept], weights[kept] / weights.sum()
    age = rows.age.fillna(rows.age.mean())
    design = np.column_stack([age / age.std(ddof=0), rows.age.isna(),
                              pd.get_dummies(rows["size"], dummy_na=True), np.ones(len(rows))])
    weighted = design.T * shares
    penalty = np.diag([0.01] * 5 + [0])
    exact = np.linalg.solve(weighted @ design + penalty, weighted @ y[kept].values)
    assert fit.predict(rows) == pytest.approx(design @ exact, abs=1e-4)


def test_a_category_of_numbers_has_levels_and_new_rows_come_in_any_form():
    frame = pd.DataFrame({"zip": pd.Categorical([10, 20] * 5), "x": [0.5, 1, 3, 1, 2] * 2})
    fit = pydist.train(frame, ["a", "b"] * 5)
    assert fit.feature_names == ["x", "zip=10", "zip=20"]
    for rows in ({"x": [None, 1], "zip": [10.0, 20.0]}, [[10, 1], [20, np.nan]],
                 [{"x": 1, "zip": "10"}, {"zip": "20"}]):
        assert fit.predict(rows).tolist() == ["a", "b"]
    assert fit.predict(frame[:0]).tolist() == []
    with pytest.warns(pydist.DistWarning, match="'zip' has a level that training never saw"):
        fit.predict({"x": [1], "zip": [30]})
    with pytest.raises(ValueError, match="row 1: column 'x': 'tall' is not a number"):
        fit.predict({"x": [1, "tall"], "zip": [10, 10]})
    with pytest.raises(ValueError, match="lacks the training data's column 'x'"):
        fit.predict(frame[["zip"]])
    for rows in (frame.x, [10, 1], [[10, 1, 1]], 3):
        with pytest.raises(ValueError, match="takes rows of 2 columns"):
            fit.predict(rows)


def test_a_full_frame_of_numbers_is_an_array_unless_it_is_standardised():
    frame, y = table()
    frame = frame[["member", "dose"]]
    for keys in (KEYS, KEYS | {"standardize": True}):
        fit = pydist.train(frame, y > 0, **keys)
        assert fit.weights == pytest.approx(
            pydist.train(frame.to_numpy(float), y > 0, **keys).weights, abs=1e-4)
    assert len(fit.predict({"member": [True], "dose": [None]})) == 1


@pytest.mark.parametrize("cells, keys, message", [
    (["1", "2", "3", "n.a."], {}, "row 3: column 'x': 'n.a.' is not a number"),
    (["1", "1,200", "3", "4"], {}, "row 1: column 'x': .* decimals or thousands"),
    ([1, np.inf, None, 4], {}, "row 1: column 'x': 'inf' is not a finite number"),
    ([1, 1e39, None, 4], {}, "row 1: column 'x': .* too large"),
    (["Oslo", "oslo", "Lima", "Lima"], {}, "may be one"),
    (["a", ["b"], "a", "a"], {}, "holds lists"),
    (["a", "\ud800", "a", "a"], {}, "utf-8"),
    (list("abab"), {"categorical": "z"}, "categorical: X has no column 'z'"),
    (list("abab"), {"ignore": "x"}, "no columns"),
    (list("abab"), {"hash_bits": 0}, "from 1 to 30"),
    (list("ababa"), {}, "5 rows, and 4 labels"),
    (list("abab"), {"row_weights": [1, -1, 1, 1]}, "negative"),
])
def test_a_bad_frame_is_a_value_error(cells, keys, message):
    with pytest.raises(ValueError, match=message):
        pydist.train(pd.DataFrame({"x": pd.Series(cells, dtype=object)}), [0, 1, 0, 1], **keys)
