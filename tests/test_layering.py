"""Includes point only at the layers that lib/CMakeLists.txt allows."""

import graphlib
import os
import re

import pytest

# Where each third-party library may be included.
HOMES = {
    "mpi.h": ("lib/parallel/comm/mpi/", "lib/parallel/preload/", "lib/include/dist/mpi.hpp"),
    "pybind11/": ("lib/python/",),
    "gmpxx.h": ("lib/markov/logic/",),
    "mpfr.h": ("lib/markov/logic/",),
    "toml++/": ("lib/base/config/",),
    "CLI/": ("cmd/",),
    "spdlog/": ("lib/runner/record/",),
    "nlohmann/": ("lib/runner/record/",),
}


def includes(root):
    for top in ("lib", "cmd"):
        for path in sorted((root / top).rglob("*.[ch]pp")):
            for mark, header in re.findall(r'^#\s*include ([<"])(.*?)[>"]', path.read_text(), re.M):
                yield path.relative_to(root), mark, header


@pytest.fixture
def layers():
    """For each layer's folder, the folders that it may include."""
    if "DIST_LAYERS" not in os.environ:
        pytest.skip("ctest passes the table of layers")
    by_name, by_folder = {}, {}
    for entry in os.environ["DIST_LAYERS"].split():
        name, folder, uses = entry.split(":")
        below = set(uses.split(",")) - {""}
        assert below <= by_name.keys(), f"{name} uses a layer that is declared after it"
        by_folder[folder] = by_name[name] = {folder}.union(*(by_name[used] for used in below))
    return by_folder


def unit_of(path):
    return "/".join(path.parts[1 if path.parts[0] == "lib" else 2:])


def layer_of(unit, layers):
    return max((folder for folder in layers if unit.startswith(folder + "/")), key=len, default="")


def test_layers_include_only_what_they_use(root, layers):
    strays = [
        f"{path} includes {header}"
        for path, mark, header in includes(root)
        if mark == '"' and (layer := layer_of(unit_of(path), layers))
        and layer_of(header, layers) not in layers[layer]
    ]
    assert strays == []


def test_each_source_belongs_to_a_layer(root, layers):
    sources = [path.relative_to(root) for path in (root / "lib").rglob("*.cpp")]
    assert [path for path in sources if not layer_of(unit_of(path), layers)] == []


def test_the_command_reaches_the_solvers_through_the_services(root):
    inner = {"markov/check/criterion.hpp", "markov/solve/solver.hpp", "learn/server/train.hpp"}
    assert all((root / "lib" / header).exists() for header in inner)
    strays = [f"{path} includes {header}" for path, _, header in includes(root)
              if header in inner and str(path).startswith(("lib/runner/", "cmd/"))]
    assert strays == []


def test_the_command_and_the_public_interface_are_siblings(root, layers):
    assert "library" not in layers["jobs"] and "jobs" not in layers["library"]
    assert {"markov/service", "learn/service"} <= layers["jobs"] & layers["library"]
    strays = [f"{path} includes {header}" for path, _, header in includes(root)
              if path.parts[0] == "cmd" and header.startswith(("dist/", "library/"))]
    assert strays == []


def cycle_among(edges):
    """A header and its source file count as one unit."""
    uses = {}
    for user, used in edges:
        if (user := os.path.splitext(user)[0]) != (used := os.path.splitext(used)[0]):
            uses.setdefault(user, set()).add(used)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_no_units_include_each_other_in_a_cycle(root):
    assert set(cycle_among([("a.cpp", "b.hpp"), ("b.cpp", "a.hpp")])) == {"a", "b"}
    edges = [(unit_of(path), header) for path, mark, header in includes(root) if mark == '"']
    assert cycle_among(edges) == []


def test_each_layer_has_tests_in_the_same_place(root, layers):
    assert [layer for layer in layers if not any((root / "tests" / layer).glob("*test*"))] == []


def test_each_library_stays_in_its_folder(root):
    strays = [
        f"{path} includes {header}"
        for path, _, header in includes(root)
        for prefix, homes in HOMES.items()
        if header.startswith(prefix) and not str(path).startswith(homes)
    ]
    assert strays == []
