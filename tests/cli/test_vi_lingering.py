"""Walks that can take ages, such as a gambler's who may choose worse odds to put off a win."""

from fractions import Fraction

import pytest

START = 10


def chance_to_win(top, odds):
    ratio = (1 - Fraction(odds)) / Fraction(odds)
    return (1 - ratio**START) / (1 - ratio**top)


def assert_holds(found, exact):
    """For a property, and for these totals, the tolerance is relative to the value."""
    assert found["lower"] <= exact <= found["upper"] <= found["lower"] + 2e-6 * abs(exact), found


@pytest.mark.parametrize("top, odds, ranks", [(150, "0.6", 1), (1000, "0.51", 2),
                                              (12000, "0.6", 1)])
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


def test_a_first_policy_that_takes_ages_does_not_spoil_the_least_reward(dist):
    (dist.folder / "m.prism").write_text("""mdp formula back = max(q-1, 0);
      module link q:[0..300]; r:[0..7]; bad:bool;
      [fast] q<300 & !bad -> 0.3:(q'=q+1) + 0.4:(q'=back)&(r'=0) + 0.29:(r'=min(r+1,7))
                           + 0.01:(bad'=true);
      [slow] q<300 & !bad -> 0.3:(q'=q+1) + 0.33:(q'=back)&(r'=0) + 0.36:true + 0.01:(bad'=true);
      [retry] q<300 & bad -> 0.3:(q'=q+1) + 0.1:(q'=back)&(r'=0) + 0.55:(r'=min(r+1,7))
                           + 0.05:(bad'=false);
      endmodule rewards true:1; endrewards""")
    model = ["vi-solve", "--model", "m.prism"]
    [found] = dist.summary(*model, "--property", "Rmin=? [F q=300]", "--max-iterations",
                           500)["result"]["properties"]
    total = dist.summary(*model, "--criterion", "total", "--objective", "min",
                         "--terminal", "q=300")
    assert found["value"] == pytest.approx(total["result"]["value"], rel=3e-6)


def test_a_large_grid_is_evaluated_by_dissection(dist):
    """Two independent queues, each of which is geometric."""
    (dist.folder / "m.prism").write_text("""dtmc module queues x:[0..150]; y:[0..150];
      [] true -> 0.245:(x'=min(x+1,150)) + 0.255:(x'=max(x-1,0))
               + 0.25:(y'=min(y+1,150)) + 0.25:(y'=max(y-1,0)); endmodule""")
    [found] = dist.summary("vi-solve", "--model", "m.prism", "--property", "S=? [x=0]",
                           "--max-iterations", 100)["result"]["properties"]
    load = Fraction(245, 255)
    assert_holds(found, (1 - load) / (1 - load**151))
