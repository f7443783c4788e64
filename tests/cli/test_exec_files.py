"""dist exec: a program's inputs, templates, standard input, environment and result files."""

import json
import os
import shutil
import subprocess

import pandas
import pytest
from support.skips import skip_unavailable
from support.watch import read_json

SWEEP = ["--parameters", "n=1,2,3,4,5", "--out", "s"]


def shell(dist, script, rest="", **files):
    """Writes e.toml, and beside it each of `files`."""
    for name, text in files.items():
        (dist.folder / name).write_bytes(text.encode())
    command = json.dumps(["sh", "-c", script])
    (dist.folder / "e.toml").write_text(f'job = "exec"\n[exec]\ncommand = {command}\n{rest}\n')
    return "e.toml"


def text(dist, path):
    return (dist.folder / path).read_bytes().decode()


def test_a_program_that_writes_to_its_inputs_has_copies(dist):
    (dist.folder / "case/empty").mkdir(parents=True)
    (dist.folder / "case/link").symlink_to("../data")
    file = shell(dist, "cat data case/link; echo x | tee -a data >>case/link; test -e ../go",
                 'inputs = ["data", "case/"]', data="one\n")
    (dist.folder / "data").chmod(0o555)
    dist("exec", file, "--out", "run", status=1)
    (dist.folder / "go").touch()
    assert "kept as data.1" in dist("exec", "run", "--resume").stderr
    assert [text(dist, name) for name in ("data", "run/stdout.txt", "run/data.1")] == [
        "one\n", "one\none\n", "one\nx\n"]
    assert (dist.folder / "run/case/empty").is_dir()
    assert (dist.folder / "run/data").stat().st_mode & 0o777 == 0o755
    inputs = read_json(dist.folder / "run/manifest.json")["inputs"][1:]
    assert [(one["name"], one["bytes"]) for one in inputs] == [("data", 4), ("case/link", 4)]


def test_a_template_keeps_other_languages_braces_and_its_line_ends(dist):
    others = '${n} ${HOME} {"a": {"b": 1}} {} {a,b} {-1} é\r\n'
    file = shell(dist, "true", 'templates = ["deck"]\n[parameters]\nn = "{seed}"',
                 deck=others + '{n} {{n}} {"r": {ranks}}')
    assert "warning" not in dist("exec", file, "--out", "run").stderr
    assert text(dist, "run/deck") == others + '{seed} {n} {"r": 1}'


def test_only_rank_0_reads_stdin_and_every_rank_has_the_environment(dist):
    file = shell(dist, 'echo "$(wc -c) $T [$EMPTY] $LIST"', big="x" * 30_000_000)
    flags = ["--inputs", "big", "--stdin", "big", "--environment", "T=t{n},EMPTY=,LIST=a,b",
             "--parameters", "n=1,2", "--ranks", 3]
    plan = dist("exec", file, *flags, "--dry-run").stdout
    assert "stdin: big" in plan and "environment: T=t2" in plan
    assert "warning" not in dist("exec", file, *flags, "--out", "s").stderr
    dist("exec", "s", "--out", "again")
    for point in ("s/n-2", "again/n-2"):
        assert sorted(text(dist, point + "/stdout.txt").splitlines()) == [
            "0 t2 [] a,b", "0 t2 [] a,b", "30000000 t2 [] a,b"]


@pytest.mark.parametrize("program, key, source, copy, said", [
    ("./run.sh", "templates", "run.sh", "run.sh", "2"),
    ("{out}/run.sh", "templates", "run.sh", "run.sh", "2"),
    ("./run.sh", "templates", "bin/run.sh", "run.sh", "2"),
    ("bin/run.sh", "templates", "bin/run.sh", "run.sh", "2"),
    ("./run.sh", "inputs", "run.sh", "run.sh", "{n}"),
    ("bin/run.sh", "inputs", "bin", "bin/run.sh", "{n}"),
])
def test_a_staged_program_runs_as_its_copy(dist, program, key, source, copy, said):
    (dist.folder / "bin").mkdir()
    script = dist.folder / (source if source.endswith(".sh") else copy)
    script.write_text('#!/bin/sh\necho "$0" {n}')
    (dist.folder / "e.toml").write_text(f'[exec]\ncommand = ["{program}"]\n{key} = ["{source}"]')
    words = ["exec", "e.toml", "--parameters", "n=1,2", "--out", "s"]
    assert f"{script} is not executable" in dist(*words, status=2).stderr
    script.chmod(0o755)
    dist(*words)
    assert text(dist, "s/n-2/stdout.txt") == f"{dist.folder}/s/n-2/{copy} {said}\n"
    dist(*words, "--resume")
    script.write_text("#!/bin/sh")
    assert "has changed" in dist(*words, "--resume", status=2).stderr


def test_a_parameter_chooses_the_input(dist):
    file = shell(dist, "cat", 'inputs = ["{here}/in{n}"]\nstdin = "in{n}"', in1="a", in2="b")
    dist("exec", file, "--parameters", "n=1,2", "--out", "s")
    assert [text(dist, f"s/n-{n}/stdout.txt") for n in (1, 2)] == ["a", "b"]


@pytest.mark.parametrize("rest, said", [
    ('inputs = ["none"]', "e.toml:4: cannot read"),
    ('inputs = ["deck", "sub/deck"]', "would both be deck"),
    ('inputs = ["deck"]\ntemplates = ["deck"]', "e.toml:5: "),
    ('inputs = ["sub/config.toml"]', "needs the name config.toml"),
    ('inputs = ["."]', "holds the run folder"),
    ('inputs = ["loop"]', "links to a folder that holds it"),
    ('inputs = ["pipe"]', "is a pipe"),
    ('templates = ["deck"]', "deck:2: the template has {sise}"),
    ('templates = ["binary"]', "is binary"),
    ('templates = ["sub"]', "is a folder"),
    ('stdin = "deck"', "e.toml:4: stdin is deck, which is no file of the run folder"),
    ('environment = {A = "{b}"}', "e.toml:4: A has {b}"),
    ('environment = {A-B = "1"}', "cannot be the name of a variable"),
    ('metrics = {t = {file = "f"}}', "has no pattern"),
    ('metrics = {t = {path = "f"}}', "only the fields file and pattern"),
])
def test_refusals(dist, rest, said):
    for folder in ("sub", "loop"):
        (dist.folder / folder).mkdir()
    (dist.folder / "loop/back").symlink_to(".")
    os.mkfifo(dist.folder / "pipe")
    file = shell(dist, "true", rest, deck="\n{sise}", binary="a\0",
                 **{"sub/deck": "", "sub/config.toml": ""})
    assert said in dist("exec", file, status=2).stderr
    assert not (dist.folder / "runs").exists()


def test_the_run_folder_may_not_be_where_an_input_lies(dist):
    file = shell(dist, "echo >data", 'inputs = ["data"]', data="one")
    assert "is in the run folder" in dist("exec", file, "--out", ".", status=2).stderr
    assert text(dist, "data") == "one"


def test_a_metric_comes_from_what_this_attempt_wrote(dist):
    script = "test -e ../first && echo t=1 >>r.txt && exit 1; test ! -e ../last || echo t=2 >>r.txt"
    file = shell(dist, script + "; echo t=9", r"metrics.t = {file = 'r.txt', pattern = 't=(\d)'}",
                 first="")
    dist("exec", file, "--out", "run", status=1)
    (dist.folder / "first").unlink()
    assert "left no file r.txt" in dist("exec", "run", "--resume", status=1).stderr
    (dist.folder / "last").touch()
    assert dist.summary("exec", "run", "--resume")["result"]["metrics"] == {"t": 2}
    assert text(dist, "run/r.1.txt") == "t=1\n"


def test_a_metric_file_elsewhere_must_be_written_and_may_be_long(dist):
    flags = ["--metrics", r"t.file={here}/r,t.pattern=t=(\d)"]
    assert "did not write" in dist("exec", shell(dist, "true", r="t=1"), *flags, status=1).stderr
    file = shell(dist, "truncate -s 20M {here}/r; echo t=3 >>{here}/r")
    assert dist.summary("exec", file, *flags)["result"]["metrics"] == {"t": 3}


@pytest.mark.parametrize("path, rest", [("{here}/r", ""), ("r", 'inputs = ["r"]')])
@pytest.mark.parametrize("old, script, figure", [
    ("t=1\n", "echo done >>FILE", None), ("t=1", "echo ' done' >>FILE", None),
    ("t=1\n", "chmod 600 FILE", None), ("t=1\n", "echo t=1 >>FILE", 1),
    ("t=1\n", "echo t=1 >FILE", 1), ("t=1", "printf t=12 >FILE", 12),
    ("t=1\n", "(echo t=2; echo done) >FILE", 2),
])
def test_a_metric_is_never_left_over_in_a_file(dist, path, rest, old, script, figure):
    rest += f"\nmetrics.t = {{file = '{path}', pattern = 't=(\\d+)'}}"
    done = dist("exec", shell(dist, script.replace("FILE", path), rest, r=old), "--out", "run",
                status=0 if figure else 1)
    assert read_json(dist.folder / "run/summary.json")["result"]["metrics"].get("t") == figure
    assert figure or "the metric t is missing" in done.stderr


WAYS = [("cat data", 'inputs = ["data"]'), ("cat data", 'templates = ["data"]'),
        ("cat {here}/data | cat", ""), ("echo --in={here}/data,x", ""),
        ('cat "$F"', 'environment.F = "{here}/data"')]


@pytest.mark.parametrize("script, rest", WAYS)
def test_an_edited_input_is_not_resumed_and_compare_lists_it(dist, script, rest):
    file = shell(dist, script + " # {n}", rest, data="one")
    dist("exec", file, "--parameters", "n=1,2", "--out", "old")
    (dist.folder / "data").write_text("two")
    done = dist("exec", file, "--parameters", "n=0,1,2", "--out", "old", "--resume", status=2)
    assert done.stderr.count("data: the input has changed") == 1
    assert not (dist.folder / "old/n-0").exists()
    dist("exec", file, "--parameters", "n=1,2", "--out", "new")
    [change] = dist.summary("compare", "old", "new", "--threshold", "1e9%")["differences"]
    assert change["what"].startswith("checksum of exec.") and change["old"].startswith("data ")


def test_a_file_that_was_missing_at_first_becomes_an_input(dist):
    dist("exec", shell(dist, "cat {here}/data"), "--out", "run", status=1)
    (dist.folder / "data").write_text("one")
    dist("exec", "run", "--resume")
    (dist.folder / "data").write_text("two")
    assert "has changed" in dist("exec", "run", "--resume", status=2).stderr


def test_inputs_may_move_but_a_folder_may_not_lose_a_file(dist):
    (dist.folder / "a/case").mkdir(parents=True)
    file = shell(dist, "true", **{"a/case/x": "1", "a/case/y": "2"})
    dist("exec", file, "--inputs", "a/case", "--out", "run")
    (dist.folder / "a").rename(dist.folder / "b")
    dist("exec", "run", "--inputs", "b/case", "--resume")
    (dist.folder / "b/case/x").unlink()
    assert "case/x: the input has changed" in dist(
        "exec", "run", "--inputs", "b/case", "--resume", status=2).stderr


@pytest.mark.parametrize("script, rest", [WAYS[0], WAYS[2]])
@pytest.mark.parametrize("during", [1, 2])
def test_no_point_ends_well_on_an_input_that_is_edited_during_the_sweep(dist, script, rest, during):
    edit = f"; test {{n}} != {during} || echo two >../../data"
    file = shell(dist, script + edit, rest, data="one")
    done = subprocess.run([dist.binary, "exec", file, *SWEEP], cwd=dist.folder, capture_output=True,
                          text=True)
    assert done.returncode in (1, 2) and "the input has changed" in done.stderr
    statuses = pandas.read_csv(dist.folder / "s/sweep.csv")["status"]
    assert list(statuses == "ok") == [n <= during for n in range(1, 6)]
    (dist.folder / "data").write_text("one")
    dist("exec", "s", "--resume")
    assert text(dist, "s/n-3/stdout.txt") == "one"


@pytest.mark.parametrize("edit, name", [("touch new", "new"), ("rm x", "x"), ("rm -r sub", "sub"),
                                        ("touch sub/new", "sub/new")])
def test_a_folder_keeps_its_names_during_the_sweep(dist, edit, name):
    (dist.folder / "case/sub").mkdir(parents=True)
    file = shell(dist, f"test {{n}} != 2 || (cd ../../case; {edit})", 'inputs = ["case"]',
                 **{"case/x": "1"})
    assert f"case/{name}: the input has changed" in dist("exec", file, *SWEEP, status=2).stderr
    statuses = pandas.read_csv(dist.folder / "s/sweep.csv")["status"]
    assert list(statuses == "ok") == [True, True, False, False, False]


@pytest.mark.parametrize("files", [{}, {"log": "earlier\n"}], ids=["new", "existing"])
def test_an_output_named_through_here_breaks_no_sweep(dist, files):
    file = shell(dist, "test {n} != 2 -o -e ../../go && echo {n} >>{here}/log", **files)
    dist("exec", file, *SWEEP, status=1)
    (dist.folder / "go").touch()
    dist("exec", "s", "--resume")
    dist("exec", "s", "--resume")
    assert text(dist, "log").split()[-5:] == ["1", "3", "4", "5", "2"]
    assert len(read_json(dist.folder / "s/n-1/manifest.json")["inputs"]) == 1


@pytest.mark.parametrize("script", ["ln {here}/data", "chmod 600 {here}/data", "touch {here}/data"])
def test_an_input_with_the_same_contents_stays_an_input(dist, script):
    file = shell(dist, script + "; sleep 0.3 # {n}", data="one")
    assert "warning" not in dist("exec", file, *SWEEP).stderr
    manifest = read_json(dist.folder / "s/n-5/manifest.json")
    assert (manifest["inputs"][1]["name"], manifest["outputs"]) == ("data", [])
    (dist.folder / "data").write_text("two")
    assert "has changed" in dist("exec", "s", "--resume", status=2).stderr


def test_a_new_link_hides_no_edit_and_an_old_time_no_write(dist):
    edit = "touch -r data old; printf two >data; touch -r old data"
    file = shell(dist, f"ln {{here}}/data; test {{n}} != 1 || ({edit})", data="one")
    assert "the input has changed" in dist("exec", file, *SWEEP, status=1).stderr
    assert list(pandas.read_csv(dist.folder / "s/sweep.csv")["status"]).count("ok") == 1


def test_an_old_output_may_be_what_the_first_point_writes(dist):
    dist("exec", shell(dist, "echo {n} >{here}/result", result="1\n"), *SWEEP)
    dist("exec", "s", "--resume")


def with_script(dist, line, script, rest=""):
    """Writes e.toml, whose shell runs `line` with `script` as $0."""
    command = json.dumps(["sh", "-c", line, script])
    (dist.folder / "e.toml").write_text(f"[exec]\ncommand = {command}\n{rest}")
    return "e.toml"


@pytest.mark.parametrize("script, rest", [
    ("{out}/run.sh", 'templates = ["run.sh"]'), ("{out}/gen.sh", ""), ("{here}/gen.sh", ""),
    ("{here}/run.sh", ""), ("FOLDER/gen.sh", "")])
def test_a_script_that_the_run_makes_is_no_edited_input(dist, script, rest):
    (dist.folder / "run.sh").write_text("echo {n}")
    line = ("" if rest else 'echo echo {n} >"$0"; ') + 'sh "$0"; test {n} != 4 -o -e ../../go'
    file = with_script(dist, line, script.replace("FOLDER", str(dist.folder)), rest)
    dist("exec", file, *SWEEP, status=1)
    (dist.folder / "go").touch()
    dist("exec", "s", "--resume")
    dist("exec", "s", "--resume")
    assert [text(dist, f"s/n-{n}/stdout.txt") for n in (3, 4, 5)] == ["3\n", "4\n", "5\n"]


def test_a_script_is_checked_against_a_manifest_that_does_not_mark_it(dist):
    (dist.folder / "run.sh").write_text("false")
    dist("exec", with_script(dist, 'sh "$0"', "{here}/run.sh"), "--out", "run", status=1)
    manifest = read_json(dist.folder / "run/manifest.json")
    del manifest["inputs"][1]["may_be_output"]
    (dist.folder / "run/manifest.json").write_text(json.dumps(manifest))
    (dist.folder / "run.sh").write_text("true")
    assert "has changed" in dist("exec", "run", "--resume", status=2).stderr
    (dist.folder / "run.sh").write_text("false")
    assert "exited with status 1" in dist("exec", "run", "--resume", status=1).stderr


def test_a_script_that_is_gone_is_not_resumed(dist):
    (dist.folder / "run.sh").write_text("true")
    dist("exec", with_script(dist, 'sh "$0"', "{here}/run.sh"), "--out", "run")
    (dist.folder / "run.sh").unlink()
    assert "has changed" in dist("exec", "run", "--resume", status=2).stderr


def test_a_run_of_the_last_release_resumes(dist, root):
    shutil.copytree(root / "tests/fixtures/exec-1", dist.folder / "run")
    (dist.folder / "run/summary.json").unlink()
    # The stored run's echo is that of another machine.
    dist("exec", "run", "--out", "again")
    manifest = read_json(dist.folder / "run/manifest.json")
    [here] = read_json(dist.folder / "again/manifest.json")["inputs"]
    manifest["inputs"][0] |= {field: here[field] for field in ("bytes", "checksum")}
    (dist.folder / "run/manifest.json").write_text(json.dumps(manifest))
    summary = dist.summary("exec", "run", "--resume")
    assert (summary["attempts"], summary["result"]["metrics"]) == (2, {"cells": 100})


@pytest.mark.parametrize("line, status, runs", [
    ("run <list", 2, 0), ("cat list | exec \"$0\" exec e.toml", 2, 0), ("run </dev/null", 0, 1),
    ("(until test -e started; do sleep 0.1; done; echo a; touch sent) | exec \"$0\" exec e.toml",
     2, 1),
    ("run <&-", 0, 1), ("while read -r _; do run; done <list", 0, 2),
    ("cat list | while read -r _; do run; done", 0, 2),
    ('cat list | timeout 60 "$0" exec e.toml', 2, 0),
    ('timeout 60 "$0" exec e.toml <list; exit', 2, 0),
    ("""sh -c '"$0" exec e.toml <list; exit' "$0" """, 2, 0),
    ('cat list | while read -r _; do timeout 60 "$0" exec e.toml || exit; done', 0, 2),
])
def test_dists_own_input_is_never_dropped_without_a_word(dist, line, status, runs):
    wait = "until test -e ../../sent; do sleep 0.1; done; " if "sent" in line else ""
    shell(dist, f"touch ../../started; {wait}cat", list="a\nb\n")
    script = 'run() { "$0" exec e.toml || exit; }; ' + line
    done = subprocess.run(["bash", "-c", script, dist.binary], stdin=subprocess.DEVNULL,
                          cwd=dist.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    assert status == 0 or "exec.stdin" in done.stderr
    assert len(list(dist.folder.glob("runs/*"))) == runs


@pytest.mark.parametrize("interpreter", ["bash", "sh"])
def test_a_drivers_input_is_left_for_the_driver(dist, interpreter):
    shell(dist, "cat", list="a\n", driver='"$1" exec e.toml >log && cat')
    with open(dist.folder / "list") as lines:
        done = subprocess.run([interpreter, "driver", dist.binary], stdin=lines, cwd=dist.folder,
                              capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "a\n") and "left unread" in done.stderr


def test_an_idle_pipe_holds_nothing_up(dist):
    reader, writer = os.pipe()
    dist("exec", shell(dist, "cat"), stdin=reader)
    os.close(reader)
    os.close(writer)


def test_a_program_may_spawn(dist, mpicc):
    dist("exec", "--command", mpicc("tests/cli/spawn.c"), "--ranks", 2, "--out", "run")
    assert text(dist, "run/stdout.txt") == "3 processes\n"


@pytest.mark.parametrize("program, file, flags, expected", [
    ("lmp", "lammps/melt.toml", "cells=4,steps=20", {"atoms": 256, "energy": -3.8}),
    ("hpcc", "hpcc/hpcc.toml", "order=200", {"success": 1, "order": 200}),
])
def test_a_packaged_program_runs_from_its_file(dist, root, program, file, flags, expected):
    if not shutil.which(program):
        skip_unavailable(program)
    result = dist.summary("exec", root / "experiments" / file, "--parameters", flags, "--ranks", 2,
                          timeout=600)["result"]["metrics"]
    assert {name: result[name] for name in expected} == pytest.approx(expected, rel=0.02)
