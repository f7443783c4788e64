"""Starting ranks: by dist itself, and under a launcher."""

import contextlib
import os
import pty
import select
import signal
import subprocess

import pytest
from support.watch import ENDLESS, MPI_ENVIRONMENT, SMALL, Background, read_json, read_lines


def under_mpirun(dist, ranks, *words):
    command = ["mpirun", "-n", str(ranks), dist.binary, "vi-solve", *SMALL, *words]
    return subprocess.run(command, cwd=dist.folder, env=MPI_ENVIRONMENT, capture_output=True,
                          text=True, timeout=120)


def test_self_launch_needs_no_ssh_and_no_spare_cores(dist):
    ranks = os.cpu_count() + 1 if os.cpu_count() < 8 else 3
    tools = dist.folder / "bin"
    tools.mkdir()
    for name in ("false", "sh"):
        (tools / name).symlink_to(f"/bin/{name}")
    environment = {"PATH": str(tools), "HOME": str(dist.folder)}
    done = dist("vi-solve", *SMALL, "--ranks", ranks, "--out", "run", env=environment)
    assert done.stderr == ""
    assert read_json(dist.folder / "run/summary.json")["ranks"] == ranks


@pytest.mark.parametrize("words, status", [(["--max-iterations", 1], 3), (["--terminal", "x"], 2)])
def test_exit_statuses_pass_through_with_one_message_and_no_banner(dist, words, status):
    done = dist("vi-solve", *SMALL, "--ranks", 2, *words, status=status)
    assert done.stderr.count("dist: ") == 1 and "-----" not in done.stderr


def test_an_experiment_from_a_pipe_reaches_every_rank(dist):
    text = '[model]\ngenerator = "garnet"\nstates = 123\ndiscount = 0.5'
    summary = dist.summary("vi-solve", "/dev/stdin", "--ranks", 2, input=text)
    assert (summary["ranks"], summary["result"]["states"]) == (2, 123)


def test_a_launchers_count_beats_the_file_but_not_a_flag(dist):
    (dist.folder / "exp.toml").write_text("[run]\nranks = 5\n")
    assert under_mpirun(dist, 2, "exp.toml", "--out", "run").returncode == 0
    assert read_json(dist.folder / "run/summary.json")["ranks"] == 2
    for words, said in [(["--ranks", "3"], "started 2"), (["--transport", "threads"], "started 2"),
                        (["--rank", "3"], "--ranks?")]:
        done = under_mpirun(dist, 2, *words)
        assert done.returncode == 2 and done.stderr.count(said) == 1, done.stderr


def test_a_sweep_under_a_launcher_runs_on_its_ranks(dist):
    assert under_mpirun(dist, 2, "--comm-period", "1,4", "--out", "sweep").returncode == 0
    assert read_json(dist.folder / "sweep/comm-period-4/summary.json")["ranks"] == 2


def test_unconnected_copies_are_noticed(dist):
    step = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0",
            "OMPI_MCA_ess_singleton_isolated": "1"}
    done = dist("vi-solve", *SMALL, env={**os.environ, **step}, status=2)
    plugin = "pmix" if "Open MPI" in dist("--version").stdout else "pmi2"
    assert "4 copies" in done.stderr and f"--mpi={plugin}" in done.stderr
    assert not (dist.folder / "runs").exists()


def test_an_interactive_step_is_no_launcher(dist):
    step = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "1", "SLURM_PTY_PORT": "4000"}
    assert dist.summary("vi-solve", *SMALL, "--ranks", 2, env={**os.environ, **step})["ranks"] == 2


def test_all_ranks_respects_the_affinity_mask(dist):
    def one_cpu():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    assert dist.summary("vi-solve", *SMALL, "--ranks", "all", preexec_fn=one_cpu)["ranks"] == 1


def test_far_too_many_ranks_are_refused_before_any_starts(dist):
    words = ["vi-solve", *SMALL, "--ranks", "1e6"]
    assert "at most 4096" in dist(*words, "--transport", "threads", status=2).stderr
    (dist.folder / "runs").symlink_to(dist.folder)
    environment = {**os.environ, "DIST_MPIRUN": "false"}
    assert "fewer ranks" in dist(*words, env=environment, status=2).stderr
    assert [path.name for path in dist.folder.iterdir()] == ["runs"]


def test_a_missing_launcher_is_named(dist):
    environment = {**os.environ, "DIST_MPIRUN": "no-such-mpirun"}
    done = dist("vi-solve", *SMALL, "--ranks", 2, env=environment, status=1)
    assert "no-such-mpirun" in done.stderr and "--transport threads" in done.stderr
    assert not (dist.folder / "runs").exists()


def test_ctrl_c_stops_every_rank_with_a_checkpoint(dist):
    with Background(dist, "vi-solve", *ENDLESS, "--ranks", 2) as run:
        os.killpg(run.process.pid, signal.SIGINT)
        status, errors = run.end()
    assert (status, run.summary()["status"]) == (75, "interrupted")
    assert errors == "dist: stopped by a signal\n  to go on: dist vi-solve run --resume\n"


def test_sigterm_to_every_process_still_saves_a_checkpoint(dist):
    with Background(dist, "vi-solve", *ENDLESS, "--ranks", 2) as run:
        for pid in [run.process.pid, *run.family]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        assert run.end()[0] == 75
    events = [line["event"] for line in read_lines(run.folder / "metrics.jsonl")]
    assert events[events.index("phase") - 1] == "checkpoint"
    assert run.summary()["peak_memory_bytes"] > 0  # so the ranks wrote it, not their supervisor


def test_a_terminal_shows_progress_through_mpirun(dist):
    ours, theirs = pty.openpty()
    command = [dist.binary, "vi-solve", *ENDLESS, "--ranks", "2"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, cwd=dist.folder, stderr=theirs, env=environment) as process:
        os.close(theirs)
        seen = bytearray()
        try:
            while seen.count(b"\r") < 3:
                assert select.select([ours], [], [], 60)[0], seen
                seen.extend(os.read(ours, 4096))
        finally:
            process.terminate()
    os.close(ours)
    assert b"bound" in seen and b"\n" not in seen
