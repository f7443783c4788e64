"""A checkpoint holds the work on an unfinished property, for any number of ranks."""

import signal

import pytest
from support.watch import Background, read_lines, values_in
from test_prism import assert_holds, on

# A fair walk in a box, which wins if it leaves by the side x=N: by symmetry, 1 time in 6.
BOX = """dtmc const N = 24;
formula inside = x>0 & x<N & y>0 & y<N & z>0 & z<N;
module walk x : [0..N] init 12; y : [0..N] init 12; z : [0..N] init 12;
  [] inside -> 1/6 : (x'=x+1) + 1/6 : (x'=x-1) + 1/6 : (y'=y+1) + 1/6 : (y'=y-1)
             + 1/6 : (z'=z+1) + 1/6 : (z'=z-1);
  [] !inside -> true;
endmodule
label "won" = x=N;
"""
RING = """dtmc module m x : [0..99]; [] true -> (x'=mod(x+1, 100)); endmodule
rewards x=0 : 1; endrewards"""


def attempts_to_finish(dist, words, rank_counts):
    """Each attempt may take far fewer sweeps than the model needs."""
    for attempt in range(40):
        resume = ["--resume"] * (attempt > 0)
        ranks = on(rank_counts[attempt % len(rank_counts)])
        cap = ["--max-iterations", 100 + attempt]  # with the same cap, --resume has nothing to do
        try:
            return attempt + 1, dist.summary(*words, *cap, *resume, *ranks)
        except AssertionError as error:
            assert "exit 3" in str(error) and "at the cap of" in str(error), error
    pytest.fail("the attempts do not add up")


@pytest.mark.parametrize("level", ["0", "3"])
@pytest.mark.parametrize("rank_counts", [[1], [2], [3, 1, 5]])
@pytest.mark.parametrize("question", [["--property", 'P=? [ F "won" ]'],
                                      ["--criterion", "reach", "--goal", "won"]])
def test_capped_attempts_add_up(dist, monkeypatch, level, rank_counts, question):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", level)
    (dist.folder / "m.prism").write_text(BOX)
    words = ["vi-solve", "--model", "m.prism", *question]
    attempts, summary = attempts_to_finish(dist, [*words, "--out", "run"], rank_counts)
    assert attempts > 1 or level == "0"
    if "reach" in question:
        dist(*words, "--out", "whole")
        assert values_in(dist.folder / "run") == pytest.approx(values_in(dist.folder / "whole"),
                                                               abs=2e-6)
    else:
        assert_holds(summary["result"]["properties"][0], 1 / 6)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("ranks", [1, 2])
def test_steps_are_not_taken_twice(dist, stop, ranks):
    steps = 4_000_000
    (dist.folder / "m.prism").write_text(RING)
    words = ["vi-solve", "--model", "m.prism", "--property", f"R=? [ C<={steps} ]",
             "--max-iterations", "1e9"]
    with Background(dist, *words, *on(ranks)) as run:
        run.process.send_signal(stop)
        assert run.end()[0] == (75 if stop == signal.SIGTERM else -stop)
    result = dist.summary(*words, "--out", "run", "--resume")["result"]
    assert_holds(result["properties"][0], steps // 100)
    assert 0 < result["iterations"] < steps


@pytest.mark.parametrize("reduce", ["true", "false"])
def test_a_curve_resumes_among_its_points(dist, monkeypatch, reduce):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "1")
    (dist.folder / "m.prism").write_text(
        RING + " module coin c : [0..3]; [] true -> 0.3:(c'=mod(c+1,4)) + 0.7:(c'=0); endmodule")
    words = ["vi-solve", "--model", "m.prism", "--property", "R=? [ C<=100 ]", "--property",
             "R=? [ C<=200000 ]", "--max-iterations", "1e9", "--reduce", reduce]
    with Background(dist, *words, *on(2)) as run:
        run.process.send_signal(signal.SIGTERM)
        assert run.end()[0] == 75
    resumed = dist.summary(*words, "--out", "run", "--resume", *on(1))["result"]
    whole = dist.summary(*words, *on(1))["result"]
    assert resumed["iterations"] < whole["iterations"]
    for answer, expected in zip(resumed["properties"], whole["properties"], strict=True):
        assert max(answer["lower"], expected["lower"]) <= min(answer["upper"], expected["upper"])
        assert answer["value"] == pytest.approx(expected["value"], rel=1e-6)


@pytest.mark.parametrize("ranks", [1, 3])
def test_checkpoints_leave_the_bits_alone(dist, monkeypatch, ranks):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "3")
    (dist.folder / "m.prism").write_text(BOX)
    words = ["vi-solve", "--model", "m.prism", "--property", 'P=? [ F "won" ]', *on(ranks)]
    plain = dist.summary(*words)["result"]
    assert dist.summary(*words, "--checkpoint-every", "1ms", "--out", "run")["result"] == plain
    assert any(line["event"] == "checkpoint"
               for line in read_lines(dist.folder / "run/metrics.jsonl"))
