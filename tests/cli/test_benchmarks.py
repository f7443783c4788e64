"""dist allreduce-bench and dist exchange."""

import csv
import json
import os
import signal
import subprocess
import time

import pytest

QUICK = ["--time-per-size", "0", "--out", "run"]
THREADS = ["--transport", "threads"]
OURS = {
    "allreduce": ["reduce-broadcast", "at-root", "hypercube", "elimination", "rank-order", "ring",
                  "rabenseifner", "shared"],
    "reduce": ["binomial"],
    "broadcast": ["linear", "binomial", "scatter-allgather"],
    "allgather": ["recursive-doubling", "bruck", "ring"],
    "scan": ["doubling", "hypercube"],
    "exscan": ["doubling", "hypercube"],
}


def rows(dist, name="run/results.csv"):
    with open(dist.folder / name) as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("collective, type, op", [
    ("allreduce", "f32", "sum"), ("allreduce", "i64", "prod"), ("reduce", "f64", "min"),
    ("broadcast", "i32", "sum"), ("allgather", "f64", "sum"), ("scan", "f32", "affine"),
    ("exscan", "i32", "max"),
])
def test_every_algorithm_and_the_library_are_right(dist, collective, type, op):
    summary = dist.summary("allreduce-bench", "--ranks", 3, "--collective", collective,
                           "--type", type, "--op", op, "--sizes", "0,16,70000", *QUICK)
    table = rows(dist)
    names = [*OURS[collective], "auto", "mpi"]
    assert [(row["bytes"], row["algorithm"]) for row in table] == [
        (size, name) for size in ("0", "16", "70000") for name in names]
    assert {row["wrong"] for row in table} == {"0"} and summary["result"]["wrong"] == 0
    assert all(float(row["p5_us"]) <= float(row["median_us"]) <= float(row["p95_us"])
               for row in table)


def test_table_and_figures(dist):
    done = dist("allreduce-bench", "--ranks", 4, "--sizes", "6,1KiB:3KiB", *QUICK)
    assert "our best" in done.stdout and "MPI/ours" in done.stdout and "memcpy" in done.stdout
    table = rows(dist)
    assert ",".join(table[0]) == (
        "collective,algorithm,type,op,ranks,bytes,median_us,p5_us,p95_us,algbw_gbs,busbw_gbs,wrong")
    for row in table:
        rate = int(row["bytes"]) / float(row["median_us"]) / 1e3
        assert float(row["busbw_gbs"]) == pytest.approx(1.5 * rate, rel=1e-3)
    best = json.loads((dist.folder / "run/summary.json").read_text())["result"]["best"]
    assert [size["bytes"] for size in best] == [8, 1024, 2048, 3072]
    # On one node, rank-order only runs shared.
    distinct = [row for row in table[:8] if row["algorithm"] != "rank-order"]
    assert best[0]["median_us"] == min(float(row["median_us"]) for row in distinct)


def test_all_leaves_out_what_cannot_serve(dist):
    dist("allreduce-bench", "--ranks", 5, "--op", "affine", "--sizes", "8:32", *THREADS, *QUICK)
    assert {row["algorithm"] for row in rows(dist)} == {*OURS["allreduce"], "auto"} - {"ring"}
    assert {row["bytes"] for row in rows(dist)} == {"16", "32"}


def test_says_when_ranks_outnumber_cores(dist):
    def on_one_core():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    words = ["allreduce-bench", "--sizes", 8, "--time-per-size", 0, *THREADS]
    assert "outnumber" in dist(*words, "--ranks", 2, preexec_fn=on_one_core).stdout
    assert "outnumber" not in dist(*words, "--ranks", 1, preexec_fn=on_one_core).stdout


@pytest.mark.parametrize("words, message", [
    ("allreduce-bench --op affine --algorithms ring", "commutes"),
    ("allreduce-bench --algorithms bruck", "allreduce has no algorithm"),
    ("allreduce-bench --algorithms mpi --transport threads", "library's own call"),
    ("allreduce-bench --sizes 1KiB:8", "rising"),
    ("allreduce-bench --sizes 8:500TiB", "memory"),
    ("allreduce-bench --write-rules r --collective scan", "allreduce"),
    ("exchange --sizes 500TiB", "memory"),
    ("exchange --ranks 1", "two ranks"),
    ("exchange --ranks 3", "all-pairs"),
    ("exchange --ranks 6 --destinations 2", "at most 1"),
    ("exchange --destinations 0", "destinations"),
    ("exchange --pattern all-pairs --destinations 1", "one link at a time"),
])
def test_refusals(dist, words, message):
    assert message in dist(*words.split(), status=2).stderr
    assert not list(dist.folder.rglob("results.csv"))


def test_a_wrong_result_is_named(dist):
    """Open MPI's ring, forced on an operator that does not commute, really is wrong."""
    if "Open MPI v4" not in dist("--version").stdout:
        pytest.skip("needs Open MPI 4")
    done = dist("allreduce-bench", "--ranks", 3, "--op", "affine", "--sizes", "64KiB", *QUICK,
                status=1, env=os.environ | {"OMPI_MCA_coll_tuned_allreduce_algorithm": "4"})
    assert "mpi at 64 KiB" in done.stderr
    assert [row["algorithm"] for row in rows(dist) if row["wrong"] != "0"] == ["mpi"]


def test_rules_are_written_merged_and_never_overwrite(dist):
    words = ["allreduce-bench", "--algorithms", "auto", "--sizes", "8,64KiB", "--time-per-size", 0]
    done = dist(*words, "--ranks", "2,3", "--write-rules", "my rules", "--out", "run")
    if "Open MPI" not in dist("--version").stdout:
        assert "does not apply" in done.stdout and not (dist.folder / "my rules").exists()
        return
    assert done.stdout.count("MPI/ours") == done.stdout.count("export OMPI_MCA") == 2
    for summary in dist.folder.glob("run/*/summary.json"):
        rules = json.loads(summary.read_text())["result"]["rules"]
        assert rules["gain"] > 0 and rules["turn_on"].endswith("/my rules'")
    assert (dist.folder / "my rules").read_text().startswith("# Open MPI allreduce rules")

    (dist.folder / "notes").write_text("mine")
    assert "exists" in dist(*words, "--write-rules", "notes", status=2).stderr
    assert (dist.folder / "notes").read_text() == "mine"
    assert "does not exist" in dist(*words, "--write-rules", "no/such/folder", status=2).stderr


def test_open_mpi_obeys_our_rules_at_their_rank_count_only(dist):
    if "Open MPI v4" not in dist("--version").stdout:
        pytest.skip("needs Open MPI 4")
    rules = dist.folder / "rules"
    rules.write_text(
        "# Open MPI allreduce rules from dist allreduce-bench, format 1\n1  # collectives\n"
        "2  # allreduce\n3  # rank counts\n1  # ranks\n1\n0 0 0 0\n"
        "3  # ranks\n2\n0 0 0 0\n65536 4 0 0\n4  # ranks\n1\n0 0 0 0\n")
    # Adding another rank count has dist spell the ring's rule anew.
    done = dist("allreduce-bench", "--ranks", 2, "--sizes", 8, "--write-rules", rules, *QUICK)
    assert "earlier rules for 3 ranks have a ring" in done.stdout
    for ranks, size, status in [(3, "64KiB", 1), (3, "32KiB", 0), (4, "64KiB", 0)]:
        dist("allreduce-bench", "--ranks", ranks, "--op", "affine", "--algorithms", "mpi",
             "--sizes", size, "--time-per-size", 0, status=status,
             env=os.environ | {"OMPI_MCA_coll_tuned_dynamic_rules_filename": str(rules)})


@pytest.mark.parametrize("algorithm", [1, 2, 3, 6])
def test_each_algorithm_that_rules_may_name_keeps_the_order_of_ranks(dist, algorithm):
    dist("allreduce-bench", "--ranks", 5, "--op", "affine", "--algorithms", "mpi", "--sizes",
         "16,64KiB", *QUICK, env=os.environ | {
             "OMPI_MCA_coll_tuned_use_dynamic_rules": "1",
             "OMPI_MCA_coll_tuned_allreduce_algorithm": str(algorithm)})
    assert [row["wrong"] for row in rows(dist)] == ["0", "0"]


def test_hypercube_exchange(dist):
    dist("exchange", "--ranks", 8, "--sizes", "1,7,100001", *THREADS, *QUICK)
    table = rows(dist)
    assert ",".join(table[0]) == (
        "pattern,ranks,destinations,bytes,median_us,p5_us,p95_us,bandwidth_gbs,wrong")
    assert [(row["destinations"], row["bytes"], row["wrong"]) for row in table] == [
        ("3", "1", "0"), ("3", "7", "0"), ("3", "100001", "0")]


def test_all_pairs_lists_every_link(dist):
    done = dist("exchange", "--ranks", 3, "--pattern", "all-pairs", "--sizes", "8,64KiB", *QUICK)
    links = rows(dist, "run/links.csv")
    assert [link["rank_a"] + link["rank_b"] for link in links] == ["01", "02", "12"]
    for link in links:
        assert os.uname().nodename.startswith(link["host_a"]) and link["wrong"] == "0"
        assert float(link["latency_us"]) > 0 and float(link["bandwidth_gbs"]) > 0
    assert done.stdout.count("outlier:") == sum(link["outlier"] == "true" for link in links)


@pytest.mark.parametrize("job, stop", [
    (["allreduce-bench", "--algorithms", "auto"], signal.SIGTERM),
    (["exchange", "--pattern", "all-pairs"], signal.SIGKILL),
])
def test_finished_rows_outlive_a_signal(dist, job, stop):
    sizes = [8 * k for k in range(1, 41)]
    words = [*job, "--ranks", "2", "--sizes", ",".join(map(str, sizes)), "--out", "run", *THREADS]
    process = subprocess.Popen([dist.binary, *words, "--time-per-size", "10s"], cwd=dist.folder)
    while not (dist.folder / "run/results.csv").exists() or len(rows(dist)) < 2:
        assert process.poll() is None
        time.sleep(0.005)
    process.send_signal(stop)
    assert process.wait(60) == (75 if stop == signal.SIGTERM else -stop)
    kept = rows(dist)
    assert len(kept) < len(sizes)

    assert "on 2 ranks" in dist(*words, "--resume", "--ranks", 4, status=2).stderr
    dist(*words, "--resume", "--time-per-size", 0)
    assert [int(row["bytes"]) for row in rows(dist)] == sizes
    assert rows(dist)[:len(kept)] == kept
