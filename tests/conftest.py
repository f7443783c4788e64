"""Fixtures for the tests that drive the binary."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.skips import EXCUSED, skip_unavailable
from support.watch import SMALL

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("DIST_BUILD", ROOT / "build/release"))
SKIPPED = 77  # what ctest shows as a skipped test


class Dist:
    """Runs the binary in a scratch folder and checks its exit status."""

    binary = BUILD / "dist"

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, status=0, timeout=120, **options):
        options.setdefault("cwd", self.folder)
        command = [self.binary, *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def summary(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)


@pytest.fixture
def dist(tmp_path):
    return Dist(tmp_path)


@pytest.fixture
def slurm(dist):
    """Runs `dist slurm` on a small maze."""
    (dist.folder / "exp.toml").write_text('job = "vi-solve"')
    return lambda *words, **options: dist("slurm", "exp.toml", *SMALL, *words, **options)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def mpicc(tmp_path):
    """Builds a C program of the repository in the scratch folder."""
    def build(source):
        program = tmp_path / Path(source).stem
        subprocess.run(["mpicc", "-O1", "-pthread", "-o", program, ROOT / source, "-lm"],
                       check=True)
        return program
    return build


@pytest.fixture(scope="session")
def public_data():
    """Public inputs with right answers, which are kept outside the repository."""
    folder = Path(os.environ.get("DIST_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        skip_unavailable(f"the reference data in {folder}; set DIST_DATA")
    return folder


def pytest_sessionfinish(session, exitstatus):
    """Notes each skipped test for `./dev test` to list. On CI, one with no excuse fails."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skips = [(report.nodeid, report.longrepr[2].removeprefix("Skipped: "))
             for report in reporter.stats.get("skipped", [])]
    if skips and (log := os.environ.get("DIST_SKIP_LOG")):
        with open(log, "a") as lines:
            lines.write("".join(f"{test}: {reason}\n" for test, reason in skips))
    unexcused = [test for test, reason in skips if not reason.startswith(EXCUSED)]
    if unexcused and os.environ.get("CI") == "true":
        reporter.write_line(f"\nCI must not skip {', '.join(unexcused)}\n"
                            "  fix: install what is missing in ./dev, or see support/skips.py")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    elif exitstatus == 0 and skips and "passed" not in reporter.stats:
        session.exitstatus = SKIPPED
