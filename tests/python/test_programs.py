"""The examples, and what only a process of its own can show."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import pydist
from support.watch import MPI_ENVIRONMENT


def output_of(*words, ranks=None):
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    environment = MPI_ENVIRONMENT | {"PYTHONPATH": str(Path(pydist.__file__).parents[1])}
    return subprocess.run([*launcher, sys.executable, *words], check=True, text=True, timeout=100,
                          stdout=subprocess.PIPE, env=environment).stdout


def numbers_in(text):
    return [float(number) for number in re.findall(r"\d+\.\d+", text)]


def test_the_savings_economy_clears(root):
    rate, saved, wanted = numbers_in(output_of(root / "experiments/python/savings.py"))
    assert 0 < rate < 1 / 0.96 - 1 and saved == pytest.approx(wanted, rel=0.05)


def test_the_engines_costs_are_recovered(root):
    assert numbers_in(output_of(root / "experiments/python/engines.py")) == pytest.approx(
        [10, 2.5], rel=0.1)


def test_the_inventory_costs_the_same_on_any_ranks(root):
    alone, shared = (numbers_in(output_of(root / "experiments/python/inventory.py", ranks=ranks))
                     for ranks in (None, 3))
    assert alone == pytest.approx(shared, abs=2e-4) and alone[0] < alone[1]


def test_ranks_build_their_own_blocks_fail_together_and_train():
    program = """
import numpy as np, pydist
from mpi4py import MPI
comm, asked = MPI.COMM_WORLD, []
def block(first, last):
    asked.append((first, last))
    return np.eye(4)[first:last], np.arange(first, last)
model = pydist.Model.from_blocks(4, block, comm=comm)
assert asked == [(2 * comm.rank, 2 * comm.rank + 2)]
assert np.allclose(pydist.solve(model, discount=0.5).values, [0, 2, 4, 6], atol=1e-4)
life = {"criterion": "finite", "horizon": 3, "terminal_values": [0, 1, 2, 3]}
staged = pydist.solve(model, **life, stage_payoffs=lambda stage: np.full(4, stage))
assert (staged.values[0] == [3, 4, 5, 6]).all() and (staged.q_values()[2].T == [2, 3, 4, 5]).all()
try:
    pydist.solve(model, **life, stage_payoffs=lambda stage: np.ones(4 + comm.rank))
    raise AssertionError
except ValueError as error:
    assert "at stage 2" in str(error)
try:
    pydist.Model.from_blocks(4, lambda a, b: (np.eye(4)[a:b] * (1 + comm.rank), [0, 0]), comm=comm)
except ValueError as error:
    assert "state 2, action 0 sum to 2" in str(error)
    fit = pydist.train([[comm.rank]] * 5, ["ab"[comm.rank]] * 5, l2=0.1, comm=comm)
    print("".join(fit.predict([[0], [1]])))
"""
    assert output_of("-c", program, ranks=2).count("ab") == 2


def test_no_rank_is_left_waiting(root, tmp_path):
    assert output_of("-m", "mpi4py", root / "tests/python/uneven_ranks.py", tmp_path,
                     ranks=3) == "done\n"


def test_a_lack_of_shared_memory_is_a_warning():
    program = """
import resource, warnings, pydist
from mpi4py import MPI
resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
with warnings.catch_warnings(record=True) as caught:
    pydist.Model([[[1]]], cost=[1], comm=MPI.COMM_WORLD)
for each in caught:
    print(each.category.__name__, each.message)
"""
    assert re.match("DistWarning cannot have .* shared memory", output_of("-c", program, ranks=2))


def test_mpi_is_not_started_and_nothing_is_printed_unasked():
    program = """
import mpi4py, pydist
mpi4py.rc.initialize = False
from mpi4py import MPI
pydist.solve(pydist.Model([[[1]]], cost=[1]), discount=0.5, ranks=2)
pydist.train([[0], [1]], [0, 1], l2=0.1, ranks=2)
print(MPI.Is_initialized())
"""
    assert output_of("-c", program) == "False\n"


def test_the_readme_and_the_manual_run(root):
    for page in ("README.md", "docs/python.md"):
        [first, *_] = re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.S)
        assert numbers_in(output_of("-c", first))


def test_the_package_has_the_version_of_the_build(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    assert project["version"] == pydist.__version__
