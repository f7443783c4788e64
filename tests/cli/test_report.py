"""dist report: its figures against times that the test sets, and its page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from conftest import Dist

THREADS = ["--transport", "threads"]
MAZE = ["vi-solve", "--generator", "maze", "--discount", 0.9, *THREADS]
QUICK = ["--sizes", "8:64", "--time-per-size", 0, *THREADS]
AWKWARD = "<img src=x onerror=\"alert(1)\">&amp; 50% #é"

# Loads the page, and reports what the browser made of it.
INSPECTOR = """<iframe src="all.html" width="1200" height="800"></iframe><pre></pre><script>
onload = async () => {
  const page = document.querySelector("iframe").contentDocument;
  const figures = [];
  for (const figure of page.querySelectorAll("figure")) {
    const frame = figure.querySelector("svg").getBoundingClientRect();
    const texts = [...figure.querySelectorAll("svg text")];
    const saved = new Image();
    await new Promise(done => {
      saved.onload = saved.onerror = done;
      saved.src = figure.querySelector("a[download]").href;
    });
    figures.push({
      title: figure.querySelector("h3").textContent,
      texts: texts.map(text => text.textContent),
      cut_off: texts.filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom;
      }).map(text => text.textContent),
      width: frame.width,
      saved_width: saved.naturalWidth,
    });
  }
  const active = page.querySelectorAll("img, script, link, iframe").length;
  document.querySelector("pre").textContent = JSON.stringify({figures, active});
};
</script>"""


def edit_summary(folder, work, status="ok"):
    summary = json.loads((folder / "summary.json").read_text())
    summary["seconds"]["work"] = work
    summary["status"] = status
    (folder / "summary.json").write_text(json.dumps(summary))


def column(text, name):
    """Of the first table, whose cells stand two spaces apart; the column must be flush right."""
    header, *lines = text.split("\n\n")[0].splitlines()[1:]
    end = header.index(name) + len(name)
    return [line.ljust(end)[:end].split("  ")[-1].strip() for line in lines]


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    dist = Dist(tmp_path_factory.mktemp("studies"))
    dist(*MAZE, "--states", 400, "--ranks", "1,2", "--out", "runs/vi")
    dist(*MAZE, "--states", 100, "--name", AWKWARD, "--out", "runs/named")
    dist("ps-train", "--generator", "sparse", "--rows", 500, "--features", 200, "--ranks", 2,
         "--staleness", "0,2", *THREADS, "--out", "runs/ps")
    dist("allreduce-bench", "--ranks", "2,3", *QUICK, "--out", "runs/allreduce")
    dist("exchange", "--ranks", 3, "--pattern", "all-pairs", *QUICK, "--out", "runs/links")
    dist("report", "runs", "-o", "all.html")
    return dist


def test_speedup_takes_the_median_of_the_runs_that_finished(dist):
    dist(*MAZE, "--states", 100, "--ranks", "2,4,8", "--repeats", 3, "--out", "s")
    for ranks, times in {2: (12, 8, 100), 4: (8, 1, 8), 8: (4, 3, 6)}.items():
        for repeat, work in enumerate(times, 1):
            edit_summary(dist.folder / f"s/ranks-{ranks}_repeat-{repeat}", work,
                         "failed" if work == 1 else "ok")
    shutil.rmtree(dist.folder / "s/ranks-8_repeat-3")
    text = dist("report", "s").stdout
    assert column(text, "speed-up") == ["1.00", "1.50", "3.43"]
    assert column(text, "efficiency") == ["100%", "75%", "86%"]
    assert "9 runs: 1 failed, 1 not started, 7 ok" in text
    assert "measured: 3.429 at 8" in (dist.folder / "s/report.html").read_text()


@pytest.mark.parametrize("states, speedup, efficiency", [
    ('[100, 400]\ntogether = ["run.ranks", "model.states"]', "3.20", "80%"),
    ("[100]", "0.80", "20%"),
])
def test_scaling_is_weak_if_the_size_follows_the_ranks(dist, states, speedup, efficiency):
    (dist.folder / "weak.toml").write_text(
        f'[sweep]\n"run.ranks" = [1, 4]\n"model.states" = {states}\n')
    dist(*MAZE, "weak.toml", "--out", "s")
    for folder, work in zip(sorted(dist.folder.glob("s/*/")), (4, 5), strict=True):
        edit_summary(folder, work)
    text = dist("report", "s").stdout
    assert column(text, "speed-up") == ["1.00", speedup]
    assert column(text, "efficiency") == ["100%", efficiency]


def test_single_runs_are_joined_by_ranks_and_otherwise_compared(dist):
    for folder, ranks in [("before", 1), ("after", 1), ("two", 2)]:
        dist(*MAZE, "--states", 100, "--ranks", ranks, "--out", folder)
        edit_summary(dist.folder / folder, 6 / ranks)
    assert column(dist("report", "before", "two").stdout, "speed-up") == ["1.00", "2.00"]
    lines = dist("report", "before", "after").stdout.splitlines()
    assert [line.split()[0] for line in lines[2:4]] == ["before", "after"]


def test_a_run_that_has_not_ended_is_plotted(dist):
    dist(*MAZE, "--states", 100, "--out", "run")
    (dist.folder / "run/summary.json").unlink()
    with open(dist.folder / "run/metrics.jsonl", "a") as metrics:
        metrics.write('{"time": 1, "eve')
    assert "1 unfinished" in dist("report", "run").stdout
    assert "Error bound" in (dist.folder / "run/report.html").read_text()


def test_best_algorithm_comes_from_the_right_rows(dist):
    dist("allreduce-bench", "--ranks", 2, *QUICK, "--out", "run")
    (dist.folder / "run/results.csv").write_text(
        "algorithm,bytes,median_us,p5_us,p95_us,busbw_gbs,wrong\n"
        "ring,8,1,1,1,8,3\nshared,8,2,2,2,4,0\nat-root,8,4,4,4,2,0\nmpi,8,5,5,5,1,0\n")
    row = dist("report", "run").stdout.splitlines()[2]
    assert re.split(r"\s\s+", row.strip()) == [
        "2", "8 B", "shared", "2 us", "4.00", "5 us", "2.50", "ring"]


def test_the_ratio_is_that_of_auto_and_a_wide_spread_is_flagged(dist):
    dist("allreduce-bench", "--ranks", 2, *QUICK, "--out", "run")
    (dist.folder / "run/results.csv").write_text(
        "algorithm,bytes,median_us,p5_us,p95_us,busbw_gbs,wrong\n"
        "shared,8,2,2,2,4,0\nauto,8,10,2,50,1,0\nmpi,8,4,4,4,1,0\n")
    text = dist("report", "run").stdout
    assert column(text, "MPI/ours (auto)") == ["0.40"]
    assert text.splitlines()[2].endswith("wide")


def test_the_table_and_the_chart_show_the_same_median(dist):
    dist(*MAZE, "--states", 100, "--repeats", 2, "--out", "s")
    for folder, work in zip(sorted(dist.folder.glob("s/*/")), (2, 6), strict=True):
        edit_summary(folder, work)
        (folder / "metrics.jsonl").write_text(
            json.dumps({"compute_seconds": work / 2, "communication_seconds": work / 4}) + "\n")
    text = dist("report", "s").stdout
    assert [column(text, name) for name in ("nodes", "work", "comm.")] == [["1"], ["4 s"], ["25%"]]
    page = (dist.folder / "s/report.html").read_text()
    assert "median" in text
    parts = re.findall(r"<title>(?:compute|communication|other): ([\d.]+)", page)
    assert parts == ["2", "1", "1"]


def test_refusals(studies):
    assert "no such folder" in studies("report", "nowhere", status=2).stderr
    assert "holds no run" in studies("report", "runs/named/logs", status=2).stderr
    kept = studies.folder / "runs/named/solution.csv"
    before = kept.read_bytes()
    assert "not a report" in studies("report", "runs/named", "-o", kept, status=2).stderr
    assert kept.read_bytes() == before


def test_saved_plots_are_the_ones_shown_and_valid_xml(studies):
    page = (studies.folder / "all.html").read_text()
    saved = [unquote(url) for url in re.findall(r'href="data:image/svg\+xml,(.*?)"', page)]
    assert saved == re.findall(r"<svg.*</svg>", page) and len(saved) == page.count("<figure>") > 0
    assert {ElementTree.fromstring(svg).tag for svg in saved} == {"{http://www.w3.org/2000/svg}svg"}
    assert len(saved) == page.count("href=")


def inspected(folder, script, tmp_path):
    browser = shutil.which("chromium")
    if not browser:
        pytest.skip("needs chromium")
    inspector = folder / "inspector.html"
    inspector.write_text(script)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update",
             "--allow-file-access-from-files", "--virtual-time-budget=20000",
             f"--user-data-dir={tmp_path}", *["--no-sandbox"] * (os.geteuid() == 0)]
    shown = subprocess.run([browser, *flags, "--dump-dom", inspector.as_uri()], check=True,
                           capture_output=True, text=True, timeout=300).stdout
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", shown, re.S)[1]))


@pytest.fixture
def preload_study(dist):
    metrics = ",".join(f"figure_number_{k}=(1.234567)" for k in range(12))
    dist("exec", "--command", "echo", "--command", "1.234567 {a_long_name}", "--metrics", metrics,
         "--parameters", f"a_long_name={'x' * 90},y", "--preload", "false,true", "--repeats", 3,
         "--out", "s")
    return sorted(dist.folder.glob("s/*/"))


def test_a_gain_of_the_preload_is_stated_only_where_the_repeats_show_it(dist, preload_study):
    for folder, work in zip(preload_study, [4, 5, 6, 1, 2, 3, 4, 5, 6, 2, 3, 4.5], strict=True):
        edit_summary(folder, work)

    def gains():
        header, *lines = dist("report", "s").stdout.splitlines()[1:6]
        return [line[header.index("preload gain"):] for line in lines]

    assert gains() == ["", "2.50", "", "unclear"]
    (preload_study[0] / "summary.json").unlink()
    assert gains()[1] == "too few repeats"


def test_no_column_is_hidden_at_usual_widths(dist, preload_study, tmp_path):
    dist("report", "s", "-o", "all.html")
    assert "preload gain" in (dist.folder / "all.html").read_text()
    frames = "".join(f'<iframe src="all.html" width="{width}"></iframe>' for width in (1024, 1300))
    hidden = inspected(dist.folder, frames + """<pre></pre><script>onload = () => {
      const pages = [...document.querySelectorAll("iframe")].map(frame => frame.contentDocument);
      for (const page of pages) page.querySelector("details").open = true;
      document.querySelector("pre").textContent = JSON.stringify(pages.map(page => Math.max(
        ...[...page.querySelectorAll(".table")].map(box => box.scrollWidth - box.clientWidth))));
    }</script>""", tmp_path / "browser")
    assert hidden == [0, 0]


def test_page_in_a_browser(studies, tmp_path):
    found = inspected(studies.folder, INSPECTOR, tmp_path)
    assert found["active"] == 0
    assert {figure["title"] for figure in found["figures"]} >= {
        "Convergence", "Speed-up", "Efficiency", "Compute against communication", "Staleness",
        "Latency of allreduce: 2 ranks", "Bandwidth of allreduce: 3 ranks", "Latency",
        "Time by phase", "Link latency: 3 ranks", "Link bandwidth: 3 ranks"}
    for figure in found["figures"]:
        assert figure["cut_off"] == [] and figure["width"] > 300 and figure["saved_width"] > 300
    texts = {text for figure in found["figures"] for text in figure["texts"]}
    assert {AWKWARD + ", 1 rank", "staleness = 2", "Time (µs)", "Work time (s)"} <= texts
