"""Includes point only at the layers that lib/CMakeLists.txt allows."""

import os
import re

import pytest

# Where each third-party library may be included.
HOMES = {
    "mpi.h": ("lib/comm/mpi/",),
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


def test_each_library_stays_in_its_folder(root):
    strays = [
        f"{path} includes {header}"
        for path, _, header in includes(root)
        for prefix, homes in HOMES.items()
        if header.startswith(prefix) and not str(path).startswith(homes)
    ]
    assert strays == []
