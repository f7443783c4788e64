"""Each fault ends the run with a true status and its cause, and leaves nothing behind."""

import functools
import os
import resource
import shutil
import signal
import subprocess

import pytest
from support.skips import skip_unavailable
from support.watch import ENDLESS, FINISH, MPI_ENVIRONMENT, SMALL, Background, read_json


@pytest.mark.parametrize("victim, said", [(0, "mpirun was killed"), (-1, "a rank was killed")])
def test_a_killed_launcher_or_rank(dist, victim, said):
    with Background(dist, "vi-solve", *ENDLESS, "--ranks", 2) as run:
        os.kill(run.family[victim], signal.SIGKILL)
        status, errors = run.end()
    assert status == 1 and f"{said} by signal 9" in errors
    assert run.summary()["status"] == "failed"
    assert said in dist("status", "run").stdout
    assert dist.summary("vi-solve", "run", "--resume", *FINISH, "--ranks", 1)["status"] == "ok"


def test_killing_dist_itself_ends_its_ranks(dist):
    with Background(dist, "vi-solve", *ENDLESS, "--ranks", 2) as run:
        run.process.kill()
        run.end()
    assert run.summary() is None or run.summary()["status"] == "interrupted"


def on_small_disk(dist, options, script):
    """Runs `script` with `disk` mounted for it alone, and with $0 as dist."""
    (dist.folder / "disk").mkdir()
    unshare = ["unshare", "--mount"] + (["--map-root-user"] if os.geteuid() else [])
    mount = f"mount -t tmpfs -o {options} small disk"
    if subprocess.run([*unshare, "sh", "-c", mount], cwd=dist.folder).returncode != 0:
        skip_unavailable("the right to mount a file system")
    return subprocess.run([*unshare, "sh", "-c", f"{mount}; {script}", dist.binary], timeout=60,
                          cwd=dist.folder, capture_output=True, text=True)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("options, words, said", [
    ("ro", SMALL, "Read-only file system"),
    ("size=64k", [*SMALL, "--states", "20000"], "No space left"),  # the solution does not fit
    ("size=64k", ENDLESS, "No space left"),  # the metrics do not
])
def test_a_full_or_read_only_disk(dist, ranks, options, words, said):
    done = on_small_disk(dist, options, f"""
        "$0" vi-solve {" ".join(words)} --ranks {ranks} --out disk/run; status=$?
        cat disk/run/summary.json 2>/dev/null; exit $status""")
    assert done.returncode == 1 and done.stderr.count(said) == 1, done.stderr
    assert "-----" not in done.stderr and '"ok"' not in done.stdout


def test_a_checkpoint_that_does_not_fit_leaves_the_last_good_one(dist):
    with Background(dist, "vi-solve", *ENDLESS) as run:
        run.process.terminate()
        run.end()
    good = (run.folder / "checkpoint.bin").read_bytes()

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) // 2,) * 2)
    done = dist("vi-solve", "run", "--resume", preexec_fn=limit_files, status=1)
    assert "checkpoint.bin" in done.stderr and "File too large" in done.stderr
    assert (run.folder / "checkpoint.bin").read_bytes() == good
    assert not list(run.folder.glob("*.part"))


@pytest.mark.parametrize("other_input, said", [(None, "No such file"), ("x", "other input")])
def test_an_input_that_one_rank_does_not_see(dist, root, other_input, said):
    for name in ("first", "second"):
        (dist.folder / name).mkdir()
    shutil.copy(root / "experiments/models/machine.csv", dist.folder / "first/m.csv")
    if other_input:
        (dist.folder / "second/m.csv").write_text(other_input)
    rank = [dist.binary, "vi-solve", "--model", "m.csv", "--discount", "0.9"]
    done = subprocess.run(
        ["mpirun", "-n", "1", "-wdir", "first", *rank, ":", "-n", "1", "-wdir", "second", *rank],
        cwd=dist.folder, env=MPI_ENVIRONMENT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "rank 1 on" in done.stderr and said in done.stderr and "m.csv" in done.stderr
    assert not list(dist.folder.rglob("summary.json"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_closed_output_pipe(dist, ranks):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([dist.binary, "vi-solve", *SMALL, "--ranks", str(ranks), "--out", "run"],
                          cwd=dist.folder, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert done.returncode == 1 and b"standard output: cannot write: Broken pipe" in done.stderr
    assert read_json(dist.folder / "run/summary.json")["status"] == "failed"


def test_a_model_that_cannot_fit_is_refused_before_it_is_built(dist):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2**29,) * 2)
    done = dist("vi-solve", *SMALL, "--states", "1e7", preexec_fn=limit_memory, status=2)
    assert "of memory" in done.stderr


GRID = """mdp module m x : [0..299]; y : [0..299];
  [a] true -> 0.5:(x'=min(x+1,299)) + 0.25:(y'=max(y-1,0)) + 0.25:(x'=max(x-1,0));
  [b] true -> 0.5:(y'=min(y+1,299)) + 0.25:(y'=max(y-1,0)) + 0.25:(x'=max(x-1,0));
endmodule"""


@pytest.mark.parametrize("words", [
    ["m.prism", "--property", "Tmin=? [ F x+y=598 ]"],
    ["--generator", "maze", "--states", "3e5", "--discount", "0.999999",
     "--method", "policy-iteration"]], ids=["property", "criterion"])
def test_running_out_of_memory_while_solving_is_a_refusal(dist, words):
    (dist.folder / "m.prism").write_text(GRID)
    refusals = []
    for mebibytes in range(160, 1000, 12):
        done = subprocess.run(
            [dist.binary, "vi-solve", *words, "--ranks", "1"], cwd=dist.folder, text=True,
            capture_output=True, timeout=60, preexec_fn=functools.partial(
                resource.setrlimit, resource.RLIMIT_AS, (mebibytes << 20,) * 2))
        if done.returncode == 0:
            break
        assert done.returncode == 2 and "memory" in done.stderr and "fix: " in done.stderr
        refusals.append(done.stderr)
    assert any("solving outgrows" in refusal for refusal in refusals)
