"""Generated scripts, submitted with the real sbatch to a cluster of two nodes."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas
import pytest
from support.skips import skip_unavailable
from support.watch import ENDLESS, SLOW_MODEL, SMALL, read_json, until, values_in

TOOL = Path(__file__).parent / "slurm-cluster.sh"
PROGRAMS = ["slurmctld", "slurmd", "sbatch", "ip", "unshare", "nsenter"]
AWKWARD = "it's \"50%j #1\" $HOME ü"
QUICK_BENCH = ["--sizes", "8,4096", "--time-per-size", "1ms"]


class Cluster:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, cwd="/", status=0):
        # The nodes claim more CPUs than the machine may have.
        environment = {**os.environ, "OMPI_MCA_mpi_yield_when_idle": "1"}
        done = subprocess.run([TOOL, "in", self.folder, *map(str, words)], cwd=cwd, env=environment,
                              capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def drain(self):
        until(lambda: self("squeue", "--noheader").stdout == "", seconds=240)

    def job(self, job_id):
        return self("scontrol", "show", "job", job_id).stdout


@pytest.fixture(scope="module")
def cluster():
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=path)]:
        pytest.skip(f"not installed: {' '.join(missing)}")
    probe = ["unshare", "--net", "--uts", "--mount", "ip", "link", "add", "br0", "type", "bridge"]
    if os.geteuid() != 0 or subprocess.run(probe, env={"PATH": path}).returncode != 0:
        skip_unavailable("root, and namespaces for the cluster")
    folder = tempfile.mkdtemp(prefix="slurm-", dir="/tmp")
    try:
        subprocess.run([TOOL, "up", folder, "2", "4"], check=True)
        yield Cluster(folder)
    finally:
        subprocess.run([TOOL, "down", folder], check=True)


class User:
    """Types commands on the login node."""

    def __init__(self, cluster, dist):
        self.cluster, self.binary, self.folder = cluster, dist.binary, dist.folder

    def dist(self, *words, **options):
        return self.cluster(self.binary, *words, cwd=self.folder, **options)

    def script(self, job, *words, **options):
        (self.folder / "exp.toml").write_text(f'job = "{job}"')
        return self.dist("slurm", "exp.toml", "-o", "job.sh", *words, **options)

    def sbatch(self, *options):
        return self.cluster("sbatch", "--parsable", *options, self.folder / "job.sh").stdout.strip()

    def runs(self, out):
        return json.loads(self.dist("status", out, "--json").stdout)["runs"]

    def states(self, out):
        return [run["state"] for run in self.runs(out)]

    def logs(self, out):
        return "".join(path.read_text() for path in (self.folder / out).glob("slurm-*.out"))


@pytest.fixture
def user(cluster, dist):
    yield User(cluster, dist)
    cluster("scancel", "--user=root")


@pytest.mark.parametrize("job, launcher, words", [
    ("vi-solve", "srun", SMALL),
    ("ps-train", "mpirun", ["--generator", "sparse", "--rows", 2000, "--features", 100,
                            "--tolerance", 0, "--epochs", 2]),
    ("allreduce-bench", "mpirun", QUICK_BENCH),
    ("exchange", "srun", QUICK_BENCH),
])
def test_each_job_spans_both_nodes_from_an_awkward_path(user, job, launcher, words):
    user.script(job, *words, "--ranks", 2, "--nodes", 2, "--launcher", launcher, "--time", "10m",
                "--name", AWKWARD, "--out", AWKWARD)
    job_id = user.sbatch()
    user.cluster.drain()
    assert user.states(AWKWARD) == ["done"], user.logs(AWKWARD)
    assert (user.folder / AWKWARD / f"slurm-{job_id}.out").exists()
    manifest = read_json(user.folder / AWKWARD / "manifest.json")
    assert (manifest["hosts"], manifest["slurm"]["job_id"]) == (["node1", "node2"], job_id)
    assert read_json(user.folder / AWKWARD / "slurm.json")["job_ids"] == [job_id]
    assert f"JobName={AWKWARD}\n" in user.cluster.job(job_id)


def test_every_jobs_template_finishes_through_submit(user):
    jobs = re.findall(r'"([a-z-]+)"', user.dist("init", "--help").stdout)
    assert "ps-train" in jobs
    for job in jobs:
        (user.folder / f"{job}.toml").write_text(user.dist("init", job).stdout)
        quick = [*QUICK_BENCH, "--ranks", 2] if job in ("allreduce-bench", "exchange") else []
        user.dist("slurm", f"{job}.toml", *quick, "--out", f"runs/{job}", "--submit")
    user.cluster.drain()
    assert user.states("runs") == ["done"] * len(jobs), user.runs("runs")


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_the_stencil_study_spans_both_nodes(user, root, mpicc, launcher):
    mpicc("experiments/stencil/stencil.c")
    shutil.copy(root / "experiments/stencil/scaling.toml", user.folder)
    user.dist("slurm", "scaling.toml", "--ranks", "1,4", "--parameters", "size=40", "--preload",
              "--tasks-per-node", 2, "--launcher", launcher, "--out", "s", "--submit")
    user.cluster.drain()
    assert user.states("s") == ["done"] * 2, user.logs("s")
    rows = pandas.read_csv(user.folder / "s/sweep.csv")
    assert rows["residual"][1] == pytest.approx(rows["residual"][0])
    assert read_json(user.folder / "s/ranks-4/manifest.json")["hosts"] == ["node1", "node2"]
    assert read_json(user.folder / "s/ranks-4/collectives.json")["ranks"] == 4


@pytest.mark.parametrize("launcher, setup, threads", [
    ("srun", "unset OMP_NUM_THREADS", 2), ("mpirun", "export OMP_NUM_THREADS=5", 5)])
def test_a_programs_files_and_variables_span_both_nodes(user, launcher, setup, threads):
    (user.folder / "big").write_bytes(b"x" * 30_000_000)
    (user.folder / "deck").write_text("{ranks}")
    script = 'echo "$(wc -c) $(cat deck) $A $OMP_NUM_THREADS"; echo t=4 >result'
    user.script("exec", "--set", f"exec.command={json.dumps(['sh', '-c', script])}", "--ranks", 2,
                "--nodes", 2, "--cpus-per-task", 2, "--launcher", launcher, "--setup", setup,
                "--inputs", "big", "--templates", "deck", "--stdin", "big", "--out", "run",
                "--environment", "A=$'{seed},b", "--metrics", "t.file=result,t.pattern=t=(.)",
                "--submit")
    user.cluster.drain()
    assert user.states("run") == ["done"], user.logs("run")
    assert sorted((user.folder / "run/stdout.txt").read_text().splitlines()) == [
        f"{size} 2 $'1,b {threads}" for size in (0, 30_000_000)]


def test_the_preload_keeps_the_standards_promises_across_nodes(user, mpicc):
    user.script("exec", "--command", mpicc("tests/parallel/preload/semantics.c"), "--preload",
                "--ranks", 3, "--nodes", 2, "--out", "run", "--submit")
    user.cluster.drain()
    assert user.states("run") == ["done"], user.logs("run")


def test_a_users_program_is_warned_and_may_take_its_time(user):
    script = "trap 'sleep 4; touch saved; exit' USR1; touch started; while sleep 0.1; do :; done"
    user.script("exec", "--set", f"exec.command={json.dumps(['sh', '-c', script])}", "--out", "run",
                "--signal-before", "1m", "--max-requeues", 0)
    job_id = user.sbatch()
    until((user.folder / "run/started").exists)
    user.cluster("scancel", "--batch", "--signal=USR1", job_id)
    user.cluster.drain()
    assert user.states("run") == ["interrupted"] and (user.folder / "run/saved").exists()


def shell_job(user, script, *words):
    user.script("exec", "--set", f"exec.command={json.dumps(['sh', '-c', script])}", "--out", "run",
                "--nodes", 2, *words)


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_what_the_script_sets_up_reaches_the_ranks_under_export_none(user, launcher):
    shell_job(user, 'echo "got $LOADED"', "--launcher", launcher, "--extra=--export=NONE",
              "--setup", "export LOADED=it", "--submit")
    user.cluster.drain()
    assert (user.folder / "run/stdout.txt").read_text() == "got it\n" * 2, user.logs("run")


def test_a_program_is_requeued_when_preempted_and_not_when_it_fails(user):
    shell_job(user, '[ "$SLURM_RESTART_COUNT" -a $SLURM_PROCID = 1 ] && exit 3; '
                    "touch started$SLURM_PROCID; exec sleep 600")
    job_id = user.sbatch()
    until(lambda: len(list(user.folder.glob("run/started*"))) == 2)
    user.cluster("scancel", "--signal=TERM", job_id)
    until(lambda: "JobState=PENDING" in user.cluster.job(job_id))
    assert "queue already" in user.dist("slurm", "run", "--resume", "--submit", status=2).stderr
    user.cluster("scontrol", "update", f"JobId={job_id}", "StartTime=now+3")
    user.cluster.drain()
    summary = read_json(user.folder / "run/summary.json")
    assert (summary["status"], summary["attempts"]) == ("failed", 2), user.logs("run")


def test_plain_sbatch_runs_a_sweep_whose_points_hold_only_their_ranks(user):
    user.script("vi-solve", *SMALL, "--ranks", "1,3", "--repeats", 2, "--tasks-per-node", 2,
                "--max-parallel", 2, "--out", AWKWARD)
    job_id = user.sbatch("--hold")
    assert user.states(AWKWARD) == ["queued"] * 4
    user.cluster("scontrol", "release", job_id)
    user.cluster.drain()
    rows = pandas.read_csv(user.folder / AWKWARD / "sweep.csv")
    assert list(zip(rows["status"], rows["ranks"])) == [("ok", 1)] * 2 + [("ok", 3)] * 2
    for point, ranks in zip(rows["point"], rows["ranks"]):
        slurm = read_json(user.folder / AWKWARD / point / "manifest.json")["slurm"]
        task = f"{slurm['array_job_id']}_{slurm['array_task_id']}"
        assert f"NumCPUs={ranks} " in user.cluster.job(task)


def test_submit_records_the_job_whose_exit_status_is_the_runs(user):
    user.script("vi-solve", *SMALL, "--ranks", "all", "--nodes", 2, "--cpus-per-task", 2,
                "--max-iterations", 1, "--out", "run", "--submit")
    (job_id,) = read_json(user.folder / "run/slurm.json")["job_ids"]
    user.cluster.drain()
    assert user.states("run") == ["not-converged"], user.logs("run")
    assert read_json(user.folder / "run/summary.json")["ranks"] == 4
    assert "ExitCode=3:0" in user.cluster.job(job_id)


def test_a_job_that_sbatch_refuses_or_that_is_cancelled(user):
    words = ["vi-solve", *SMALL, "--out", "run", "--submit"]
    assert "invalid partition" in user.script(*words, "--partition", "nowhere", status=1).stderr
    assert user.states("run") == ["not-started"]
    user.script(*words, "--extra=--hold")
    assert user.states("run") == ["queued"]
    user.cluster("scancel", *read_json(user.folder / "run/slurm.json")["job_ids"])
    assert user.states("run") == ["lost"]


def test_a_cancelled_job_saves_a_checkpoint_and_is_not_requeued(user):
    user.script("vi-solve", *ENDLESS, "--nodes", 2, "--out", "run")
    job_id = user.sbatch()
    until(lambda: "bound" in user.runs("run")[0]["detail"], seconds=120)
    user.cluster("scancel", job_id)
    user.cluster.drain()
    assert "JobState=CANCELLED" in user.cluster.job(job_id)
    assert user.states("run") == ["interrupted"], user.logs("run")


@pytest.mark.parametrize("launcher, signal", [
    ("srun", ["--batch", "--signal=USR1"]),
    ("mpirun", ["--batch", "--signal=USR1"]),
    ("srun", ["--signal=TERM"]),  # to the tasks alone, as at the start of a GraceTime
])
def test_a_signalled_job_requeues_itself_and_ends_with_the_right_answer(user, dist, launcher,
                                                                        signal):
    # Too slow to finish at first, and quick after the restart.
    wrapper = user.folder / "wrapper"
    wrapper.write_text(
        f'#!/bin/sh\nexec {dist.binary} "$@" ${{SLURM_RESTART_COUNT:+--method=auto}}')
    wrapper.chmod(0o755)
    user.script("vi-solve", *ENDLESS, "--nodes", 2, "--launcher", launcher, "--out", "run",
                "--executable", wrapper)
    job_id = user.sbatch()
    until(lambda: "bound" in user.runs("run")[0]["detail"], seconds=120)
    user.cluster("scancel", *signal, job_id)
    until(lambda: "JobState=PENDING" in user.cluster.job(job_id))
    assert user.states("run") == ["queued"]
    # SLURM would wait 2 minutes. Within the same second, the nodes take the job for the old one.
    user.cluster("scontrol", "update", f"JobId={job_id}", "StartTime=now+3")
    user.cluster.drain()

    summary = read_json(user.folder / "run/summary.json")
    assert (summary["status"], summary["attempts"]) == ("ok", 2), user.logs("run")
    assert "resuming from the checkpoint" in user.logs("run")
    fresh = dist.summary("vi-solve", *SLOW_MODEL, "--out", "fresh")
    bound = summary["result"]["error_bound"] + fresh["result"]["error_bound"]
    assert values_in(user.folder / "run") == pytest.approx(
        values_in(user.folder / "fresh"), abs=bound)
