"""Models in continuous time, as a user runs them. tests/exact has the random ones."""

import collections
import math
import signal

import pytest
from support.watch import Background
from test_prism import ask, assert_holds, on, rows_of

# A particle walks on a ring of N cells, with a rate of 1 in each direction.
RING = """ctmc const int N; module m x : [0..N-1];
  [] true -> 1 : (x'=mod(x+1, N)) + 1 : (x'=mod(x+N-1, N));
endmodule
rewards x=0 : 1; endrewards
"""

# Each of 12 parts fails and is mended by itself, a million times as fast.
PARTS = "\n".join([
    "ctmc module m0 d0 : [0..1]; [] d0=0 -> 1e-3 : (d0'=1); [] d0=1 -> 1e3 : (d0'=0); endmodule",
    *(f"module m{k} = m0 [d0=d{k}] endmodule" for k in range(1, 12)),
    f"formula down = {'+'.join(f'd{k}' for k in range(12))};",
    "rewards true : down; endrewards"])


def assert_near(found, value, error):
    """For a reference that has a relative error of its own."""
    assert found["lower"] <= value * (1 + error) and value * (1 - error) <= found["upper"], found
    assert found["upper"] - found["lower"] <= 2e-6 * found["value"], found


@pytest.mark.parametrize("ranks, most_states", [(1, 10_000), (2, 1000), (5, 300)])
def test_known_answers(dist, public_data, ranks, most_states):
    folder = public_data / "prism"
    groups = collections.defaultdict(dict)
    for case in rows_of(folder / "ctmc.csv"):
        if int(case["states"]) <= most_states:
            groups[case["model"], case["properties"], case["constants"]][case["property"]] = case
    assert len(groups) > 5
    for (model, properties, constants), cases in groups.items():
        result = dist.summary(
            "vi-solve", folder / model, folder / properties, "--constants", constants, *on(ranks),
            *(word for name in cases for word in ("--property", name)))["result"]
        assert [found["name"] for found in result["properties"]] == list(cases)
        for found, case in zip(result["properties"], cases.values()):
            assert_near(found, float(case["value"]), float(case["accuracy"]) + 2**-52)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_stiff_model_too_large_to_square(dist, ranks):
    """It has 4,096 states, and the last time would take 1e10 steps."""
    share, speed = 1e-3 / (1e3 + 1e-3), 1e3 + 1e-3
    exact = {"S=? [ down=12 ]": share**12, "R=? [ S ]": 12 * share}
    for time in (1e-3, 1e6):
        settled = -math.expm1(-speed * time)
        exact[f"P=? [ F={time} down=12 ]"] = (share * settled)**12
        exact[f"R=? [ I={time} ]"] = 12 * share * settled
        exact[f"R=? [ C<={time} ]"] = 12 * share * (time - settled / speed)
    for found, value in zip(ask(dist, PARTS, exact, *on(ranks))["properties"], exact.values(),
                            strict=True):
        assert_near(found, value, 1e-13)


@pytest.mark.parametrize("before, after", [(1, 2), (2, 1)])
@pytest.mark.parametrize("operator", ["I=", "C<="])
def test_a_time_bound_is_resumed(dist, operator, before, after):
    cells, time = 20_000, 40_000
    decays = [4 * math.sin(math.pi * k / cells)**2 for k in range(1, cells)]
    if operator == "I=":
        exact = (1 + math.fsum(math.exp(-decay * time) for decay in decays)) / cells
    else:
        exact = (time + math.fsum(-math.expm1(-decay * time) / decay for decay in decays)) / cells
    (dist.folder / "m.prism").write_text(RING)
    words = ["vi-solve", "m.prism", "--constants", f"N={cells}",
             "--property", f"R=? [ {operator}{time} ]"]
    with Background(dist, *words, *on(before)) as run:
        run.process.send_signal(signal.SIGTERM)
        assert run.end()[0] == 75
    result = dist.summary(*words, *on(after), "--out", "run", "--resume")["result"]
    assert_near(result["properties"][0], exact, 1e-11)
    whole = dist.summary(*words)["result"]
    assert 0 < result["iterations"] < whole["iterations"]


def test_a_threshold_equal_to_the_value_is_decided(dist):
    race = "ctmc module m x : [0..2]; [] x=0 -> 0.1 : (x'=1); [] x=0 -> 0.2 : (x'=2); endmodule"
    exact = {"P>=1/3 [ F x=1 ]": True, "P>1/3 [ X x=1 ]": False, "T<=10/3 [ F x>0 ]": True,
             "P<1 [ F<=1e9 x>0 ]": True, "P>0 [ F<=0 x>0 ]": False}
    for found, value in zip(ask(dist, race, exact)["properties"], exact.values(), strict=True):
        assert_holds(found, value)
