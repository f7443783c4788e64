"""The preload changes no result, whatever the other ranks are."""

import os
import subprocess
from pathlib import Path

import pytest
from support.watch import read_json

HERE = Path(__file__).parent
SERVED = {"allreduce", "broadcast", "allgather", "barrier"}
LAUNCHER = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_plm_rsh_agent": "false", "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe"}


class Ranks:
    def __init__(self, dist):
        self.folder = dist.folder
        self.preload = dist.binary.parent / "libdist_preload.so"

    def build(self, source, *flags):
        program = self.folder / f"program-{len(list(self.folder.glob('program-*')))}"
        compiler = ["mpifort", "-fallow-argument-mismatch"] if "F90" in source else ["mpicc"]
        subprocess.run([*compiler, "-o", program, HERE / source, *flags], check=True,
                       capture_output=True)
        return program

    def preloaded(self, program, *also):
        return ["env", f"LD_PRELOAD={':'.join(map(str, [self.preload, *also]))}", program]

    def run(self, *commands):
        """Starts a rank for each command. Gives their lines, and the collectives that were ours."""
        words = [word for command in commands for word in (":", "-n", "1", *command)][1:]
        profile, before = self.folder / "profile.json", set(os.listdir("/dev/shm"))
        done = subprocess.run(["mpirun", *words], capture_output=True, text=True, timeout=120,
                              env=os.environ | LAUNCHER | {"DIST_PRELOAD_PROFILE": str(profile)})
        assert done.returncode == 0, done.stderr
        self.notes = done.stderr.count("the MPI library makes all calls")
        assert not [name for name in set(os.listdir("/dev/shm")) - before if "dist" in name]
        rows = read_json(profile)["collectives"] if profile.exists() else []
        return done.stdout.splitlines(), {row["collective"] for row in rows if row["our_calls"]}


@pytest.fixture
def ranks(dist):
    return Ranks(dist)


@pytest.mark.parametrize("interface", range(3), ids=["mpif.h", "mpi", "mpi_f08"])
def test_fortran_is_served(ranks, interface):
    fortran = ranks.preloaded(ranks.build("partner.F90", f"-DINTERFACE={interface}"))
    c = ranks.preloaded(ranks.build("partner.c"))
    for pair in ((fortran, fortran), (c, fortran)):
        assert ranks.run(*pair) == (["0 wrong"] * 2, SERVED)


def test_a_rank_that_does_not_take_part_leaves_all_to_the_library(ranks):
    plain = ranks.build("partner.c")
    with_tool = ranks.preloaded(ranks.build("partner.c", "-DTOOL"))
    for other in ([plain], with_tool):
        for pair in ((ranks.preloaded(plain), other), (other, ranks.preloaded(plain))):
            assert ranks.run(*pair) == (["0 wrong"] * 2, set())
            assert ranks.notes == 1
    for pair in (([plain], with_tool), (with_tool, with_tool)):
        assert (ranks.run(*pair), ranks.notes) == ((["0 wrong"] * 2, set()), 1)


@pytest.mark.parametrize("interface, wrapped", [(0, "ALLREDUCE=mpi_allreduce_"),
                                                (1, "BARRIER=mpi_barrier_"),
                                                (2, "BARRIER=mpi_barrier_f08_")])
def test_a_tool_that_wraps_fortran_leaves_all_to_the_library(ranks, interface, wrapped):
    tool = ranks.build("fortran_tool.c", "-shared", "-fPIC", f"-D{wrapped}")
    fortran = ranks.preloaded(ranks.build("partner.F90", f"-DINTERFACE={interface}"), tool)
    c = ranks.preloaded(ranks.build("partner.c"))
    assert ranks.run(c, fortran) == (["0 wrong"] * 2, set())


def test_a_rank_that_may_use_a_gpu_leaves_all_to_the_library(ranks):
    runtime = ranks.folder / "libcuda.so.1"
    subprocess.run(["mpicc", "-shared", "-o", runtime, "-x", "c", "-"], input=b"int x;", check=True)
    plain = ranks.build("partner.c")
    pair = ranks.preloaded(plain), ranks.preloaded(plain, runtime)
    assert ranks.run(*pair) == (["0 wrong"] * 2, set())


@pytest.mark.parametrize("count", [2, 3])
def test_the_order_of_nans_and_zeros_is_the_librarys(ranks, count):
    program = ranks.preloaded(ranks.build("same_bits.c"))
    assert ranks.run(*[program] * count) == (["0 wrong"] * count, {"allreduce"})


def test_the_programs_callbacks_come_first(ranks):
    program = ranks.preloaded(ranks.build("finalize_callback.c"))
    assert ranks.run(program, program)[0] == ["worker stopped"]
    assert read_json(ranks.folder / "profile.json")["ranks"] == 2


def test_a_spawned_process_is_not_taken_to_take_part(ranks):
    program = ranks.preloaded(ranks.build("spawn_merge.c"))
    assert ranks.run(program) == (["0 wrong sums"] * 2, set())
