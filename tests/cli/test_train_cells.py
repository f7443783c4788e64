"""How ps-train reads a table's header, cells and levels, and what it refuses."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from training_tables import TIGHT, make_table, predictions, save, train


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
