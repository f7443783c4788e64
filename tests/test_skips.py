"""No test is skipped in silence."""

import os
import shutil
import subprocess
import sys

import pytest


@pytest.mark.parametrize("ci, skip, others, status", [
    ("true", "pytest.skip", "def test_more(): pass", 1),
    ("true", "skip_unavailable", "def test_more(): pass", 0),
    ("true", "skip_unavailable", "", 77),
    ("", "pytest.skip", "", 77),
])
def test_a_skip_is_listed_and_needs_an_excuse_on_ci(root, tmp_path, ci, skip, others, status):
    shutil.copy(root / "tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(
        f"import pytest\nfrom support.skips import *\ndef test_it(): {skip}('a tool')\n{others}")
    log = tmp_path / "skipped.txt"
    settings = {"CI": ci, "DIST_SKIP_LOG": str(log), "PYTHONPATH": str(root / "tests")}
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, text=True,
                          env={**os.environ, **settings}, capture_output=True)
    assert done.returncode == status, done.stdout
    assert ("CI must not skip test_it.py::test_it" in done.stdout) == (status == 1)
    [line] = log.read_text().splitlines()
    assert line.startswith("test_it.py::test_it: ") and line.endswith("a tool")
