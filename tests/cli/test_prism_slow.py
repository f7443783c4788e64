"""Components that are left rarely or slowly, where plain sweeps prove nothing."""

from fractions import Fraction

import pytest
from test_prism import ask, assert_holds, on

# In each step, one of ten parts is picked, and may fail or be mended.
PARTS = "\n".join([
    "dtmc module m0 d0 : [0..1];",
    "  [] d0=0 -> 0.001 : (d0'=1) + 0.999 : true; [] d0=1 -> 0.1 : (d0'=0) + 0.9 : true;",
    "endmodule",
    *(f"module m{k} = m0 [d0=d{k}] endmodule" for k in range(1, 10)),
    f"formula down = {'+'.join(f'd{k}' for k in range(10))};"])

# In both, every policy makes x a fair walk from 0 to N, so all actions tie.
GRID = """mdp const int N; module m x : [0..N] init floor(N/2); y : [0..N] init floor(N/3);
  [a] x>0 & x<N -> 0.25:(x'=x+1) + 0.25:(x'=x-1) + 0.25:(y'=min(N,y+1)) + 0.25:(y'=max(0,y-1));
  [b] x>0 & x<N -> 0.1:(x'=x+1) + 0.1:(x'=x-1) + 0.4:(y'=min(N,y+1)) + 0.4:(y'=max(0,y-1));
  [c] x=0 | x=N -> true;
endmodule
"""
# An irrational probability keeps exact fractions from stepping in.
LANES = """mdp const int N; const double q = pow(0.15, 0.5); module m x : [0..N]; y : [0..1];
  [a] x>0 & x<N -> 0.5:(x'=x+1) + 0.5:(x'=x-1);
  [b] x>0 & x<N -> q:(x'=x+1) + q:(x'=x-1) + 1-2*q:(y'=1-y);
  [c] x=0 | x=N -> true;
endmodule
init true endinit
"""


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("thresholds", [0, 1])
def test_a_chain_that_is_rarely_left(dist, monkeypatch, thresholds, ranks):
    """The count of parts that are down is a birth-death chain, which has closed forms."""
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str(thresholds))
    ups = [Fraction(10 - k, 10_000) for k in range(10)]
    downs = [Fraction(k, 100) for k in range(11)]
    weights = [Fraction(1)]
    for up, down in zip(ups, downs[1:]):
        weights.append(weights[-1] * up / down)
    exact = {f"T=? [ F down>={n} ]": sum(sum(weights[:k + 1]) / (weights[k] * ups[k])
                                         for k in range(n)) for n in (6, 9)}
    exact["S=? [ down=10 ]"] = weights[10] / sum(weights)
    result = ask(dist, PARTS, exact, "--max-iterations", 1000, *on(ranks))
    for found, value in zip(result["properties"], exact.values(), strict=True):
        assert_holds(found, value)


def test_all_ranks_meet_the_cap_together(dist, monkeypatch):
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "2")
    (dist.folder / "m.prism").write_text(GRID)
    done = dist("vi-solve", "m.prism", "--property", "Pmax=? [ F x=N ]", "--constants", "N=40",
                "--max-iterations", 100, *on(2), status=3, timeout=30)
    assert "cap of 100 iterations" in done.stderr


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("thresholds, cells, tolerance", [(2, 300, 1e-10), (3, 30, 1e-6)])
def test_ties_on_a_long_walk(dist, monkeypatch, thresholds, cells, tolerance, ranks):
    """The first is beyond any margin, and takes rank 0's copy of the component. In the second, the
    total criterion and the components must not call each other for ever."""
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", str(thresholds))
    result = ask(dist, LANES, ["filter(max, Pmax=? [ F x=N ], x=N/2)"], "--constants", f"N={cells}",
                 "--tolerance", tolerance, *on(ranks))
    [found] = result["properties"]
    assert found["lower"] <= 0.5 <= found["upper"] <= found["lower"] + tolerance, found
