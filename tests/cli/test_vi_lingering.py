"""A gambler who can also choose worse odds, and so put off an all but certain end for ages."""

from fractions import Fraction

import pytest

START = 10


def chance_to_win(top, odds):
    ratio = (1 - Fraction(odds)) / Fraction(odds)
    return (1 - ratio**START) / (1 - ratio**top)


def assert_holds(found, exact):
    assert found["lower"] <= exact <= found["upper"] <= found["lower"] + 2e-6, found


@pytest.mark.parametrize("top, odds, ranks", [(150, "0.6", 1), (1000, "0.51", 2), (12000, "0.6", 1)])
@pytest.mark.parametrize("may_restart", [False, True])
def test_properties(dist, top, odds, ranks, may_restart):
    ending = f"0.5:(x'=N+1) + 0.25:(x'=0) + 0.25:(x'={START})" if may_restart else "(x'=N+1)"
    (dist.folder / "m.prism").write_text(f"""mdp const N = {top}; const double p = {odds};
      module gambler x:[0..N+1] init {START};
        [good] x>0 & x<N -> p:(x'=x+1) + 1-p:(x'=x-1);
        [bad] x>0 & x<N -> p:(x'=x-1) + 1-p:(x'=x+1);
        [] x=N -> {ending};
      endmodule""")
    wins, loses = dist.summary(
        "vi-solve", "--model", "m.prism", "--property", "Pmax=? [ F x=N+1 ]", "--property",
        "Pmin=? [ F x=0 ]", "--ranks", ranks, "--transport", "threads")["result"]["properties"]
    exact = chance_to_win(top, odds)
    exact = exact / 2 / (1 - exact / 4) if may_restart else exact
    assert_holds(wins, exact)
    assert_holds(loses, 1 - exact)


@pytest.mark.parametrize("top, ranks", [(120, 1), (400, 3)])
@pytest.mark.parametrize("payoff, sign", [("reward", 1), ("cost", -1)])
def test_the_total_criterion(dist, top, ranks, payoff, sign):
    (dist.folder / "t.csv").write_text(f"state,action,next_state,probability,{payoff}\n" + "".join(
        f"{x},{action},{x + step},{chance},{sign * (x + step == top)}\n" for x in range(1, top)
        for action, up, down in (("bad", 0.4, 0.6), ("good", 0.6, 0.4))
        for step, chance in ((1, up), (-1, down))))
    result = dist.summary("vi-solve", "--model", "t.csv", "--criterion", "total", "--terminal", 0,
                          "--terminal", top, "--initial", START, "--ranks", ranks,
                          "--transport", "threads", "--out", "run")["result"]
    assert_holds(result, sign * chance_to_win(top, "0.6"))
    assert (dist.folder / "run/solution.csv").read_text().splitlines()[1 + START].endswith("good")
