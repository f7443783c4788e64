"""What `dist slurm` writes and refuses. tests/cluster runs such scripts on a real SLURM."""

import os
import re
import shutil
import subprocess

import pytest
from support.batch import directives, fake_tools
from support.skips import EXCUSED
from support.watch import SMALL, read_json

AWKWARD = "it's \"50% #1\" $(touch pwned) `x` ü"


def test_the_examples_are_current(dist, root):
    examples = root / "slurm/examples"
    subprocess.run([examples / "regenerate.sh", dist.binary, dist.folder], check=True)
    fresh = {path.name: path.read_text() for path in dist.folder.iterdir()}
    assert len(fresh) == 3
    assert fresh == {name: (examples / name).read_text() for name in fresh}, (
        "run: slurm/examples/regenerate.sh build/release/dist")


@pytest.mark.parametrize("words, expected", [
    ("--ranks 6", "--ntasks=6"),
    ("--ranks 6 --nodes 2", "--nodes=2 --ntasks=6 --ntasks-per-node=3"),
    ("--ranks 5 --tasks-per-node 4", "--nodes=2 --ntasks=5 --mincpus=2"),
    ("--ranks 11 --tasks-per-node 4", "--nodes=3 --ntasks=11 --ntasks-per-node=4"),
    ("--nodes 2 --tasks-per-node 4", "--nodes=2 --ntasks=8 --ntasks-per-node=4"),
    ("--ranks all --nodes 3", "--nodes=3 --exclusive"),
    ("--ranks 4 --transport threads", "--nodes=1 --ntasks=1 --cpus-per-task=4"),
    ("--repeats 5 --max-parallel 2", "--array=0-4%2 --ntasks=1"),
    ("--time 90s --memory 1.5GB", "--time=0-00:02:00 --mem=1536M --ntasks=1"),
    ("--time 2-12 --memory 0", "--time=2-12:00:00 --mem=0 --ntasks=1"),
    ("--time 2-12:30 --memory 0G", "--time=2-12:30:00 --mem=0 --ntasks=1"),
    ("--time 1-2:03:00 --memory 2k", "--time=1-02:03:00 --mem=1M --ntasks=1"),
])
def test_what_is_asked_of_slurm(slurm, words, expected):
    asked = directives(slurm(*words.split(), "--dry-run").stdout)
    resources = r"--(nodes|ntasks|cpus|mincpus|exclusive|array|time|mem)"
    assert " ".join(line for line in asked if re.match(resources, line)) == expected


@pytest.mark.parametrize("words, said", [
    (["--ranks", 5, "--nodes", 2, "--tasks-per-node", 2], "makes 4 ranks"),
    (["--ranks", "2,5", "--nodes", 2, "--tasks-per-node", 2], "makes 4 ranks"),
    (["--ranks", 1, "--nodes", 2], "slurm.nodes is 2"),
    (["--ranks", 4, "--nodes", 2, "--transport", "threads"], "cannot span"),
    (["--time", "5m", "--signal-before", "5m"], "shorter"),
    (["--time", "1:30"], "slurm.time takes"),
    (["--time", "90"], "slurm.time takes"),
    (["--memory", "4000"], "with a unit"),
    (["--partition", "a\nrm -r x"], "one line"),
    (["--name", "a\nrm -r x"], "line break"),
    (["--out", "a\\b"], "backslash"),
    (["--extra=-n4"], "may not set -n"),
    (["--discount", "0.5,1"], "discount"),
    (["--staleness", 1], "not a flag of vi-solve"),
    (["-o", "exp.toml"], "is not a script of"),
    (["-o", "nowhere/job.sh"], "no such folder"),
    (["--extra=--mail-type=ALL --hint=nomultithread"], "several options"),
    (["--extra=--output=mine.log"], "may not set --output"),
    (["--extra=--no-requeue"], "may not set --no-requeue"),
    (["--memory", "8G", "--extra=--mem-per-cpu=2G"], "may not set --mem-per-cpu"),
    (["--submit=maybe"], "takes true or false"),
    (["--submit="], "takes true or false"),
    (["--executable", "./dist"], "absolute path"),
    (["--executable", "~/bin/dist"], "absolute path"),
])
def test_refusals(dist, slurm, words, said):
    assert said in slurm(*words, status=2).stderr
    assert [path.name for path in dist.folder.iterdir()] == ["exp.toml"]


def test_a_profile_fills_in_what_the_experiment_leaves_open(slurm, root):
    environment = {**os.environ, "DIST_SLURM_PROFILE": str(root / "slurm/sites/generic.toml")}
    script = slurm("--partition", "debug", env=environment).stdout
    assert {"--partition=debug", "--account=my-project"} <= set(directives(script))
    assert "module load openmpi\n" in script
    script = slurm("--profile", root / "slurm/sites/mpirun.toml", env=environment).stdout
    assert "\nmpirun " in script and "account" not in script


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
@pytest.mark.parametrize("words", [
    ["--name", AWKWARD, "--out", AWKWARD, "--modules", "gcc/12", "--launcher", "mpirun"],
    ["--ranks", "1,2", "--repeats", 700, "--max-parallel", 3, "--out", AWKWARD],
    ["--ranks", "all", "--max-requeues", 0],
    ["--ranks", 4, "--cpus-per-task", 2],
])
def test_scripts_are_shellcheck_clean(dist, slurm, words):
    slurm(*words, "-o", "job.sh")
    subprocess.run(["shellcheck", dist.folder / "job.sh"], check=True)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
@pytest.mark.parametrize("words", ["--ranks 1,2", "--ranks all --launcher mpirun"])
def test_scripts_for_a_users_program_are_shellcheck_clean(dist, words):
    (dist.folder / "e.toml").write_text(dist("init", "exec").stdout)
    dist("slurm", "e.toml", *words.split(), "-o", "job.sh")
    subprocess.run(["shellcheck", dist.folder / "job.sh"], check=True)


def test_a_script_runs_what_was_asked_from_anywhere_whatever_becomes_of_the_file(dist, slurm):
    slurm("--name", AWKWARD, "--out", AWKWARD, "--seed", 9, "-o", "job.sh")
    (dist.folder / "exp.toml").write_text("no longer TOML")
    environment = fake_tools(dist, srun='shift 2; exec "$@"')
    subprocess.run(["bash", dist.folder / "job.sh"], cwd=dist.folder / "tools", env=environment,
                   check=True)
    settings = read_json(dist.folder / AWKWARD / "manifest.json")["settings"]
    assert (settings["name"], settings["run.seed"]) == (AWKWARD, 9)
    assert not list(dist.folder.rglob("pwned"))


@pytest.mark.parametrize("restarts, requeued", [(1, True), (2, False)])
def test_requeues_are_bounded(dist, slurm, restarts, requeued):
    slurm("--max-requeues", 2, "-o", "job.sh")
    # Warns the batch shell once it has its trap (bit 10 of SigCgt), and stops when told to.
    environment = fake_tools(dist, scontrol='echo "$@"', srun="""
        trap 'exit 75' USR1
        until ((0x$(awk '/SigCgt/ {print $2}' /proc/$PPID/status) & 512)); do sleep 0.01; done
        kill -USR1 $PPID; while sleep 0.01; do :; done""")
    environment.update(SLURM_JOB_ID="7", SLURM_RESTART_COUNT=str(restarts))
    done = subprocess.run(["bash", "job.sh"], cwd=dist.folder, env=environment, timeout=60,
                          capture_output=True, text=True)
    assert (done.returncode, "requeue 7" in done.stdout) == (75, requeued)


def test_submit_splits_a_large_sweep_and_records_the_ids(dist, slurm):
    environment = fake_tools(dist, sbatch='echo "$*" >>calls; echo "$(wc -l <calls);site"')
    done = slurm("--ranks", "1,2", "--repeats", 700, "--max-parallel", 9, "--out", "s", "--submit",
                 env=environment)
    assert "submitted job 3 (400 points)" in done.stdout
    assert read_json(dist.folder / "s/slurm.json")["job_ids"] == ["1", "2", "3"]
    calls = (dist.folder / "calls").read_text().splitlines()
    assert [call.split()[1:3] for call in calls] == [
        ["--array=0-699%9", "--ntasks=1"], ["--array=700-999%9", "--ntasks=2"],
        ["--array=0-399%9", "--ntasks=2"]]
    assert calls[2].endswith(f"--dependency=afterany:2 {dist.folder}/s/job.sh 1000")


def test_resume_submits_only_the_unfinished_points(dist, slurm):
    dist("vi-solve", *SMALL, "--repeats", 4, "--point", 1, "--out", "s")
    assert "--resume" in slurm("--repeats", 4, "--out", "s", status=2).stderr
    assert "--array=0,2-3" in directives(dist("slurm", "s", "--resume").stdout)


@pytest.mark.parametrize("first, second", [
    ("--seed 1", "--seed 5"),
    ("--seed 1 --repeats 2", "--seed 5 --repeats 2"),
    ("--seed 1,2", "--seed 5,6"),
    ("--seed 1", "--seed 1,2"),
    ("--seed 1,2", "--seed 1"),
])
def test_a_folder_whose_job_is_waiting_takes_no_other(dist, slurm, first, second):
    environment = fake_tools(dist, sbatch="echo 7")
    slurm(*first.split(), "--out", "w", "--submit", env=environment)
    before = {path: path.read_bytes() for path in (dist.folder / "w").iterdir()}
    for words in (first, second, f"{second} --resume"):
        slurm(*words.split(), "--out", "w", "--submit", env=environment, status=2)
    assert "submitted, as job 7" in dist("vi-solve", *SMALL, *first.split(), "--out", "w",
                                         status=2).stderr
    assert before == {path: path.read_bytes() for path in before}
    slurm(*first.split(), "--out", "w", "--submit", "--resume", env=environment)


@pytest.mark.parametrize("growth, points", [("--seed 3,1,2", 3), ("--seed 1,2 --repeats 2", 4)])
def test_a_script_runs_its_own_point_after_the_sweep_has_grown(dist, slurm, growth, points):
    slurm("--seed", "1,2", "--out", "s", "-o", "first.sh")
    slurm(*growth.split(), "--out", "s", "--resume", "-o", "second.sh")
    environment = fake_tools(dist, srun='shift 2; exec "$@"')
    for script, index in [("second.sh", 0), ("second.sh", points - 1), ("first.sh", 0),
                          ("first.sh", 1)]:
        subprocess.run(["bash", script], cwd=dist.folder, check=True,
                       env={**environment, "SLURM_ARRAY_TASK_ID": str(index)})
    assert len(read_json(dist.folder / "s/sweep.json")["points"]) == points
    for seed in (1, 2):
        settings = read_json(dist.folder / f"s/seed-{seed}/manifest.json")["settings"]
        assert settings["run.seed"] == seed


def test_a_grown_sweep_leaves_its_queued_points_to_their_jobs(dist, slurm):
    (dist.folder / "slurm.conf").touch()
    environment = fake_tools(dist, sbatch='echo "$*" >> submitted; echo 9',
                             squeue="cat queue") | {"SLURM_CONF": str(dist.folder / "slurm.conf")}
    slurm("--seed", "2,4", "--out", "q", "-o", "first.sh")
    (dist.folder / "queue").write_text(
        f"7_0|0|PENDING|Priority|{dist.folder}/q\n7_1|1|PENDING|Resources|{dist.folder}/q\n")
    grown = ["--out", "q", "--resume", "--submit"]
    assert "queue already" in slurm("--seed", "2,4", *grown, env=environment, status=2).stderr
    assert "(1 point)" in slurm("--seed", "1,2,4", *grown, env=environment).stdout
    assert "--array=0" in directives((dist.folder / "q/job.sh").read_text())
    shown = dist("status", "q", env=environment).stdout
    assert re.findall(r"(seed-\d).*job (7_\d)", shown) == [("seed-2", "7_0"), ("seed-4", "7_1")]


def test_modules_may_be_listed_with_commas(slurm):
    script = slurm("--modules", "gcc,openmpi/5", "--dry-run").stdout
    assert "module load gcc\nmodule load openmpi/5\n" in script


@pytest.mark.parametrize("words", [
    "--ranks 2", "--ranks 1,2", "--repeats 2 --nodes 2 --tasks-per-node 2", "--ranks all"])
def test_a_folder_remembers_what_was_asked_of_slurm(dist, slurm, root, words):
    environment = {**os.environ, "DIST_SLURM_PROFILE": str(root / "slurm/sites/generic.toml")}
    first = slurm(*words.split(), "--partition", "big", "--time", "1h", "--memory", "2G", "--out",
                  "q", env=environment).stdout
    again = dist("slurm", "q", "--resume").stdout
    assert directives(again) == directives(first)
    assert "--account=my-project" in directives(again) and "model.states=400" in again
    longer = directives(dist("slurm", "q", "--resume", "--time", "2h").stdout)
    assert {"--partition=big", "--time=0-02:00:00"} <= set(longer)


def test_a_run_that_has_begun_remembers_it_too(dist, slurm):
    slurm("--partition", "big", "--out", "q")
    dist("vi-solve", *SMALL, "--max-iterations", 1, "--out", "q", status=3)
    assert "--partition=big" in directives(
        dist("slurm", "q", "--resume", "--max-iterations", 99).stdout)


@pytest.mark.skipif(
    any(os.path.exists(f"{folder}/slurm.conf")
        for folder in ("/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf")),
    reason=EXCUSED + "a machine without a slurm.conf")
def test_without_a_slurm_conf_squeue_is_asked_only_about_a_submitted_folder(dist, slurm):
    tools = fake_tools(dist, sbatch="echo 7",
                       squeue='touch asked; echo "7|N/A|PENDING|Priority|$PWD/q"')
    environment = {name: value for name, value in tools.items() if not name.startswith("SLURM_")}
    slurm("--out", "q")
    done = dist("status", "q", env=environment)
    assert "not-started" in done.stdout and done.stderr == ""
    assert not (dist.folder / "asked").exists()
    slurm("--out", "q", "--submit", env=environment)
    assert "job 7: Priority" in dist("status", "q", env=environment).stdout
    assert "queue already" in slurm("--out", "q", "--submit", "--resume", env=environment,
                                    status=2).stderr
