"""Includes point only at the layers that lib/CMakeLists.txt allows."""

import graphlib
import os
import re

import pytest

# Where each third-party library may be included.
HOMES = {
    "mpi.h": ("lib/comm/mpi/", "lib/preload/", "lib/include/dist/mpi.hpp"),
    "pybind11/": ("lib/python/",),
    "gmpxx.h": ("lib/prism/",),
    "mpfr.h": ("lib/prism/",),
    "toml++/": ("lib/config/",),
    "CLI/": ("cmd/",),
    "spdlog/": ("lib/record/",),
    "nlohmann/": ("lib/record/",),
}


def includes(root):
    for top in ("lib", "cmd"):
        for path in sorted((root / top).rglob("*.[ch]pp")):
            for mark, header in re.findall(r'^#\s*include ([<"])(.*?)[>"]', path.read_text(), re.M):
                yield path.relative_to(root), mark, header


def test_layers_include_only_what_they_use(root):
    if "DIST_LAYERS" not in os.environ:
        pytest.skip("ctest passes the table of layers")
    allowed = {}
    for entry in os.environ["DIST_LAYERS"].split():
        layer, uses = entry.split(":")
        below = set(uses.split(",")) - {""}
        assert below <= allowed.keys(), f"{layer} uses a layer that is declared after it"
        allowed[layer] = below | {layer}

    strays = [
        f"{path} includes {header}"
        for path, mark, header in includes(root)
        if path.parts[0] == "lib" and mark == '"'
        and header.split("/")[0] not in allowed[path.parts[1]]
    ]
    assert strays == []


def test_the_command_reaches_the_solvers_through_the_public_calls(root):
    inner = {"analysis/solve.hpp", "vi/solve.hpp", "ps/train.hpp"}
    assert all((root / "lib" / header).exists() for header in inner)
    strays = [f"{path} includes {header}" for path, _, header in includes(root)
              if header in inner and str(path).startswith(("lib/jobs/", "lib/run/", "cmd/"))]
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
    edges = [("/".join(path.parts[1 if path.parts[0] == "lib" else 2:]), header)
             for path, mark, header in includes(root) if mark == '"']
    assert cycle_among(edges) == []


def test_each_layer_has_unit_tests(root):
    layers = [path.name for path in (root / "lib").iterdir()
              if path.is_dir() and path.name != "include"]
    assert [layer for layer in layers if not any((root / "tests" / layer).glob("*test*"))] == []


def test_each_library_stays_in_its_folder(root):
    strays = [
        f"{path} includes {header}"
        for path, _, header in includes(root)
        for prefix, homes in HOMES.items()
        if header.startswith(prefix) and not str(path).startswith(homes)
    ]
    assert strays == []
