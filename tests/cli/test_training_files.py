"""Training data as users save it, and `dist predict`."""

import csv
import gzip
import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

RNG = np.random.default_rng(1)
X = RNG.normal(size=(40, 3)).round(2)
Y = 1 * (X @ [1, -2, 0.5] + RNG.logistic(size=40) > 0)
LIBSVM = "".join(f"{y} 0:{a} 2:{b} 5:{c}\n" for (a, b, c), y in zip(X, Y))
ROWS = "".join(f"{a},{b},{c},{['no', 'sí'][y]}\n" for (a, b, c), y in zip(X, Y))
TABLE = "Height,Body Mass,Age,Answer\n" + ROWS


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def relabelled(no, yes):
    return each_line(LIBSVM, lambda line: (yes if line[0] == "1" else no) + line[1:])


def train(dist, name, content, *flags, ranks=1, status=0):
    path = dist.folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    shutil.rmtree(dist.folder / "run", ignore_errors=True)
    return dist("ps-train", "--train", path, "--ranks", ranks, "--transport", "threads", "--l2",
                0.1, "--tolerance", 1e-12, "--optimizer", "lbfgs", "--out", "run", *flags,
                status=status)


def trained(dist, *arguments, **options):
    train(dist, *arguments, **options)
    model = json.loads((dist.folder / "run/model.json").read_text())
    return [*np.load(dist.folder / "run/weights.npy")[0], *model["intercept"]], model["classes"]


LIBSVM_FORMS = {
    "windows": ("\ufeff" + LIBSVM.replace("\n", "\r\n").rstrip(), [0, 1]),
    "comments": ("# made by hand, 1:2\n\n" + LIBSVM.replace("\n", " # 9:9\n \n"), [0, 1]),
    "qid and tabs": (LIBSVM.replace(" 0:", " qid:7 0:").replace(" ", "\t"), [0, 1]),
    "unsorted": (re.sub(r"(0:\S+) (\S+) (\S+)", r"\3 \1 \2", LIBSVM), [0, 1]),
    "exponents": (re.sub(r":(\S+)", lambda m: f":{float(m[1]):+.20e}", LIBSVM), [0, 1]),
    "signs": (relabelled("-1", "+1").replace("+1 ", "1.0 ", 3), [-1, 1]),
    "numeric order": (relabelled("9", "10"), [9, 10]),
    "words": (relabelled("ham", "spam"), ["ham", "spam"]),
    "gzip": (gzip.compress(LIBSVM.encode()), [0, 1]),
}

TABLE_FORMS = {
    "no header": ROWS,
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n").rstrip(),
    "title and blank rows": "Survey of 2024\n,,,\n" + TABLE.replace("\n", "\n\n"),
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "tabs": TABLE.replace(",", "\t"),
    "quoted": each_line(TABLE, lambda line: '"' + line.replace(",", '","') + '"'),
    "pandas": pd.read_csv(io.StringIO(TABLE)).to_csv(),
    "row names": pd.read_csv(io.StringIO(TABLE)).to_csv(index_label=False, sep="\t"),
    "gzip": gzip.compress(TABLE.encode()),
}


@pytest.mark.parametrize("form", LIBSVM_FORMS)
def test_every_form_of_a_libsvm_file_gives_one_model(dist, form):
    clean, _ = trained(dist, "clean.svm", LIBSVM)
    content, classes = LIBSVM_FORMS[form]
    assert trained(dist, "données", content, ranks=7) == (pytest.approx(clean, abs=1e-5), classes)
    assert np.flatnonzero(clean).tolist() == [0, 2, 5, 6]


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_every_form_of_a_table_gives_one_model(dist, form):
    clean, classes = trained(dist, "clean.csv", TABLE)
    other = trained(dist, "table.txt", TABLE_FORMS[form], ranks=7)
    assert other == (pytest.approx(clean, abs=1e-5), classes)


@pytest.mark.parametrize("label", ["answer", "1"])
def test_the_label_is_chosen_by_name_or_number(dist, label):
    clean, _ = trained(dist, "clean.csv", TABLE)
    moved = each_line(TABLE, lambda line: ",".join(np.roll(line.split(","), 1)))
    assert trained(dist, "moved.csv", moved, "--label", label)[0] == pytest.approx(clean, abs=1e-5)


def test_true_and_false_are_one_and_zero(dist):
    frame = pd.read_csv(io.StringIO(TABLE))
    frame["Age"] = frame["Age"] > 0
    assert (trained(dist, "words.csv", frame.to_csv(index=False))
            == trained(dist, "digits.csv", frame.astype({"Age": int}).to_csv(index=False)))


@pytest.mark.parametrize("columns", [2, 3, 4])
def test_a_first_row_that_counts_from_zero_needs_the_key(dist, columns):
    table = pd.DataFrame(np.column_stack([X, Y])[:, -columns:]).to_csv(index=False)
    assert ":1: this line may be a header" in train(dist, "a.csv", table, status=2).stderr
    for header, rows in [("true", 40), ("false", 41)]:
        done = train(dist, "a.csv", table, "--loss", "squared", "--header", header)
        assert f"{rows} rows" in done.stdout


def test_several_files_are_one_data_set(dist, tmp_path):
    clean, _ = trained(dist, "clean.csv", TABLE)
    frame = pd.read_csv(io.StringIO(TABLE))
    frame.iloc[25:, ::-1].to_csv(tmp_path / "rest.csv", index=False)
    first = frame[:25].to_csv(index=False)
    both = trained(dist, "first.csv", first, "--train", "rest.csv", ranks=3)
    assert both[0] == pytest.approx(clean, abs=1e-5)


@pytest.mark.parametrize("name, content, message", [
    ("a.svm", LIBSVM + "1 1:2 3:x\n", ":41: column 9: 'x' is not a number"),
    ("a.svm", LIBSVM + "1 1:nan\n", ":41: column 5: 'nan' is not a finite"),
    ("a.svm", LIBSVM + "1 1:1e39\n", ":41: column 5: '1e39' is too large"),
    ("a.svm", LIBSVM + "1 1:0,5\n", ":41: column 5: '0,5' is not a number"),
    ("a.svm", LIBSVM + "1 1:\n", ":41: column 5: the value is missing"),
    ("a.svm", LIBSVM + f"1 {2**63}:1\n", f":41: column 3: the index '{2**63}'"),
    ("a.svm", LIBSVM + "1 4000000000:1 4000000000:3\n", ":41: the index 4000000000 is in the row"),
    ("a.svm", LIBSVM + "1 18446744073709551617:1\n", ":41: column 3: the index"),
    ("a.svm", LIBSVM + "1 -1:1\n", ":41: column 3: the index '-1'"),
    ("a.svm", LIBSVM + "1 2:1 2:3\n", ":41: the index 2 is in the row twice"),
    ("a.svm", LIBSVM + "2:1\n", ":41: column 1: the row starts with '2:1'"),
    ("a.svm", LIBSVM + "0,1 2:1\n", ":41: column 1: '0,1' is not one label"),
    ("a.svm", LIBSVM + "NaN 2:1\n", ":41: column 1: the label 'NaN' marks a missing value"),
    ("a.svm", LIBSVM + "NA 2:1\n", ":41: column 1: the label 'NA' marks a missing value"),
    ("a.svm", LIBSVM + "inf 2:1\n", ":41: the label 'inf' is not a finite number"),
    ("a.svm", LIBSVM + "0.37 2:1\n", "--loss squared"),
    ("a.svm", "survey\n" + LIBSVM, ":1: the label 'survey' is in the first row alone"),
    ("a.svm", relabelled("1", "+1"), "a single class"),
    ("a.svm", "# nothing\n", "there are no rows"),
    ("a.svm", "0\n1\n", "no row has a feature"),
    ("a.svm", "".join(f"{i} 1:1\n" for i in range(10_001)), "over 10,000 different labels"),
    ("a.csv", TABLE + "1,2,old,no\n", ":42: column 3 ('Age'): 'old' is not a number"),
    ("a.csv", TABLE + "inf,2,3,no\n", ":42: column 1 ('Height'): 'inf' is not a finite"),
    ("a.csv", TABLE + "1,2,3,\n", ":42: column 4 ('Answer'): the cell is empty"),
    ("a.csv", ROWS.replace("\n", ",1\n"), "label column with --label"),
    ("a.csv", TABLE.encode("latin-1"), "is not UTF-8"),
    ("a.svm", relabelled("no", "sí").encode("latin-1"), "is not UTF-8"),
    ("a.csv", "a,b\n" + "".join(f"{k},note {k}\n" for k in range(20)), "one of 20 in 20 rows"),
    ("a.csv", "1990,2000,2010,answer\n" + ROWS, "may be a header"),
], ids=lambda value: ascii(value[-30:]))
def test_bad_data_is_refused_once_with_its_place(dist, name, content, message):
    assert train(dist, name, content, ranks=3, status=2).stderr.count(message) == 1


def test_three_classes_are_softmax_unless_logistic_is_asked_for(dist):
    assert "softmax" in train(dist, "a.svm", LIBSVM + "2 1:1\n").stderr
    refusal = train(dist, "a.svm", LIBSVM + "2 1:1\n", "--loss", "logistic", status=2)
    assert "--loss softmax" in refusal.stderr


@pytest.mark.parametrize("label, message", [("No", "may be the class 'no'"), ("-", "may mark a")])
def test_a_doubtful_label_is_refused_unless_its_column_is_listed(dist, label, message):
    for name, text, column in [("a.csv", f"{TABLE}1,2,3,{label}\n", "answer"),
                               ("a.svm", f"#\n{relabelled('no', 'yes')}{label} 1:1\n", "label")]:
        assert f":42: the label '{label}' {message}" in train(dist, name, text, status=2).stderr
        assert "3 classes" in train(dist, name, text, "--categorical", column).stdout


def test_a_class_of_a_single_row_gets_a_warning(dist):
    assert re.search(":42: .*single row", train(dist, "a.csv", f"{TABLE}1,2,3,n0\n").stderr)
    assert "warning" not in train(dist, "a.csv", TABLE).stderr


def test_every_length_of_an_index_and_a_value_is_read_alike(dist):
    values = [f"{sign}{whole}{'.123456789'[:digits]}" for sign in ("", "-") for whole in (0, 7, 42)
              for digits in range(11)]
    rows = [(i % 2, [(10 ** (i % 10) + j, values[(i + j) % len(values)]) for j in range(150)])
            for i in range(70)]
    objectives = []
    for spell in ("{}:{}", "{}:{}e0"):  # which no fast path takes
        train(dist, "a.svm", "".join(
            f"{y} {' '.join(spell.format(*pair) for pair in row)}\n" for y, row in rows))
        objectives.append(json.loads((dist.folder / "run/summary.json").read_text())["result"])
    assert objectives[0]["objective"] == pytest.approx(objectives[1]["objective"], rel=1e-10)
    assert objectives[0]["features"] == 10**9 + 150


def test_predict_agrees_with_numpy_and_with_the_test_score(dist, tmp_path):
    wider = tmp_path / "wider.svm"
    wider.write_text(LIBSVM.replace("\n", " 900:5\n"))
    weights, _ = trained(dist, "a.svm", LIBSVM, "--test", wider, ranks=3)
    chance = 1 / (1 + np.exp(-X @ np.take(weights, [0, 2, 5]) - weights[-1]))
    accuracy = np.mean((chance > 0.5) == Y)
    assert json.loads((tmp_path / "run/summary.json").read_text())["result"][
        "test_accuracy"] == pytest.approx(accuracy)

    assert f"accuracy {accuracy:.6f}" in dist("predict", "run", wider, "-o", "out.csv").stdout
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["prediction", "probability_0", "probability_1"]
    assert table.to_numpy() == pytest.approx(
        np.column_stack([chance > 0.5, 1 - chance, chance]), abs=1e-6)

    wider.write_text(each_line(LIBSVM, lambda line: line[2:]))
    unlabelled = dist("predict", "run", wider)
    assert unlabelled.stdout == (tmp_path / "out.csv").read_text()
    assert "accuracy" not in unlabelled.stderr
    dist("predict", "run", wider, "-o", "out.csv")
    for precious in (wider, "a.svm", "run/weights.npy"):
        assert "overwrite" in dist("predict", "run", wider, "-o", precious, status=2).stderr


def test_predict_matches_columns_by_name(dist, tmp_path):
    train(dist, "a.csv", TABLE)
    expected = dist("predict", "run", "a.csv").stdout
    frame = pd.read_csv(io.StringIO(TABLE))
    frame[["Age", "Height", "Body Mass"]].assign(id="x").to_csv(tmp_path / "b.csv", index=False)
    assert dist("predict", "run", "b.csv").stdout == expected
    frame.iloc[:, :3].to_csv(tmp_path / "b.csv", index=False, header=False)
    assert dist("predict", "run", "b.csv").stdout == expected
    frame.drop(columns="Age").to_csv(tmp_path / "b.csv", index=False)
    assert "'Age'" in dist("predict", "run", "b.csv", "-o", "out.csv", status=2).stderr
    assert not list(tmp_path.glob("*out.csv*"))


def test_a_label_like_a_formula_stays_text(dist):
    train(dist, "a.csv", TABLE.replace("no", '"=SUM(1,2)"').replace("sí", "-1"))
    rows = list(csv.reader(io.StringIO(dist("predict", "run", "a.csv").stdout)))
    assert {row[0] for row in rows[1:]} == {"'=SUM(1,2)", "-1"}


def test_a_model_of_format_1_opens_and_a_newer_one_is_refused(dist, root, tmp_path):
    shutil.copytree(root / "tests/fixtures/model-1", tmp_path / "old")
    (tmp_path / "new.csv").write_text("b,a\n1,0\n0,2\n0,-3\n")
    table = pd.read_csv(io.StringIO(dist("predict", "old", "new.csv").stdout))
    model = json.loads((tmp_path / "old/model.json").read_text())
    odds = np.exp([[0, 1], [2, 0], [-3, 0]] @ np.load(tmp_path / "old/weights.npy").T
                  + model["intercept"])
    assert table["prediction"].tolist() == ["up", "right", "left"]
    assert table.iloc[:, 1:].to_numpy() == pytest.approx(odds / odds.sum(axis=1, keepdims=True))

    (tmp_path / "gap.csv").write_text("b,a\n1,\n")
    assert "the cell is empty" in dist("predict", "old", "gap.csv", status=2).stderr
    for change, message in [({"format": 3}, "format 3"), ({"intercept": [1]}, "intercept"),
                            ({"features": 3, "table": None}, "shape")]:
        (tmp_path / "old/model.json").write_text(json.dumps(model | change))
        assert message in dist("predict", "old", "new.csv", status=2).stderr
