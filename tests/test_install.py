"""An installed dist works with nothing but what was installed."""

import json
import os
import shutil
import subprocess

import pytest


def run(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def check_prefix(prefix, root, scratch):
    binary = prefix / "bin/dist"
    example = prefix / "share/dist-toolkit/experiments/machine.toml"
    summary = json.loads(run(binary, "vi-solve", example, "--ranks", "2", "--json", cwd=scratch))
    assert (summary["status"], summary["ranks"]) == ("ok", 2)
    assert str(root) not in run("ldd", binary)
    assert "_dist" in (prefix / "share/bash-completion/completions/dist").read_text()
    assert ".TH DIST 1" in (prefix / "share/man/man1/dist.1").read_text()
    assert any((prefix / "share/dist-toolkit/slurm").rglob("*.toml"))


def test_install_to_a_prefix_and_move_it(dist, root, tmp_path):
    run("cmake", "--install", dist.binary.parent, "--prefix", tmp_path / "first")
    check_prefix((tmp_path / "first").rename(tmp_path / "a prefix"), root, tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps") or "CONDA_PREFIX" in os.environ,
                    reason="a .deb needs dpkg-dev, and a build on the system's libraries")
def test_debian_package(dist, root, tmp_path):
    run("cpack", "--config", dist.binary.parent / "CPackConfig.cmake", "-B", tmp_path)
    [package] = tmp_path.glob("dist-toolkit_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libzip" in depends and ("openmpi-bin" in depends or "mpich" in depends)
    run("dpkg-deb", "--extract", package, tmp_path / "unpacked")
    check_prefix(tmp_path / "unpacked/usr", root, tmp_path)
