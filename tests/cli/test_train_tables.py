"""ps-train on tables as they are: categories, missing cells, weights, metrics and folds."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

TIGHT = ("--tolerance", 1e-10, "--transport", "threads")
MARKS = ["", "NA", "N/A", "NaN", "null", "?"]


def make_table(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "city": rng.choice(["Oslo", "Zürich", "Los Angeles, CA", "=1+1", None], rows),
        "age": rng.normal(40, 9, rows).round(1),
        "zip": rng.choice([101, 202, 303], rows),
        "spend": rng.exponential(500, rows).round(2),
        "exposure": rng.integers(0, 4, rows)})
    score = (frame.age - 40) / 9 + (frame.city == "Oslo") - (frame.zip == 202) - 1
    frame.loc[rng.random(rows) < 0.15, "age"] = np.nan
    return frame.assign(click=1 * (score + rng.logistic(size=rows) > 0))


class Fit:
    """The documented encoding, and SciPy's optimum on it."""

    def __init__(self, frame, label, categories, loss, l2, weights=None):
        if weights is not None:
            frame, weights = frame[weights > 0], weights[weights > 0]
        self.categories, self.loss = categories, loss
        self.numbers = [name for name in frame if name not in (label, *categories)]
        self.means = frame[self.numbers].mean()
        raw = self.encode(frame)
        raw = raw.loc[:, raw.any()]
        self.names = list(raw)
        numeric = raw.columns.isin(self.numbers)
        shift, scale = raw.mean().to_numpy() * numeric, np.where(numeric, raw.std(ddof=0), 1)
        self.classes = np.unique(frame[label])
        x = np.column_stack([np.ones(len(raw)), (raw - shift) / scale])
        share = np.ones(len(x)) / len(x) if weights is None else np.asarray(weights / weights.sum())

        def objective(point):
            w = point.reshape(-1, x.shape[1])
            losses, slopes = self.losses(x @ w.T, frame[label])
            penalised = w * (np.arange(x.shape[1]) > 0)
            return (share @ losses + l2 / 2 * np.sum(penalised**2),
                    (slopes.T * share @ x + l2 * penalised).ravel())

        outputs = len(self.classes) if loss == "softmax" else 1
        found = optimize.minimize(objective, np.zeros(outputs * x.shape[1]), jac=True,
                                  method="L-BFGS-B", options={"ftol": 1e-16, "gtol": 1e-11})
        w = found.x.reshape(outputs, -1)
        self.objective, self.weights = found.fun, w[:, 1:] / scale
        self.intercept = w[:, 0] - self.weights @ shift

    def encode(self, frame):
        numbers = frame[self.numbers]
        levels = frame[self.categories].astype(object).fillna("missing").astype(str)
        return pd.concat([numbers.fillna(self.means), numbers.isna().add_suffix("=missing"),
                          pd.get_dummies(levels, prefix_sep="=")], axis=1).astype(float)

    def scores(self, frame):
        x = self.encode(frame).reindex(columns=self.names, fill_value=0).to_numpy()
        return x @ self.weights.T + self.intercept

    def losses(self, scores, labels):
        if self.loss == "squared":
            residuals = scores - labels.to_numpy()[:, None]
            return residuals[:, 0] ** 2 / 2, residuals
        full = np.hstack([0 * scores, scores]) if self.loss == "logistic" else scores
        truth = labels.to_numpy()[:, None] == self.classes
        slopes = special.softmax(full, axis=1) - truth
        return special.logsumexp(full, axis=1) - full[truth], slopes[:, -scores.shape[1]:]


def save(dist, frame, name="rows.csv"):
    frame.to_csv(dist.folder / name, index=False)
    return name


def train(dist, frame, *flags, out="run"):
    return dist.summary("ps-train", "--train", save(dist, frame), "--l2", 0.01, *TIGHT,
                        "--out", out, *flags)["result"]


def predictions(dist, frame, run="run"):
    return pd.read_csv(io.StringIO(dist("predict", run, save(dist, frame, "new.csv")).stdout))


@pytest.mark.parametrize("label, loss", [("click", "logistic"), ("zip", "softmax"),
                                         ("spend", "squared")])
def test_the_weights_are_scipys_at_any_rank_count(dist, label, loss):
    frame = make_table()
    categories = [name for name in ("city", "zip") if name != label]
    fit = Fit(frame, label, categories, loss, 0.01)
    marked = frame.astype(object)
    for name in ("age", "city"):
        gaps = frame[name].isna()
        marked.loc[gaps, name] = np.resize(MARKS, gaps.sum())
    for ranks, servers in [(1, 0), (5, 1)]:
        result = train(dist, marked, "--label", label, "--loss", loss, "--ranks", ranks,
                       "--servers", servers, "--categorical", ",".join(categories), out=ranks)
        assert result["objective"] == pytest.approx(fit.objective, rel=1e-7)
        named = pd.read_csv(dist.folder / f"{ranks}/weights.csv")
        assert list(named) == ["feature", *["class"] * (loss == "softmax"), "weight"]
        assert list(named.feature.unique()) == fit.names
        assert named.weight.to_numpy() == pytest.approx(
            fit.weights.T.ravel(), abs=2e-3 * np.abs(fit.weights).max())
        matrix = np.load(dist.folder / f"{ranks}/weights.npy")
        assert matrix.T.ravel() == pytest.approx(named.weight)


def test_raw_rows_are_scored_in_any_order_and_with_new_levels(dist):
    frame, new = make_table(), make_table(seed=1)
    new.loc[:20, "city"] = "Lima"
    new.loc[10:30, ["spend", "zip"]] = np.nan  # which makes pandas write 101.0
    result = train(dist, frame, "--categorical", "zip", "--ranks", 3,
                   "--test", save(dist, new.iloc[:, ::-1], "test.csv"))
    fit = Fit(frame, "click", ["city", "zip"], "logistic", 0.01)
    scores = fit.scores(new.astype({"zip": "Int64"}))
    chance = predictions(dist, new.iloc[:, ::-1]).probability_1
    assert chance.to_numpy() == pytest.approx(special.expit(scores[:, 0]), abs=1e-4)

    ones, zeros = chance[new.click == 1], chance[new.click == 0]
    auc = stats.mannwhitneyu(ones, zeros).statistic / len(ones) / len(zeros)
    assert result["test_auc"] == pytest.approx(auc)
    losses, _ = fit.losses(scores, new.click)
    assert result["test_log_loss"] == pytest.approx(losses.mean(), abs=1e-4)
    said = dist("predict", "run", "test.csv").stderr
    assert f"log loss {result['test_log_loss']:.6f}, AUC {auc:.6f}" in said
    assert "in 21 of 240 rows, the column 'city' has a level that training never saw" in said


@pytest.mark.parametrize("scale", [1e-50, 1e-200, 1e30])
def test_the_unit_of_a_column_changes_nothing(dist, scale):
    frame = make_table()
    assert train(dist, frame.assign(age=frame.age * scale), out="scaled")["objective"] == (
        pytest.approx(train(dist, frame)["objective"], rel=1e-8))


def test_a_row_of_empty_cells_gets_a_prediction(dist):
    frame = make_table()
    train(dist, frame)
    frame.loc[[3, 239]] = np.nan
    assert predictions(dist, frame).notna().all(axis=1).sum() == 240


def test_a_first_row_of_new_levels_is_not_dropped_as_a_header(dist):
    (dist.folder / "a.csv").write_text("red,S,0\nblue,M,1\nred,M,1\nblue,S,0\n" * 5)
    (dist.folder / "b.csv").write_text("teal,XL\nred,S\nred,S\n")
    dist("ps-train", "--train", "a.csv", "--out", "run")
    assert "--header false" in dist("predict", "run", "b.csv", status=2).stderr
    assert len(dist("predict", "run", "b.csv", "--header", "false").stdout.splitlines()) == 4


def test_rows_above_the_header_are_no_title(dist):
    train(dist, make_table())
    header, *rows = (dist.folder / "rows.csv").read_text().splitlines(keepends=True)
    (dist.folder / "joined.csv").write_text("".join([*rows[:20], header, *rows[20:]]))
    assert "the header is on line 21" in dist("predict", "run", "joined.csv", status=2).stderr
    assert "line 21, 220 rows" in dist("predict", "run", "joined.csv", "--header", "true").stderr


@pytest.mark.parametrize("units, message", [
    ("cm,mm,kg", "this is a second line of names"), ("cm,mm,-", "column 3 ('mass'): '-' is not")])
def test_a_second_line_of_names_is_refused(dist, units, message):
    rows = "".join(f"{k},{k * k % 7},{k / 3}\n" for k in range(20))
    (dist.folder / "a.csv").write_text(f"length,width,mass\n{units}\n{rows}")
    said = dist("ps-train", "--train", "a.csv", "--loss", "squared", status=2).stderr
    assert f"a.csv:2: {message}" in said


@pytest.mark.parametrize("top, row, rows", [
    ("age,smoker", lambda k: f"{k * 7 % 50},{['smoker', 'never'][k % 2]}", 30),
    ("5o,never", lambda k: f"{k * 7 % 50},{['smoker', 'never'][k % 2]}", None),
    ("n.d.,n.d.,a", lambda k: f"{k * 7 % 50},{k * k % 7},{'ab'[k % 2]}", None),
    ("red,,", lambda k: f"{['red', 'blue'][k % 2]},{'SML'[k % 3]},{['yes', 'no'][k % 2]}", None),
    ("None,never", lambda k: f"{k * 7 % 50},{['smoker', 'never'][k % 2]}", None),
    ("red,S,yes", lambda k: f"{['red', 'blue'][k % 2]},{'SML'[k % 3]},{['yes', 'no'][k % 2]}", 31),
    ("text,spam", lambda k: f"hello {'x' * k},{['spam', 'ham'][k % 2]}", None),
    ("2019,2020,2021", lambda k: f"{k + 0.5},{k * k % 7},{k % 2}", None),
])
def test_the_first_line_is_never_lost_or_trained_on_by_a_guess(dist, top, row, rows):
    (dist.folder / "a.csv").write_text("\n".join([top, *map(row, range(30))]))
    done = dist("ps-train", "--train", "a.csv", status=0 if rows else 2)
    assert f"{rows} rows" in done.stdout if rows else "a.csv:1: " in done.stderr


def test_further_marks_are_missing_and_a_model_remembers_them(dist):
    frame = make_table()
    marked = frame.astype(object)
    for name, marks in [("age", ["-", "None", -999.0]), ("city", ["-", "None"])]:
        gaps = frame[name].isna()
        marked.loc[gaps, name] = np.resize(np.array(marks, object), gaps.sum())
    result = train(dist, marked, "--missing", "-,None", "--missing=-999", "--ranks", 3, out="marks")
    assert result["objective"] == pytest.approx(train(dist, frame)["objective"], rel=1e-9)
    assert predictions(dist, marked, "marks").equals(predictions(dist, frame, "marks"))
    told = dist("predict", "run", save(dist, marked), "--missing=-,None,-999").stdout
    assert pd.read_csv(io.StringIO(told)).equals(predictions(dist, frame))


@pytest.mark.parametrize("ranks", [1, 7])
def test_cells_may_have_line_breaks(dist, ranks):
    frame = make_table()
    broken = frame.assign(city=frame.city.str.replace(" ", "\n"))
    broken.insert(0, "remark", 'a,1,2\r\n\r\n"b",3,4,5,6,7,1\n' * 3)
    result = train(dist, broken, "--ignore", "remark", "--ranks", ranks, "--test", "rows.csv")
    assert result["objective"] == pytest.approx(train(dist, frame, out="plain")["objective"])
    assert predictions(dist, broken).equals(predictions(dist, frame))
    broken = broken.astype(object)
    broken.loc[239, "spend"] = "much"
    above = broken[:239].to_csv(index=False).count("\n")
    assert f"rows.csv:{above + 1}: column 5" in dist(
        "ps-train", "--train", save(dist, broken), "--ignore", "remark", "--ranks", ranks,
        *TIGHT, status=2).stderr


@pytest.mark.parametrize("flags", [(), ("--hash-bits", 20)])
def test_an_accent_has_one_encoding_unless_the_model_is_older(dist, flags):
    frame = make_table()
    decomposed = frame.assign(city=frame.city.str.normalize("NFD"))
    train(dist, decomposed, *flags)
    assert predictions(dist, decomposed).equals(predictions(dist, frame))
    model = json.loads((dist.folder / "run/model.json").read_text())
    del model["table"]["normalized"]
    (dist.folder / "run/model.json").write_text(json.dumps(model))
    differs = predictions(dist, decomposed).probability_1 != predictions(dist, frame).probability_1
    assert list(differs) == list(frame.city == "Zürich")


def test_a_repeated_header_of_words_is_no_row(dist):
    (dist.folder / "a.csv").write_text(("colour,y\n" + "red,yes\nblue,no\nred,no\n" * 5) * 2)
    refusal = dist("ps-train", "--train", "a.csv", status=2).stderr
    assert "a.csv:17: this line repeats the header" in refusal


def test_a_model_remembers_that_a_point_may_group_thousands(dist):
    (dist.folder / "a.tsv").write_text("a\ty\n" + "1.100\t0\n2.300\t1\n" * 5)
    dist("ps-train", "--train", "a.tsv", "--decimal", ",", "--out", "run")
    assert "decimals or thousands" in dist("predict", "run", "a.tsv", status=2).stderr
    assert "accuracy 1.0" in dist("predict", "run", "a.tsv", "--decimal", ",").stderr


def test_a_cell_that_starts_with_a_hash_loses_no_row_silently(dist):
    (dist.folder / "a.csv").write_text("c,a,y\n" + "text,1,0\n#N/A,2,1\n## title,3,1\n" * 5)
    assert "a.csv:4" in dist("ps-train", "--train", "a.csv", status=2).stderr
    (dist.folder / "b.csv").write_text("c,a,y\n" + "text,1,0\n#N/A,2,1\n" * 5)
    assert "10 rows" in dist("ps-train", "--train", "b.csv", "--out", "run").stdout
    assert "a.csv:4" in dist("predict", "run", "a.csv", status=2).stderr


def test_long_identifiers_stay_apart_as_classes(dist):
    rows = "".join(f"{k},{2**53 + k % 3}\n" for k in range(9))
    (dist.folder / "a.csv").write_text("a,y\n" + rows)
    assert "3 classes" in dist("ps-train", "--train", "a.csv").stdout


def test_r2_is_the_share_of_the_variance_explained(dist):
    new = make_table(seed=1)
    result = train(dist, make_table(), "--label", "spend", "--loss", "squared", "--ranks", 3,
                   "--test", save(dist, new, "test.csv"))
    errors = predictions(dist, new).prediction - new.spend
    assert result["test_r2"] == pytest.approx(1 - np.mean(errors**2) / new.spend.var(ddof=0))


@pytest.mark.parametrize("optimizer", ["sdca", "lbfgs"])
@pytest.mark.parametrize("by_row, by_class", [(True, False), (False, True), (True, True)])
def test_rows_and_classes_are_weighed(dist, by_row, by_class, optimizer):
    frame = make_table().sort_values("click")
    weights = frame.exposure if by_row else frame.exposure * 0 + 1
    if by_class:
        weights = weights / weights.groupby(frame.click).transform("sum")
    fit = Fit(frame.drop(columns="exposure"), "click", ["city"], "logistic", 0.01, weights)
    result = train(dist, frame, "--weight" if by_row else "--ignore", "exposure", "--ranks", 2,
                   *["--class-weight", "balanced"] * by_class, "--optimizer", optimizer)
    assert result["objective"] == pytest.approx(fit.objective, rel=1e-7)
    assert len(predictions(dist, frame.drop(columns="exposure"))) == len(frame)


@pytest.mark.parametrize("ranks", [1, 3])
def test_rows_of_weight_0_change_nothing(dist, ranks):
    frame = make_table().query("exposure > 0")
    flags = ["--weight", "exposure", "--class-weight", "balanced", "--folds", 3, "--ranks", ranks]
    alone = train(dist, frame, *flags, out="alone")
    off = frame.head(120).assign(exposure=0, city="nowhere", age=-9999, zip=None, spend="n.k.",
                                 click=7)
    # A multiple of 3 rows comes first, so that the others stay in their folds.
    result = train(dist, pd.concat([*[off] * 9, frame]), *flags)
    for figure in ("objective", "cv_loss", "features"):
        assert result[figure] == pytest.approx(alone[figure], rel=1e-5)
    found, wanted = (pd.read_csv(dist.folder / out / "weights.csv") for out in ("run", "alone"))
    pd.testing.assert_frame_equal(found, wanted, atol=1e-4)
    assert predictions(dist, frame).probability_1.to_numpy() == pytest.approx(
        predictions(dist, frame, "alone").probability_1, abs=1e-4)


def test_each_fold_is_scored_by_a_model_of_the_other_rows_alone(dist):
    frame = make_table()
    total = 0
    for fold in range(3):
        held = frame.index % 3 == fold
        rest = frame[~held]
        fit = Fit(rest.drop(columns="exposure"), "click", ["city"], "logistic", 0.01, rest.exposure)
        total += frame.exposure[held] @ fit.losses(fit.scores(frame[held]), frame.click[held])[0]
    result = train(dist, frame[:100], "--train", save(dist, frame[100:], "rest.csv"), "--folds", 3,
                   "--weight", "exposure", "--ranks", 3)
    assert result["cv_loss"] == pytest.approx(total / frame.exposure.sum(), rel=1e-5)
    assert result["rows"] == len(frame)


def test_a_sweep_names_the_penalty_with_the_least_cv_loss(dist):
    done = dist("ps-train", "--train", save(dist, make_table()), "--folds", 4, "--test", "rows.csv",
                "--l2", "1e-6,0.03,100", "--out", "sweep")
    table = pd.read_csv(dist.folder / "sweep/sweep.csv")
    assert table.filter(like="cv_loss").iloc[:, 0].idxmin() == 1
    assert "0.03" in next(line for line in done.stdout.splitlines() if "best" in line)

    dist("report", "sweep", "-o", "report.html")
    page = (dist.folder / "report.html").read_text()
    for shown in ("cv_loss against l2", "ROC curve", "Largest weights", "city=Oslo"):
        assert shown in page
    assert "0.03" in page.split("Of the model at")[1][:30]


def test_hashed_levels_predict_as_named_ones_do(dist):
    frame, new = make_table(), make_table(seed=1)
    train(dist, frame)
    result = train(dist, frame, "--hash-bits", 29, "--ranks", 3, out="hashed")
    assert result["features"] == 2 * 4 + 2**29
    assert predictions(dist, new, "hashed").probability_1.to_numpy() == pytest.approx(
        predictions(dist, new).probability_1, abs=1e-4)
    assert pd.read_csv(dist.folder / "hashed/weights.csv").feature.str.match("hash=").sum() == 5
    assert train(dist, frame, "--hash-bits", 1, "--categorical", "zip", out="two")["features"] == 8


@pytest.mark.parametrize("flags", [(), ("--hash-bits", 20)])
@pytest.mark.parametrize("make_id", [lambda i: f"u{i * 7}", lambda i: 1000 + i])
def test_an_identifier_draws_a_warning(dist, make_id, flags):
    frame = make_table()
    frame.insert(0, "user", [make_id(i) for i in frame.index])
    words = ("ps-train", "--train", save(dist, frame), "--ranks", 2, *TIGHT[2:], *flags)
    warnings = [line for line in dist(*words).stderr.splitlines() if "warning" in line]
    assert len(warnings) == 1 and "'user'" in warnings[0] and "ignore" in warnings[0]
    assert "warning" not in dist(*words, "--ignore", "user").stderr


@pytest.mark.parametrize("cities, message", [
    (["Oslo", "oslo."], "'Oslo' and 'oslo.'"), (["Évry", "évry"], "'Évry' and 'évry'"),
    ([f"{i} km" for i in range(20)], "'0 km' is not"), (["€6M", "€7M"], "'€6M' is not"),
    (["n.d."] * 20 + ["1.5", "2.5"], "'n.d.' is not"), (["950", "1.2k", "3k"], "'1.2k' is not")])
def test_doubtful_levels_are_refused_unless_the_column_is_listed(dist, cities, message):
    name = save(dist, make_table().assign(city=np.resize(cities, 240)))
    assert message in dist("ps-train", "--train", name, "--ranks", 2, *TIGHT, status=2).stderr
    assert "warning" not in dist("ps-train", "--train", name, "--categorical", "city").stderr


@pytest.mark.parametrize("cities", [["36 months", "60 months"], ["Q1", "Q2"], ["10-19", "20-29"],
                                    ["0", "low", "mid", "high"]])
def test_levels_may_have_digits(dist, cities):
    result = train(dist, make_table().assign(city=np.resize(cities, 240)))
    assert result["features"] == 5 + len(cities)


def test_a_level_or_label_in_another_letter_case_is_no_stranger(dist):
    frame = make_table().assign(click=lambda rows: rows.click.map({0: "no", 1: "yes"}))
    shouted = save(dist, frame.assign(click=frame.click.str.upper()), "test.csv")
    assert train(dist, frame, "--test", shouted, out="shouted")["test_accuracy"] == (
        train(dist, frame, "--test", "rows.csv")["test_accuracy"])
    name = save(dist, frame.replace("Oslo", "OSLO"))
    assert "never saw 'OSLO', but saw 'Oslo'" in dist("predict", "run", name, status=2).stderr


def test_levels_of_any_length_stay_apart(dist):
    levels = [("a" * at + "b" + "a" * size)[:size] for size in range(1, 20)
              for at in range(size + 1)]
    frame = make_table(1500).assign(city=np.resize(levels, 1500), zip=np.resize(levels, 1500))
    assert train(dist, frame, "--ranks", 2)["objective"] == pytest.approx(
        Fit(frame, "click", ["city", "zip"], "logistic", 0.01).objective, rel=1e-7)


@pytest.mark.parametrize("rows, cell", [
    ([0], "old"), ([1200, 1400], "old"), (range(1500), "$1,200"), ([7], "inf"),
    (range(1100, 1500), "old"), (range(0, 1500, 4), "."), (range(1400), "-"),
])
def test_all_rows_decide_whether_a_column_is_numbers(dist, rows, cell):
    frame = make_table(1500).astype(object)
    frame.loc[list(rows), "zip"] = cell
    words = ("ps-train", "--train", save(dist, frame), "--ranks", 3, "--transport", "threads")
    assert f"rows.csv:{rows[0] + 2}: column 3 ('zip')" in dist(*words, status=2).stderr
    assert "warning" not in dist(*words, "--categorical", "zip").stderr


@pytest.mark.parametrize("change, flags, message", [
    ({"exposure": -1}, ("--weight", "exposure"), ":2: column 5 ('exposure'): the weight is negat"),
    ({"exposure": np.nan}, ("--weight", "exposure"), "('exposure'): the cell is empty"),
    ({"exposure": 0}, ("--weight", "exposure"), "no row with a weight"),
    ({}, ("--weight", "w"), "no column 'w' for data.weight"),
    ({}, ("--categorical", "w"), "no column 'w' for data.categorical"),
    ({}, ("--label", "city"), "the cell is empty"),
    ({}, ("--folds", 241), "cannot fill"),
    ({"click": [1] + [0] * 239}, ("--folds", 2), "class '1' are in one fold"),
    ({}, ("--class-weight", "balanced", "--loss", "squared"), "has no classes"),
    ({}, ("--features", 10), "leave out data.features"),
])
def test_what_cannot_be_trained_is_refused(dist, change, flags, message):
    name = save(dist, make_table().assign(**change))
    assert message in dist("ps-train", "--train", name, *flags, status=2).stderr


@pytest.mark.parametrize("name, label, loss, categories", [
    ("penguins.csv", "species", "softmax", ["island", "sex"]),
    ("mpg.csv", "mpg", "squared", ["origin", "name"]),
])
def test_public_tables_reach_their_optimum(dist, public_data, name, label, loss, categories):
    path = public_data / "learn" / name
    result = dist.summary("ps-train", "--train", path, "--label", label, "--loss", loss,
                          "--l2", 1e-3, "--ranks", 2)["result"]
    fit = Fit(pd.read_csv(path), label, categories, loss, 1e-3)
    assert result["objective"] == pytest.approx(fit.objective, rel=1e-4)
    assert result["features"] == len(fit.names)
