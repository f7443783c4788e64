"""Experiment files, flags, and what is generated from the tables of options."""

import shutil
import subprocess
import time
import tomllib

import pytest
from support.watch import SMALL, read_json, read_lines

JOBS = ["vi-solve", "ps-train", "allreduce-bench", "exchange"]
CLEAN = '[model]\ngenerator = "maze"\nstates = 400\ndiscount = 0.9\n'


def write(dist, text, name="exp.toml"):
    (dist.folder / name).parent.mkdir(exist_ok=True)
    (dist.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def settings(dist, *words):
    dist("vi-solve", *words, "--out", "run")
    return read_json(dist.folder / "run/manifest.json")["settings"]


def test_a_flag_beats_the_file_and_the_file_the_default(dist):
    exp = write(dist, CLEAN + "normalize = true\n[solver]\ntolerance = 1e-3\ncomm_period = 2\n")
    used = settings(dist, "--comm-period", "5", "--comm-period=3", exp, "--normalize", "false",
                    "--set", 'solver.method="gauss-seidel"', "--set", "run.seed=7")
    assert used["solver.comm_period"] == 3
    assert used["solver.tolerance"] == 1e-3
    assert used["solver.method"] == "gauss-seidel"
    assert used["solver.exchange"] == "halo"
    assert (used["name"], used["run.seed"], used["model.normalize"]) == ("exp", 7, False)


def test_paths_are_relative_to_where_they_were_written_and_never_split(dist, root):
    table = (root / "experiments/models/machine.csv").read_text()
    write(dist, table, "études/a, b.csv")
    text = '[run]\nout = "r"\n[model]\npath = "a, b.csv"\ndiscount = 0.5'
    exp = write(dist, text, "études/e.toml")
    dist("vi-solve", exp)
    (first,) = read_json(dist.folder / "études/r/manifest.json")["inputs"]
    assert (first["path"], first["bytes"]) == (str(dist.folder / "études/a, b.csv"), len(table))

    write(dist, table + "\n", "c, d.csv")
    assert settings(dist, exp, "--model", "c, d.csv")["model.path"] == str(dist.folder / "c, d.csv")
    (second,) = read_json(dist.folder / "run/manifest.json")["inputs"]
    assert second["checksum"] != first["checksum"]


def test_config_toml_repeats_the_run(dist):
    name = 'a "quoted" \\ näme\twith $HOME'
    dist("vi-solve", *SMALL, "--name", name, "--seed", 5, "--checkpoint-every", "90s", "--out", "a")
    dist("vi-solve", "a/config.toml", "--out", "b")
    for file in ("config.toml", "solution.csv"):
        assert (dist.folder / "a" / file).read_text() == (dist.folder / "b" / file).read_text()
    assert tomllib.loads((dist.folder / "a/config.toml").read_text())["name"] == name


def test_the_run_folder_holds_what_the_manual_says(dist):
    summary = dist.summary("vi-solve", *SMALL, "--ranks", 2, "--transport", "threads")
    (folder,) = (dist.folder / "runs").iterdir()
    assert summary == read_json(folder / "summary.json")
    assert (summary["format"], summary["status"], summary["ranks"]) == (1, "ok", 2)
    seconds = summary["seconds"]
    assert list(seconds) == ["total", "load", "work", "write"]
    assert 0 < seconds["work"] < seconds["total"]
    assert {line["rank"] for line in read_lines(folder / "logs/rank-1.jsonl")} == {1}
    assert set(read_lines(folder / "logs/rank-0.jsonl")[0]) == {"time", "level", "rank", "message"}
    times = [event["time"] for event in read_lines(folder / "metrics.jsonl")]
    assert times and times == sorted(times)
    assert read_json(folder / "manifest.json")["version"] in dist("--version").stdout


@pytest.mark.parametrize("text", [
    b"\xef\xbb\xbf" + CLEAN.encode(),
    CLEAN.replace("\n", "\r\n"),
    CLEAN.rstrip(),
    "# Étude\n\n\n" + CLEAN.replace("400", "4e2").replace('"maze"', "'Maze'"),
    CLEAN.replace("0.9", '"0.9"'),
    'model = {generator = "maze", states = 400, discount = 0.9}',
])
def test_files_as_people_save_them(dist, text):
    used = settings(dist, write(dist, text))
    model = [used[f"model.{key}"] for key in ("generator", "states", "discount")]
    assert model == ["maze", 400, 0.9]


@pytest.mark.parametrize("text, said", [
    (CLEAN + "[solver]\ntolerence = 1", ["exp.toml:6", "solver.tolerence", "solver.tolerance?"]),
    (CLEAN + "tolerance = 1", ["exp.toml:5", "solver.tolerance?"]),
    (CLEAN.replace("[model]", "[Model]"), ["unknown key Model.", "mean model."]),
    (CLEAN + "[sweep]\nranks = [1, 2]", ["exp.toml:6", "run.ranks"]),
    (CLEAN.replace("400", "true"), ["exp.toml:3", "whole number"]),
    (CLEAN.replace("400", "400.5"), ["exp.toml:3", "whole number"]),
    (CLEAN.replace("400", "[400, 500]"), ["exp.toml:3", "[sweep]"]),
    (CLEAN.replace("0.9", "nan"), ["exp.toml:4", "a number"]),
    (CLEAN.replace("0.9", "0,9"), ["exp.toml:4", "0.5"]),
    (CLEAN.replace('"maze"', "“maze”"), ["exp.toml:2", "straight quotes"]),
    (CLEAN.replace("states ", "states\u00a0"), ["exp.toml:3", "no-break space"]),
    (CLEAN.replace("\n", "\r"), ["exp.toml:1", "line ends"]),
    (CLEAN.encode("utf-16"), ["exp.toml:1", "UTF-8"]),
    (CLEAN + "[run]\ncheckpoint_every = 60", ["exp.toml:6", '"60s"']),
    (CLEAN + "[solver]\ncomm_period = 1e10", ["exp.toml:6", "10000000000"]),
    (CLEAN + 'path = "exp.toml"', ["model.path", "model.generator"]),
    ('[model]\npath = "gone.csv"\ndiscount = 0.9', ["exp.toml:2", "gone.csv", "No such file"]),
    ('job = "ps-train"\n' + CLEAN, ["dist ps-train exp.toml"]),
    ("a" + ".a" * 200_000 + " = 1", ["exp.toml:1", "nested"]),
    ("a = " + "[" * 200_000, ["exp.toml:1", "nested"]),
    ("#" * 2**21, ["1 MiB"]),
], ids=lambda value: ascii(value[-24:]))
def test_a_bad_file_gets_one_message_and_leaves_nothing(dist, text, said):
    done = dist("vi-solve", write(dist, text), status=2)
    assert [part for part in said if part not in done.stderr] == [], done.stderr
    assert done.stderr.count("dist: ") == 1
    assert [path.name for path in dist.folder.iterdir()] == ["exp.toml"]


@pytest.mark.parametrize("words, said", [
    (["vi-slove"], "vi-solve?"),
    (["vi-solve", "--tolerence", "1"], "--tolerance?"),
    (["vi-solve", "--ranks"], "--ranks"),
    (["vi-solve", "--ranks", "-1"], "run.ranks takes"),
    (["vi-solve", "--states", "100,000"], "separator"),
    (["vi-solve", "--set", "run.seed"], "table.key=value"),
    (["vi-solve", "a.toml", "b.toml"], "one argument too many"),
    (["vi-solve", "."], "is a folder"),
    (["status"], "needs DIR"),
    (["init", "solve"], '"vi-solve"'),
])
def test_a_bad_command_line(dist, words, said):
    assert said in dist(*words, status=2).stderr


@pytest.mark.parametrize("job", JOBS)
def test_init_and_help_show_every_key_of_the_job(dist, job):
    starter = dist("init", job).stdout
    plan = dist(job, write(dist, starter), "--dry-run").stdout
    assert "nothing was written" in plan and not (dist.folder / "runs").exists()

    every_key = tomllib.loads(starter.replace("\n# ", "\n"))
    help_text = dist(job, "--help").stdout
    assert f"\n  dist {job}" in help_text
    tables = [table for table in every_key if table not in ("job", "name", "slurm")]
    keys = sum(len(every_key[table]) for table in tables)
    flags = [line.split()[0] for line in help_text.splitlines() if line.startswith("  --")]
    assert len(flags) == len(set(flags))
    assert help_text.partition("Keys of")[2].count("\n  --") == keys


def test_the_reference_is_current(dist, root):
    assert dist("manual", "markdown").stdout == (root / "docs/reference.md").read_text(), (
        "run: build/release/dist manual markdown > docs/reference.md")


def test_the_man_page_has_the_commands_and_flags(dist):
    page = dist("manual", "man").stdout.replace("\\-", "-")
    assert all(part in page for part in [*JOBS, "--comm-period N", "--partition", "EXIT STATUS"])


@pytest.mark.parametrize("line, offered", [
    ("dist vi", "vi-solve"),
    ("dist vi-solve --comm", "--comm-period"),
    ("dist vi-solve --transport t", "threads"),
    ("dist init ps", "ps-train"),
    ("dist vi-solve exp", ""),
])
def test_bash_completion(dist, line, offered):
    script = dist("manual", "bash").stdout + """
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _dist dist "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    printed = subprocess.check_output(["bash", "-c", script, "-", *line.split()], text=True)
    assert printed.strip() == offered


def test_a_dry_run_is_not_refused_for_a_run_of_the_same_second(dist):
    dist("vi-solve", *SMALL)
    [first] = dist.folder.glob("runs/*")
    stem, start = first.name.rsplit("-", 2)[0], time.time()
    for second in range(60):
        stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(start + second))
        if not (taken := first.with_name(f"{stem}-{stamp}")).exists():
            shutil.copytree(first, taken)
    before = set(dist.folder.glob("runs/*"))
    dist("vi-solve", *SMALL, "--dry-run", timeout=50)
    assert set(dist.folder.glob("runs/*")) == before
