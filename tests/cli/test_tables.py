"""Ordinary tables give the right answer, or a message that names the key that settles them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mdp_oracle import read_solution

FILES = Path(__file__).parent / "ordinary_files"


@pytest.fixture(autouse=True)
def files(tmp_path):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)


def run(dist, *words, **options):
    shutil.rmtree(dist.folder / "run", ignore_errors=True)
    return dist(*words, "--transport", "threads", "--ranks", 2, "--out", "run", **options)


def objective(dist, *words):
    run(dist, "ps-train", "--tolerance", 1e-10, "--l2", 0.01, "--train", *words)
    return json.loads((dist.folder / "run/summary.json").read_text())["result"]["objective"]


def values(dist, *words):
    run(dist, "vi-solve", "--discount", 0.9, "--tolerance", 1e-10, "--model", *words)
    return {state: value for state, (value, _) in read_solution(dist.folder / "run")[0].items()}


@pytest.mark.parametrize("words, clean", [
    ("sparse-tab.tsv", "sparse-clean.svm"),
    ("spaces-savetxt.txt", "spaces-clean.csv"),
    ("name-column.csv --ignore name", "levels.csv"),
    ("name-column.csv --ignore 1 --separator , --decimal . --header true", "levels.csv"),
    ("header-line-break.csv", "levels.csv"),
    ("label-nfd.csv", "label-nfc.csv"),
    ("r-sampled-rows.csv", "levels.csv"),
    ("numeric-names.csv --header true", "numeric-names.csv --label level"),
])
def test_a_training_file_reads_as_its_clean_form(dist, words, clean):
    assert objective(dist, *words.split()) == pytest.approx(objective(dist, *clean.split()))


@pytest.mark.parametrize("words, rows, features", [
    ("header-as-row.csv", 30, 5),
    ("header-as-row.csv --label spam", 30, 5),
    ("header-refused.csv", 30, 3),
    ("cell-line-break.csv --ignore remark", 20, 1),
    ("gap-marks.csv --missing -", 60, 3),
    ("no-header-gap.csv --header false", 25, 3),
    ("hour-cycle.csv", 240, 1),
])
def test_a_training_table_has_all_its_rows_and_no_more(dist, words, rows, features):
    assert "warning" not in run(dist, "ps-train", "--train", *words.split()).stderr
    result = json.loads((dist.folder / "run/summary.json").read_text())["result"]
    assert (result["rows"], result["features"]) == (rows, features)
    assert len(dist("predict", "run", words.split()[0], *["--header", "false"] * ("false" in words)
                    ).stdout.splitlines()) == rows + 1


@pytest.mark.parametrize("mark", ["|", " | ", ",", ";"])
def test_sparse_rows_may_have_any_separator_after_the_label(dist, tmp_path, mark):
    (tmp_path / "a.csv").write_text((FILES / "sparse-tab.tsv").read_text().replace("\t", mark))
    assert objective(dist, "a.csv") == pytest.approx(objective(dist, "sparse-clean.svm"))


@pytest.mark.parametrize("words, status, message", [
    ("label-na.csv", 2, "the label 'NA' marks a missing value"),
    ("numeric-names.csv", 2, "--header true"),
    ("gap-marks.csv", 2, ":2: column 2 ('rainfall'): '-' is not a number"),
    ("money-column.csv --missing -", 2, ":5: column 2 ('takings'): '$20M' is not a number"),
    ("numeric-label-na.csv --loss squared", 2, "('wage'): 'NA' is not a number: it marks a miss"),
    ("no-header-gap.csv", 2, "--header false"),
    ("named-features.vw", 2, "named-features.vw:1: column 6: the index 'height'"),
    ("levels.csv --ignore colour", 2, "no column 'colour' for data.ignore"),
    ("levels.csv --ignore 3 --label 3", 2, "the label's column is ignored"),
    ("levels.csv --separator ab", 2, "one character"),
])
def test_a_doubtful_training_file_gets_a_message(dist, words, status, message):
    assert message in run(dist, "ps-train", "--train", *words.split(), status=status).stderr


def test_a_hash_inside_a_label_is_part_of_it(dist, tmp_path):
    objective(dist, "hash-label.svm")
    assert json.loads((tmp_path / "run/model.json").read_text())["classes"] == ["C#", "Java"]


@pytest.mark.parametrize("name, clean", [
    ("craam-names.csv", "stock.csv"),
    ("minus-inf-reward.csv", "pump.csv"),
    ("comment-lists-columns.csv", "pump.csv"),
])
def test_a_transition_table_reads_as_its_clean_form(dist, name, clean):
    assert values(dist, name) == pytest.approx(values(dist, clean))


@pytest.mark.parametrize("words, expected", [
    ("done-column.csv", {"0": 17, "1": 20, "2": 17, "(end)": 0}),
    ("pairs.npz", {"0": 48.440366972, "1": 35.596330275}),
    ("pump.csv --columns cost=reward,done=none --objective max",
     {"ok": 48.440366972, "leaky": 35.596330275}),
])
def test_a_model_has_the_right_values(dist, words, expected):
    assert values(dist, *words.split()) == pytest.approx(expected)


def test_a_row_that_may_be_a_comment_is_never_dropped_in_silence(dist, tmp_path):
    pump, doubtful = (FILES / "pump.csv").read_text(), "# of wells,run,ok,1,0\n"
    solve = ["vi-solve", "--model", "a.csv", "--discount", 0.9]
    (tmp_path / "a.csv").write_text(pump + doubtful)
    assert "a.csv:6: column 1" in run(dist, *solve, status=2).stderr
    (tmp_path / "a.csv").write_text(pump + "# by Ann, Bob, Cy, Di, and Ed\n")
    assert values(dist, "a.csv") == values(dist, "pump.csv")
    (tmp_path / "a.csv").write_text(pump + "ok,run,ok,0,6\n" * 200 + doubtful)
    assert "a.csv:206: column 1" in run(dist, *solve, status=2).stderr


def test_an_episode_may_end_in_the_goal_and_pays_no_shocks_after_its_end(dist, tmp_path):
    header = "state,action,next_state,probability,reward,done\n0,0,1,1,1,True\n"
    (tmp_path / "a.csv").write_text(header + "1,0,0,1,0,False\n")
    run(dist, "vi-solve", "--model", "a.csv", "--criterion", "reach", "--goal", 1)
    assert read_solution(tmp_path / "run")[0]["0"][0] == pytest.approx(1)
    for done in (True, False):
        (tmp_path / "a.csv").write_text(header + f"1,0,1,1,0,{done}\n1,1,1,1,0,{done}\n")
        assert values(dist, "a.csv", "--temperature", 1)["0"] == pytest.approx(1)


def test_a_number_spelled_in_two_ways_is_named(dist):
    errors = run(dist, "vi-solve", "--model", "grid-1-and-1.0.csv", "--discount", 0.9, status=2)
    assert ":3: '1.0' and '1' are one number" in errors.stderr


def test_the_reading_is_shown_and_kept(dist, tmp_path):
    (tmp_path / "a.toml").write_text(
        'job = "ps-train"\n[data]\ntrain = "name-column.csv"\nignore = [1]\nheader = true\n')
    done = run(dist, "ps-train", "a.toml", "--servers", 1)
    line = ("name-column.csv: separator ',', decimal '.', header on line 1, 24 rows; "
            "ignored: 'name'; feature: 'depth', 'flow'; label: 'level'")
    assert (done.stdout + done.stderr).count(line) == 1
    [stored] = json.loads((tmp_path / "run/manifest.json").read_text())["inputs"]
    assert stored["read_as"].endswith(line)
    assert stored["layout"]["columns"][0] == {"name": "name", "role": "ignored"}


def test_predict_needs_to_be_told_of_a_lone_decimal_comma(dist):
    assert "--decimal" in dist("predict", "model-one", "one-column-comma.csv", status=2).stderr
    assert (dist("predict", "model-one", "one-column-comma.csv", "--decimal", ",").stdout
            == dist("predict", "model-one", "one-column-point.csv").stdout)


@pytest.mark.parametrize("model, text, line", [
    ("model-two", "depth,flow\n0.1,5\n,\n1.9,3\n", 3),
    ("model-two", "depth,flow\r\n0.1,5\r\n1.9,3\r\n,\r\n", 4),
    ("model-two", ",\n0.1,5\n1.9,3\n", 1),
    ("model-one", 'depth\n0.1\n""\n1.9\n', 3),
    ("model-one", "depth\r\n0.1\r\n\r\n1.9\r\n", 4),
])
def test_predict_never_drops_an_empty_row(dist, tmp_path, model, text, line):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert f"a.csv:{line}:" in dist("predict", model, "a.csv", status=2).stderr


def test_predict_without_a_header_drops_the_columns_that_training_ignored(dist, tmp_path):
    rows = (FILES / "name-column.csv").read_text().splitlines()[1:]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    (tmp_path / "b.csv").write_text("\n".join(row.rsplit(",", 1)[0] for row in rows))
    objective(dist, "a.csv", "--ignore", 1)
    expected = dist("predict", "run", "a.csv").stdout
    assert "--ignore" in dist("predict", "run", "b.csv", status=2).stderr
    assert dist("predict", "run", "b.csv", "--ignore", 1).stdout == expected
    assert len(expected.splitlines()) == 25


def test_a_start_is_an_input_and_must_hold_values(dist, tmp_path):
    solve = ["vi-solve", "--model", "pump.csv", "--discount", 0.9]
    dist(*solve, "--format", "npy", "--out", "first")
    run(dist, *solve, "--init", "first/values.npy")
    inputs = json.loads((tmp_path / "run/manifest.json").read_text())["inputs"]
    assert [Path(entry["path"]).name for entry in inputs] == ["pump.csv", "values.npy"]
    assert "as a policy does" in run(dist, *solve, "--init", "first/policy.npy", status=2).stderr


def test_a_table_of_several_batches_is_read(dist, tmp_path):
    states = 300_000
    (tmp_path / "ring.csv").write_text("state,action,next_state,probability,cost\n" + "".join(
        f"{state},0,{(state + 1) % states},1,1\n" for state in range(states)))
    result = dist.summary("vi-solve", "--model", "ring.csv", "--discount", 0.5, "--initial", 7)
    assert (result["result"]["states"], result["result"]["value"]) == (states, pytest.approx(2))


def test_a_dry_run_says_what_a_rank_needs_for_a_model_too_large_to_read_here(dist, tmp_path):
    (tmp_path / "big").mkdir()
    states, entries = 10**9, 10**11
    with open(tmp_path / "big/P.bin", "wb") as file:
        file.write(np.array([1211216, states, states, entries], ">i8").tobytes())
        file.truncate(32 + 8 * states + 16 * entries)  # a hole, which takes no space
    with open(tmp_path / "big/g.bin", "wb") as file:
        file.write(np.array([1211216, states, 1, -1], ">i8").tobytes())
        file.truncate(32 + 8 * states)
    solve = ["vi-solve", "--discount", 0.9, "--ranks", 1024, "--dry-run"]
    assert "a rank" in dist(*solve, "--model", "big").stdout
    assert "a rank" in dist(*solve, "--generator", "garnet", "--states", 2e9, "--init",
                            "pump.csv").stdout


def test_a_level_that_starts_like_a_comment_is_never_dropped_in_silence(dist):
    rows = [f"{['A', 'B', '# 4'][k % 3]},{k},{k % 2}\n" for k in range(30)]
    (dist.folder / "t.csv").write_text("unit,x,y\n" + "".join(rows))
    assert "t.csv:4" in dist("ps-train", "--train", "t.csv", status=2).stderr
    (dist.folder / "q.csv").write_text("unit,x,y\n" + "".join(rows).replace("# 4", '"# 4"'))
    assert "30 rows" in dist("ps-train", "--train", "q.csv", "--out", "run").stdout
    assert "t.csv:4" in dist("predict", "run", "t.csv", status=2).stderr
