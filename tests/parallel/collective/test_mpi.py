"""The unit tests of Comm and the collectives, on the MPI transport."""

import subprocess

import pytest

from support.watch import MPI_ENVIRONMENT


def run_unit_tests(dist, layer, ranks, cases):
    program = dist.binary.parent / "tests" / f"test_{layer}"
    # Newer Catch2 shuffles the cases, differently on each rank.
    command = ["mpirun", "-n", str(ranks), program, cases, "--order", "decl"]
    done = subprocess.run(command, text=True, timeout=600,
                          capture_output=True, env=MPI_ENVIRONMENT | {"DIST_TEST_MPI": "1"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("All tests passed") == ranks


@pytest.mark.parametrize("layer, ranks", [("comm", 3), ("collective", 5)])
def test_on_every_rank_count_up_to(dist, layer, ranks):
    run_unit_tests(dist, layer, ranks, "[both],[mpi]")


def test_arrays_past_two_gibibytes(dist):
    run_unit_tests(dist, "collective", 2, "[huge]")
