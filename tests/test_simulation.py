"""What `./dev simulate` runs: ranks on a cluster that SimGrid simulates."""

import subprocess
from pathlib import Path

import pytest
from conftest import BUILD
from support.skips import skip_unavailable
from support.watch import SMALL, read_json, read_lines, values_in


@pytest.fixture
def simulate(dist, root):
    """Runs vi-solve on 3 ranks. `./dev simulate` itself would configure this build again."""
    module = BUILD / "dist-simulated.so"
    if not module.exists():
        release = Path("/etc/os-release")
        if release.exists() and "ID=debian" in release.read_text().splitlines():
            pytest.skip("needs libsimgrid-dev, and the target dist-simulated")
        skip_unavailable("Debian's release of SimGrid")

    def run(*words):
        command = [root / "experiments/simulation/simulate.sh", module, "3", "vi-solve", *words]
        done = subprocess.run([*command, "--out", "run"], cwd=dist.folder, capture_output=True,
                              text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        folder = dist.folder / "run"
        summary = read_json(folder / "summary.json")
        assert (summary["status"], summary["ranks"]) == ("ok", 3)
        assert len(read_json(folder / "manifest.json")["hosts"]) == 3
        assert len(list(folder.glob("logs/rank-*.jsonl"))) == 3
        assert sum(event.get("messages", 0) for event in read_lines(folder / "metrics.jsonl")) > 0
        assert "1 run: 1 ok" in dist("report", "run").stdout
        return summary["result"]
    return run


def test_a_maze_has_the_values_of_one_real_rank(dist, simulate):
    simulated, real = simulate(*SMALL), dist.summary("vi-solve", *SMALL, "--out", "real")["result"]
    assert values_in(dist.folder / "run") == pytest.approx(
        values_in(dist.folder / "real"), abs=simulated["error_bound"] + real["error_bound"])


def test_properties_have_the_answers_of_one_real_rank(dist, simulate, root):
    models = root / "experiments/models"
    words = ("--model", models / "rover.prism", "--properties", models / "rover.props",
             "--constants", "capacity=20")
    simulated, real = simulate(*words), dist.summary("vi-solve", *words)["result"]
    assert simulated["states"] == real["states"]
    assert [answer["value"] for answer in simulated["properties"]] == pytest.approx(
        [answer["value"] for answer in real["properties"]], rel=2e-6)


@pytest.mark.parametrize("words", [[], ["0", "vi-solve"], ["3", "ps-train"]])
def test_dev_asks_for_a_rank_count_and_vi_solve(root, words):
    done = subprocess.run([root / "dev", "simulate", *words], capture_output=True, text=True)
    assert done.returncode == 2 and "./dev simulate RANKS vi-solve" in done.stderr
