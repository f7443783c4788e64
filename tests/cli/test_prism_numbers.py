"""Answers speak of the numbers as they were typed, and of the language as PRISM reads it."""

import math
from fractions import Fraction

import pytest
from test_prism import RUIN, ask, assert_holds, on, rows_of

# Steps in time with any command [a], and makes the model too large for fractions. Its guard
# reads n, so that no reduction drops it.
NOISE = """module noise n : [0..131071];
  [a] n>=0 -> 0.5 : (n'=mod(2*n, 131072)) + 0.5 : (n'=mod(2*n+1, 131072));
endmodule
"""


def chain(commands, rest=""):
    return f"dtmc module m x : [0..9]; {commands} endmodule {rest}"


def values(result):
    return [found["value"] for found in result["properties"]]


@pytest.mark.parametrize("first, second", [
    ("0.999", "0.001"), ("0.998", "0.002"), ("0.9999999999999999999999", "1e-22"),
    ("(x+1)/(x+7)", "6/(x+7)"), ("0.1*(x+3)", "0.7-x/10"), ("pow(0.3, 2)", "0.91"),
    ("pow(0.01, 0.5)", "0.9"), ("log(8, 4)/3", "0.5"), ("pow(0.3, 0.7+x)", "(1-pow(0.3, 0.7+x))"),
    ("min(1, 1/x)*0.3", "max(0.7, 0.1+0.6)"), ("pow(0.999, 5000)", "(1-pow(0.999, 5000))"),
])
def test_a_remainder_of_zero_is_no_transition(dist, first, second):
    model = chain(f"[] x<2 -> {first} : (x'=1) + {second} : (x'=0) + "
                  f"1-{first}-({second}) : (x'=2);")
    result = ask(dist, model, ["P=? [ F x=2 ]"])
    assert (values(result), result["states"]) == ([0], 2)


@pytest.mark.parametrize("rest, exact", [
    ("1-0.7-0.299999999999999999999999", Fraction(1, 10**24)),
    ("1-pow(1-1e-30, x+2)", Fraction(2, 10**30) - Fraction(1, 10**60)),
    ("(1e20+0.25)-1e20", Fraction(1, 4)),
])
def test_a_small_remainder_keeps_its_digits(dist, rest, exact):
    model = chain(f"[] x=0 -> {rest} : (x'=1) + 1-({rest}) : (x'=2);")
    assert_holds(ask(dist, model, ["P=? [ F x=1 ]"])["properties"][0], exact)


def test_what_no_precision_settles_is_refused(dist):
    (dist.folder / "m.prism").write_text(
        chain("[] x=0 -> 1 : true + pow(2, 0.5)*pow(8, 0.5)-4 : (x'=1);"))
    done = dist("vi-solve", "--model", "m.prism", "--property", "P=? [ F x=1 ]", status=2)
    assert "m.prism:1:" in done.stderr and "400 digits" in done.stderr


@pytest.mark.parametrize("tiny", ["1e-200*1e-200", "pow(0.5, 2000+x)", "pow(0.5, 1e9)"])
def test_a_probability_below_float64_is_a_transition(dist, tiny):
    model = chain(f"[] x=0 -> {tiny} : (x'=1) + 1-{tiny} : true;")
    assert values(ask(dist, model, ["P=? [ F x=1 ]", "P>0 [ X x=1 ]"])) == [1, True]


@pytest.mark.parametrize("chance, exact", [
    ("min(1, pow(1.5, x+15000))", 1), ("max(0, 1-pow(2.0, x+9000))", 0),
    ("1-pow(0.5, x+9000)", 1 - Fraction(1, 2**9000)),
    ("0.5+1/(1+pow(2.0, (x+4)/0.0001))", Fraction(1, 2) + Fraction(1, 1 + 2**40000)),
], ids=["min", "max", "remainder", "sigmoid"])
def test_a_term_far_beyond_float64_may_be_outweighed(dist, chance, exact):
    model = chain(f"[] x=0 -> {chance} : (x'=1) + 1-({chance}) : (x'=2);")
    assert_holds(ask(dist, model, ["P=? [ F x=1 ]"])["properties"][0], exact)


def test_criteria_take_small_numbers_as_they_are(dist):
    model = chain("[] x=0 -> 1e-305 : (x'=1) + 3e-305 : (x'=2) + 1-4e-305 : true;",
                  'rewards true : 1e-300; endrewards '
                  'rewards "less" true : 1e-200*1e-200; endrewards')
    assert_holds(ask(dist, model, [], "--discount", 0.5), Fraction(2, 10**300))
    assert_holds(ask(dist, model, [], "--criterion", "reach", "--goal", "x=1"), Fraction(1, 4))
    dist("vi-solve", "--model", "m.prism", "--discount", 0.5, "--rewards", "less", status=2)
    model = model.replace("e-305", "e-300*1e-99")
    assert ask(dist, model, [], "--criterion", "reach", "--goal", "x=1", status=3)["value"] is None


def test_a_gain_that_overflows_is_no_answer(dist):
    model = """mdp module m s : [0..2]; [a] s=0 -> (s'=1); [b] s=0 -> 1e-300 : (s'=2) + 1 : true;
        [] s>0 -> true; endmodule rewards s=2 : 1e300; endrewards"""
    ask(dist, model, [], "--criterion", "average", status=3)


def test_synchronised_probabilities_do_not_underflow(dist):
    model = chain("[a] x=0 & y=0 -> 1e-200 : (x'=1) + 1-1e-200 : true;",
                  "module n=m[x=y,y=x] endmodule")
    assert values(ask(dist, model, ["P>0 [ F x=1 & y=1 ]"])) == [True]


@pytest.mark.parametrize("ranks", [1, 2])
def test_least_weights_count_only_where_they_matter(dist, ranks):
    race = "1e-200*1e-200 : (x'=1) + 3e-200*1e-200 : (x'=2)"
    model = chain(f"[a] x=0 -> {race} + 1 : true; [a] x>0 -> true;")
    assert_holds(ask(dist, model, ["P=? [ F x=1 ]"], *on(ranks))["properties"][0], Fraction(1, 4))
    [found] = ask(dist, model + NOISE, ["P=? [ F x=1 ]"], *on(ranks), "--max-iterations", 40,
                  status=3)["properties"] or [{"value": None}]
    assert found["value"] is None
    model = chain(f"[a] x=0 -> {race} + 0.25 : (x'=1) + 0.25 : (x'=3) + 0.5 : true;"
                  "[a] x>0 -> true;")
    found = ask(dist, model + NOISE, ["P=? [ F x=1 ]", "T=? [ F x>0 ]", "P=? [ F<=1 x=3 ]"],
                *on(ranks))
    for one, exact in zip(found["properties"], [Fraction(1, 2), 2, Fraction(1, 4)]):
        assert_holds(one, exact)


@pytest.mark.parametrize("commands", [
    "[] x=0 -> 0.5 : (x'=1) + 0.5 : true;",
    "[] x=0 -> (x'=2); [] x=2 -> (x'=1);",
    "[] x=0 -> (x'=2); [] x=2 -> 0.5 : (x'=0) + 0.5 : (x'=1);",
])
def test_a_value_beyond_float64_is_not_infinite(dist, commands):
    model = chain(commands, "rewards x!=1 : 1e308; endrewards")
    for text in ("R=? [ F x=1 ]", "R=? [ C<=50 ]"):
        [found] = ask(dist, model, [text], status=3)["properties"]
        assert (found["value"], found["upper"]) == (None, "inf")
        assert 1e307 < found["lower"] < math.inf
    assert values(ask(dist, model, ["R>1.5e308 [ F x=1 ]"])) == [True]


def test_arithmetic_on_answers_is_rounded_outwards(dist):
    model = chain("[] true -> true;")
    found = ask(dist, model, ["P=? [ F x=0 ]/3", "P=? [ F x=0 ]*0.1", "filter(sum, 0.3)"])
    for one, exact in zip(found["properties"], [Fraction(1, 3), Fraction(1, 10), Fraction(3, 10)]):
        assert_holds(one, exact)
    for text in ("P=? [ F x=0 ]*1e308*10", "P=? [ F x=0 ]*1e-200*1e-200"):
        assert values(ask(dist, model, [text], status=3)) == [None]


def test_rewards_are_added_as_typed(dist):
    model = chain("[] true -> true;", """rewards "sum" true : 0.1; true : 0.2; endrewards
        rewards "none" true : 0.1; true : 0.2; [] true : -0.3; endrewards
        rewards "tiny" true : 1e-200*1e-200; endrewards""")
    asked = {"R<=0.3 [ I=0 ]": True, "R>0.3 [ S ]": False, 'R{"none"}=? [ C ]': 0,
             'R{"tiny"}=? [ C ]': "inf", "P>=1-1e-30 [ X x=1 ]": False,
             "P<1e-200*1e-200 [ X x=1 ]": True}
    assert values(ask(dist, model, asked)) == list(asked.values())
    for found in ask(dist, model, ["R=? [ I=0 ]", "R=? [ I=2 ]", "R=? [ S ]"])["properties"]:
        assert_holds(found, Fraction(3, 10))


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_threshold_that_equals_the_value_is_decided_in_fractions(dist, ranks):
    asked = {'P>=1/15 [ F "won" ]': True, 'P>1/15 [ F "won" ]': False,
             'filter(count, P>=1/5 [ F "won" ])': 3, 'R<=2.2 [ F "deadlock" ]': True}
    assert values(ask(dist, RUIN, asked, *on(ranks))) == list(asked.values())


def test_an_undecided_value_is_null(dist):
    model = chain("[a] x=0 -> 0.5 : (x'=1) + 0.5 : (x'=2); [a] x>0 -> true;", NOISE)
    result = ask(dist, model, ["P>=0.5 [ F x=1 ]", "filter(count, P>=0.5 [ F x=1 ], x=0)",
                               "P=? [ F P>=0.5 [ X x=1 ] ]"], status=3)
    assert [(one["value"], one["lower"]) for one in result["properties"][:2]] == [(None, 0)] * 2
    assert result["properties"][2]["value"] is None


LOOSE = """mdp const double e = 1e-14;
module m s : [0..4] init 4;
  [skip] s=4 -> 0.9 : (s'=2) + 0.1 : (s'=3);
  [enter] s=4 -> 0.5 : (s'=0) + 0.5 : (s'=3);
  [a] s=0 -> 1-e : (s'=1) + e : (s'=3);
  [b] s=0 -> 1-0.999*e : (s'=1) + 0.999*e : (s'=3);
  [] s=1 -> 1-2*e : (s'=0) + 2*e : (s'=2);
endmodule"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_written_value_meets_the_tolerance(dist, ranks):
    ask(dist, LOOSE, ["Pmax=? [ F s=2 ]"], "--solution", "--out", "run", *on(ranks))
    first = rows_of(dist.folder / "run/solution.csv")[0]
    assert (float(first["value"]), first["action"]) == (pytest.approx(2 / 2.999), "b")


def test_a_value_that_does_not_is_left_empty(dist):
    model = chain("[] x<2 -> 1e-200 : (x'=x+1) + 1 : (x'=9);"
                  "[] x=5 -> 0.5 : (x'=0) + 0.5 : (x'=2);",
                  "init x=5 endinit")
    result = ask(dist, model, ["P=? [ F x=2 ]"], "--solution", "--out", "run", status=3)
    assert values(result) == [0.5]
    assert [row["value"] for row in rows_of(dist.folder / "run/solution.csv")[:2]] == ["", "1e-200"]
    ask(dist, model, ["P=? [ F x=2 ]"], "--solution", "--absolute-tolerance", "1e-9")


def test_the_language_is_read_as_prism_reads_it(dist):
    model = chain("[] min(1, x/x) >= 0.5 | max(0, x/x) < 1 -> (x'=1);")
    asked = {"P=? [ F x=1 ]": 0, "P=? [ x=9 W>=1 x=8 ]": 1, "0.5^2^3": 2**-8}
    assert values(ask(dist, model, asked)) == list(asked.values())
    for text in ("filter(forall, false, x=2)", "filter(count, true, x=2)", "filter(max, x/x)"):
        assert "fix:" in dist("vi-solve", "--model", "m.prism", "--property", text, status=2).stderr


@pytest.mark.parametrize("variables, block, count", [
    ({f"t{k}": "[0..1]" for k in range(60)}, "+".join(f"t{k}" for k in range(60)) + "=2", 1770),
    ({f"t{k}": "bool" for k in range(60)}, "+".join(f"(t{k}?1:0)" for k in range(60)) + ">58", 61),
    ({f"t{k}": "[0..2]" for k in range(60)}, "&".join(f"t{k}!=0 & t{k}!=1" for k in range(60)), 1),
    ({"a": "int", "b": "int", "c": "int"}, "a=b+1 & b=2*c & (c=3 | c=-7)", 2),
    ({"a": "[0..100000]", "b": "[0..100000]"}, "a*b=36", 9),
    ({"a": "[0..9]", "b": "[0..9]"}, "b>0 & mod(a, b)=7", 2),
], ids=["sum", "count", "holes", "wide", "product", "guarded"])
def test_an_init_block_is_pruned(dist, variables, block, count):
    declared = " ".join(f"{name} : {kind};" for name, kind in variables.items())
    model = f"dtmc module m {declared} [] true -> true; endmodule init {block} endinit"
    assert values(ask(dist, model, ['filter(count, "init")'], timeout=20)) == [count]
