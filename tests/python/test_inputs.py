"""What NumPy, pandas or pybind11 would convert in silence is read rightly, or else refused."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pydist

P = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [1, 0]]])
C = np.array([[1.0, 4], [6, 2]])
VALUES = [2.4, 3.2]  # at the discount 0.5
PAIRS = (np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))
X = np.array([[0.0, 1], [1, 0], [0, 2], [2, 0]])
Y = np.array([0, 1, 0, 1])
FRAME = pd.DataFrame(X, columns=["a", "b"])


def model():
    return pydist.Model(P, cost=C)


def paired(payoffs=C.ravel(), pairs=PAIRS):
    return pydist.Model(P.reshape(4, 2), cost=payoffs, pairs=pairs)


def solved(given, **keys):
    return pydist.solve(given, discount=0.5, tolerance=1e-10, **keys).values


def fitted(rows=X, labels=Y, **keys):
    return pydist.train(rows, labels, l2=0.01, **keys)


# Each place where an array comes in: a sound one, and the call that takes it.
DOORS = {
    "P": (P, lambda a: solved(pydist.Model(a, cost=C))),
    "cost": (C, lambda a: solved(pydist.Model(P, cost=a))),
    "new payoffs": (C, lambda a: solved(model().with_payoff(a))),
    "listed payoffs": (C.ravel(), lambda a: solved(paired(a))),
    "new listed payoffs": (C.ravel(), lambda a: solved(paired().with_payoff(a))),
    "pairs": (PAIRS[1], lambda a: solved(paired(pairs=(PAIRS[0], a)))),
    "block": (P, lambda a: solved(pydist.Model.from_blocks(2, lambda i, j: (a, C)))),
    "block payoffs": (C, lambda a: solved(pydist.Model.from_blocks(2, lambda i, j: (P, a)))),
    "init": (np.ones(2), lambda a: solved(model(), init=a)),
    "policy": (np.array([0, 1]), lambda a: pydist.evaluate(model(), a, discount=0.5).values),
    "X": (X, lambda a: fitted(a).weights),
    "y": (Y, lambda a: fitted(labels=a).weights),
    "targets": (Y, lambda a: fitted(labels=a, loss="squared").weights),
    "row_weights": (Y + 1, lambda a: fitted(row_weights=a).weights),
    "predict": (X, lambda a: fitted().predict(a)),
}


def masked(array):
    return np.ma.array(array, mask=np.arange(array.size).reshape(array.shape) == 1)


def holding(item):
    def form(array):
        array = array.astype(object)
        array.flat[1] = item
        return array
    return form


def unaligned(array):
    return np.frombuffer(b"x" + array.astype("f8").tobytes(), offset=1).reshape(array.shape)


@pytest.mark.parametrize("door", DOORS)
def test_an_array_with_no_plain_meaning_is_refused(door):
    array, call = DOORS[door]
    for form in (masked, lambda a: list(masked(a))):
        with pytest.raises(ValueError, match="has masked items"):
            call(form(array))
    for form in (lambda a: a + 1j, lambda a: a.astype("i8").astype("M8[s]"),
                 lambda a: a.astype("i8").astype("m8[s]"),
                 *map(holding, (pd.NA, pd.NaT, np.nan, np.complex64(1j), np.timedelta64(1), "one",
                                10**400, Decimal("1e400")))):
        with pytest.raises(ValueError):
            call(form(array))
    if door != "predict":
        with pytest.raises(ValueError):
            call(array[:0])


@pytest.mark.parametrize("door", DOORS)
def test_any_type_of_real_number_is_taken(door):
    array, call = DOORS[door]
    for form in (np.ma.array, np.ndarray.tolist, unaligned, lambda a: a.astype(np.longdouble),
                 lambda a: a.astype(np.dtype("f8").newbyteorder("<")),
                 lambda a: np.frompyfunc(Fraction, 1, 1)(a),
                 lambda a: np.frompyfunc(Decimal, 1, 1)(a)):
        assert call(form(array)) == pytest.approx(call(array))


def test_results_are_plain_arrays_that_outlive_their_solution():
    solution = pydist.solve(model(), discount=0.5)
    values, policy = solution.values, solution.policy
    del solution
    assert (values.dtype, policy.dtype, values.flags.writeable) == (np.float64, np.int32, True)
    assert values == pytest.approx(VALUES) and policy.tolist() == [0, 1]
    assert fitted().predict(X[:0]).tolist() == []


def test_nullable_columns():
    rows = FRAME.astype({"a": "Int64", "b": "Float64"})
    fit = fitted(rows, pd.Series(Y, dtype="boolean"))
    assert fit.weights == pytest.approx(fitted().weights) and fit.classes.dtype == bool
    rows.loc[1, "a"] = pd.NA
    with pytest.raises(ValueError, match="<NA>|nan"):
        fit.predict(rows)


def step_to(state, payoff=1, chance=1):
    return pydist.Model.explore((0,), lambda _: [("go", payoff, [(state, chance)])])


def wrapping_columns():
    matrix = sparse.csr_matrix(P.reshape(4, 2))
    matrix.indices = matrix.indices.astype("i8") + 2**32
    return matrix


@pytest.mark.parametrize("number", [Fraction(1, 2), 1.5, Decimal("0.5"), np.float32(0.5), "1", 1j,
                                    np.array(0.5), np.nan, np.inf, 2**63, None, np.ma.masked],
                         ids=repr)
def test_what_is_not_a_whole_number_is_no_state_and_no_count(number):
    with pytest.raises(ValueError, match="a state is a tuple of integers"):
        step_to((number,))
    with pytest.raises(ValueError, match="a state is a tuple of integers"):
        pydist.Model.explore((number,), lambda _: [])
    with pytest.raises(ValueError, match="states: "):
        pydist.Model.from_blocks(number, lambda i, j: (P, C))
    if number is not None:
        with pytest.raises(ValueError, match="horizon cannot be"):
            pydist.solve(model(), criterion="finite", horizon=number)


@pytest.mark.parametrize("number", [Fraction(4, 2), 2.0, np.uint8(2), Decimal(2), 2**63 - 1])
def test_a_whole_number_of_any_type_is_a_state(number):
    explored = step_to([number], Fraction(1, 2), Decimal(1))
    assert explored.labels == [(0,), (number,)] and solved(explored) == pytest.approx([1, 1])


@pytest.mark.parametrize("call, message", [
    (lambda: step_to({3}), "a state is a tuple"),
    (lambda: step_to((0,), payoff=np.complex128(1j)), "not a real number"),
    (lambda: step_to((0,), payoff=Decimal("1e400")), "not a real number"),
    (lambda: pydist.solve(model(), discount=np.complex64(0.5 + 1j)), "discount cannot be"),
    (lambda: solved(model(), terminal={0: False, 1: True}), "not a list of labels"),
    (lambda: pydist.Model(P, cost=C, rates="no"), "True or False"),
    (lambda: pydist.Model(wrapping_columns(), cost=C), "2147483647"),
    (lambda: paired(pairs=(PAIRS[0], PAIRS[1] / 2)), "whole numbers"),
    (lambda: pydist.evaluate(model(), [0, 0.5], discount=0.5), "whole numbers"),
    (lambda: pydist.evaluate(model(), [0, 1 + Fraction(1, 10**30)], discount=0.5), "whole numbers"),
    (lambda: pydist.evaluate(model(), [0, 2**32], discount=0.5), "whole numbers"),
    (lambda: fitted(labels=["a", 1, "a", 1]), "words beside numbers"),
    (lambda: fitted(labels=["a", np.nan, "a", "b"]), "words beside numbers or missing"),
    (lambda: fitted(labels=[2**60, 2**60 + 1, 0.5, 0.5]), "digits that float64 loses"),
    (lambda: fitted(labels=["a", "a", "a", "b"], folds=2), "class 'b' are in one fold"),
    (lambda: fitted(row_weights=np.ones((2, 2))), "one for each row"),
    (lambda: fitted(FRAME).predict(FRAME[["a"]]), "lacks the training data's column 'b'"),
    (lambda: fitted(FRAME).predict(FRAME.rename(columns={"a": "c"})), "lacks .* 'a'"),
    (lambda: fitted(FRAME).predict(FRAME[["b", "a", "a"]]), "cannot be matched"),
])
def test_bad_input_is_a_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_number_in_a_policy_is_a_position_whatever_lies_beside_it():
    shifted = pydist.Model.explore((0,), lambda state: [] if state[0] else [
        (action, cost, [((1,), 1)]) for action, cost in ((-1, 5), (0, 7))])
    for policy, cost in (([0, None], 5), (np.array([0, -1], object), 5), (["0", -1], 7)):
        assert pydist.evaluate(shifted, policy, criterion="total").values[0] == pytest.approx(cost)


def test_columns_are_matched_by_name():
    fit = fitted(FRAME)
    for rows in (X, FRAME[["b", "a"]], FRAME.assign(note="x")[["note", "b", "a"]]):
        assert fit.predict(rows).tolist() == Y.tolist()


@pytest.mark.parametrize("call", [
    lambda: pydist.Model(P, cost=pd.DataFrame(C)[::-1]),
    lambda: pydist.Model(P, cost=pd.DataFrame(C)[[1, 0]]),
    lambda: pydist.Model(P, cost=pd.DataFrame(C).stack()[::-1]),
    lambda: pydist.Model(pd.DataFrame(P[:, 0], ["a", "b"], ["b", "a"]), cost=[1, 2]),
    lambda: pydist.Model(pd.DataFrame(P[:, 0], ["a", "b"]), cost=pd.Series({"b": 1, "a": 2})),
    lambda: model().with_payoff(pd.Series([1, 2])[::-1]),
    lambda: step_to((1,)).with_payoff(pd.Series({(1,): 1, (0,): 2})),
    lambda: paired(pd.Series(C.ravel())[::-1], tuple(map(pd.Series, PAIRS))),
    lambda: paired().with_payoff(pd.Series(C.ravel())[::-1]),
    lambda: pydist.evaluate(model(), pd.Series([0, 1])[::-1], discount=0.5),
    lambda: fitted(FRAME, pd.Series(Y)[::-1]),
    lambda: fitted(FRAME, row_weights=pd.Series(Y + 1)[::-1]),
    lambda: fitted().predict(pd.DataFrame(X)[[1, 0]]),
])
def test_labels_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match="same labels in different orders"):
        call()


def test_named_payoffs_keep_their_order():
    named = pd.DataFrame(C, index=["new", "worn"], columns=["keep", "fix"])
    model = pydist.Model(P, cost=named)
    assert pydist.solve(model.with_payoff(named), discount=0.5).values == pytest.approx(VALUES)
    for other in (named[["fix", "keep"]], named[::-1]):
        with pytest.raises(ValueError, match="different orders"):
            model.with_payoff(other)


def test_a_list_of_series_is_matched_by_name():
    fit = pydist.train(FRAME, Y)
    assert list(fit.predict([row for _, row in FRAME[["b", "a"]].iterrows()])) == list(Y)


def test_rows_that_were_shuffled_together_go_by_position():
    rows = pd.DataFrame({"s": PAIRS[0], "a": PAIRS[1], "c": C.ravel()})[::-1]
    shuffled = pydist.Model(P[rows.s, rows.a], cost=rows.c, pairs=(rows.s, rows.a))
    assert solved(shuffled.with_payoff(2 * rows.c)) / 2 == pytest.approx(VALUES)
    assert solved(pydist.Model(P, cost=pd.DataFrame(C).stack())) == pytest.approx(VALUES)
    for features in (FRAME[::-1], X[::-1]):
        assert fitted(features, pd.Series(Y)[::-1]).predict(X).tolist() == Y.tolist()


@pytest.mark.parametrize("labels", [
    np.array([2**53, 2**53 + 1]), np.array([-2**63, -2**63 + 1]), [2**64 - 2, 2**64 - 1],
    np.array([2**64 - 2, 2**64 - 1], "u8"), [-1, 2**63 + 1], [10**30, 10**30 + 1], [0.5, 1.5],
    pd.array([2**53 + 1, 2**53 + 2], "Int64"), [False, True], [b"a", b"b"],
], ids=str)
def test_classes_come_back_as_they_were_given(labels):
    given = [labels[i] for i in Y] if isinstance(labels, list) else labels[Y]
    wanted = [label.item() if isinstance(label, np.generic) else label for label in given]
    found = fitted(labels=given).predict(X).tolist()
    assert list(map(repr, found)) == list(map(repr, wanted))
