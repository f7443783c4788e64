"""dist doctor tries the launcher for real, and names each fault with its remedy."""

import os

import pytest


@pytest.fixture
def with_srun(tmp_path):
    """Returns an environment whose srun lists these MPI plug-ins."""
    def make(*plugins):
        listing = "\n\t".join(["MPI plugin types are...", *plugins])
        srun = tmp_path / "srun"
        srun.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo slurm 22 || echo "{listing}"\n')
        srun.chmod(0o755)
        (tmp_path / "slurm.conf").touch()
        return {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}",
                "SLURM_CONF": str(tmp_path / "slurm.conf")}
    return make


def test_a_sound_machine(dist, with_srun):
    report = dist("doctor", env=with_srun("none", "pmi2", "pmix")).stdout
    assert "solved a model on 2 ranks" in report
    assert "slurm 22, with the MPI plug-ins none, pmi2, pmix" in report
    assert "FAULT" not in report
    assert not (dist.folder / "runs").exists()


@pytest.mark.parametrize("launcher", ["no-such-mpirun", "false"])
def test_faults_come_with_remedies(dist, with_srun, launcher):
    report = dist("doctor", env={**with_srun("none"), "DIST_MPIRUN": launcher}, status=1).stdout
    assert "FAULT launcher" in report and "DIST_MPIRUN" in report
    assert "FAULT SLURM" in report and 'launcher = "mpirun"' in report
