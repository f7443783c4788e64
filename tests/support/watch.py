"""Starts runs in the background, and looks at their processes and folders."""

import contextlib
import csv
import json
import os
import signal
import subprocess
import time
from pathlib import Path

SMALL = ["--generator", "maze", "--states", "400", "--discount", "0.9"]
# Runs until it is signalled. FINISH then solves the same problem at once.
SLOW_MODEL = ["--generator", "inventory", "--states", "2000", "--discount", "0.999999"]
ENDLESS = [*SLOW_MODEL, "--method", "value-iteration", "--max-iterations", "1e9"]
FINISH = ["--method", "auto"]

MPI_ENVIRONMENT = {
    **os.environ,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",
}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def read_json(path):
    return json.loads(Path(path).read_text())


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def values_in(folder):
    with open(Path(folder) / "solution.csv", newline="") as table:
        return [float(row["value"]) for row in csv.DictReader(table)]


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def state_and_parent(pid):
    fields = proc(pid, "stat").rpartition(")")[2].split()
    return (fields[0], int(fields[1])) if fields else ("Z", 0)


def is_alive(pid):
    return state_and_parent(pid)[0] != "Z"


def descendants(pid):
    """Children before grandchildren."""
    ids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    children = [child for child in ids if state_and_parent(child)[1] == pid]
    return children + [below for child in children for below in descendants(child)]


class Background:
    """A run in `dist.folder / "run"`, under way once the `with` block starts."""

    def __init__(self, dist, *words, launcher=(), ready="checkpoint.bin"):
        self.folder = dist.folder / "run"
        self.ready = self.folder / ready
        command = [*launcher, dist.binary, *words, "--out", "run", "--checkpoint-every", "50ms"]
        self.process = subprocess.Popen(
            [str(word) for word in command], cwd=dist.folder, text=True, start_new_session=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env=MPI_ENVIRONMENT if launcher else None)
        self.family = []

    def __enter__(self):
        try:
            until(lambda: self.ready.exists() or self.process.poll() is not None)
            assert self.process.poll() is None, self.process.stderr.read()
        except AssertionError:
            self.__exit__()
            raise
        self.family = descendants(self.process.pid)
        maps = "".join(proc(pid, "maps") for pid in self.family).splitlines()
        self.segments = {line.split()[5] for line in maps if " /dev/shm/" in line}
        return self

    def __exit__(self, *_):
        for pid in filter(is_alive, self.family):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.communicate()

    def end(self):
        """Waits, checks that nothing is left behind, and gives the status and standard error."""
        _, errors = self.process.communicate(timeout=10)
        until(lambda: not any(map(is_alive, self.family)), seconds=10)
        assert [path for path in self.segments if os.path.exists(path)] == []
        return self.process.returncode, errors

    def summary(self):
        path = self.folder / "summary.json"
        return read_json(path) if path.exists() else None
