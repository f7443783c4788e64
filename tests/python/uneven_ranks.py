"""For three ranks: one has no rows, or bad input. Run by test_programs.py, with a folder."""

import copy
import pickle
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI
from scipy import sparse

import pydist

comm = MPI.COMM_WORLD
P, C = np.eye(2)[:, None], np.array([[1.0], [2]])  # so one rank has no state
X = np.random.default_rng(1).normal(size=(40, 2))
Y = (X @ [1, -2] + X[::-1, 0] > 0).astype(int)
TABLE = Path(sys.argv[1]) / f"{comm.rank}.csv"
TABLE.write_text("s,a,next,p,cost,note\n0,0,0,1,1,x\n1,0,1,1,2,y\n")
OTHER = TABLE.with_suffix(".nm")
OTHER.write_text("mdp module m x : [0..1]; [] true -> true; endmodule")


def check_a_rank_with_no_rows(idle):
    share = slice(0) if comm.rank == idle else slice((comm.rank - idle) % 3 - 1, None, 2)
    for labels in (Y, Y > 0, np.array(["no", "yes"])[Y], Y + 2**53):
        for rows, nothing, keys in ((X, [], {"standardize": True}), (X, X[:0], {"folds": 2}),
                                    (sparse.csr_matrix(X), X[:0], {"standardize": True})):
            keys |= {"l2": 0.1, "tolerance": 1e-9}
            whole = pydist.train(rows, labels, row_weights=Y + 1, **keys)
            fit = pydist.train(*((nothing, []) if comm.rank == idle else
                                 (rows[share], labels[share])),
                               row_weights=(Y + 1)[share], comm=comm, **keys)
            assert fit.weights == pytest.approx(whole.weights, abs=1e-3)
            assert fit.classes.dtype == labels.dtype and all(fit.classes == whole.classes)


def check_a_raw_frame(idle):
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down")})
    frame.loc[0] = None, "rare"  # which only one rank sees
    share = slice(0) if comm.rank == idle else slice((comm.rank - idle) % 3 - 1, None, 2)
    mine = [] if comm.rank == idle == 0 else frame[share].iloc[:, ::-1 if comm.rank == 2 else 1]
    whole = pydist.train(frame, Y, l2=0.1, tolerance=1e-9)
    fit = pydist.train(mine, Y[share], l2=0.1, tolerance=1e-9, comm=comm)
    assert fit.feature_names == whole.feature_names
    assert fit.weights == pytest.approx(whole.weights, abs=1e-3)


def check_columns_in_another_order():
    frame = pd.DataFrame(X, columns=["a", "b"])
    fit = pydist.train(frame[["b", "a"] if comm.rank else ["a", "b"]], Y, l2=0.1, comm=comm)
    assert pickle.loads(pickle.dumps(fit)).weights == pytest.approx(
        pydist.train(X, Y, l2=0.1).weights, abs=0.02)


def check_bad_input_on_one_rank(culprit):
    def one(bad, good=None):
        return bad if comm.rank == culprit else good

    def step(state):
        return [(0, 1, [((one(0.5, (state[0] + 1) % 99),), 1)])]

    model = pydist.Model(P, cost=C, comm=comm)
    solution = pydist.solve(model, discount=0.5)
    masked = np.ma.array(C, mask=[1, 0])
    explore, blocks, read = pydist.Model.explore, pydist.Model.from_blocks, pydist.Model.read
    for message, call in [
        ("must be a dict", lambda: pydist.check(OTHER, "x=0", constants=one(1), comm=comm)),
        ("differ", lambda: pydist.check(OTHER, one("x=0", "x=1"), comm=comm)),
        ("masked", lambda: pydist.Model(P, cost=one(masked, C), comm=comm)),
        ("either cost", lambda: pydist.Model(P, cost=one(None, C), comm=comm)),
        ("differ", lambda: pydist.Model(P, cost=C, rates=one(True), comm=comm)),
        ("differ", lambda: pydist.Model(P, cost=C, terminal=one(0), comm=comm)),
        ("states", lambda: blocks(one(2.5, 2), lambda i, j: (P[i:j], C[i:j]), comm=comm)),
        ("function", lambda: blocks(2, one(None, lambda i, j: (P[i:j], C[i:j])), comm=comm)),
        ("masked", lambda: blocks(3, lambda i, j: (np.eye(3)[i:j], one([np.ma.masked], [1])),
                                  comm=comm)),
        ("integers", lambda: explore((0,), step, comm=comm)),
        ("objective", lambda: explore((0,), lambda _: [], objective=one("up", "min"), comm=comm)),
        ("integers", lambda: explore(one((Fraction(1, 2),), (0,)), lambda _: [], comm=comm)),
        ("differ", lambda: explore(one((), (0,)), lambda _: [], comm=comm)),
        ("absent", lambda: read(one("absent.csv", TABLE), comm=comm)),
        ("absent", lambda: read(one("absent.nm", TABLE), comm=comm)),
        ("differ", lambda: read(one(OTHER, TABLE), comm=comm)),
        ("no key", lambda: read(TABLE, colour=one("red"), comm=comm)),
        ("differ", lambda: read(TABLE, terminal=one(0), comm=comm)),
        ("shape", lambda: model.with_payoff(one([1, 2, 3], C))),
        ("orders", lambda: model.with_payoff(one(pd.Series([1, 2])[::-1], C))),
        ("cannot be", lambda: pydist.solve(model, discount=one("half", 0.5))),
        ("no key", lambda: pydist.solve(model, discount=0.5, colour=one(1))),
        ("differ", lambda: pydist.solve(model, discount=one(0.9, 0.5))),
        ("differ", lambda: pydist.solve(model, discount=0.5, init=one([0, 0]))),
        ("threads", lambda: pydist.solve(model, discount=0.5, ranks=one(2))),
        ("some ranks", lambda: pydist.solve(model, discount=0.5, init=one(solution))),
        ("policy", lambda: pydist.evaluate(model, one([0.5, 0], [0, 0]), discount=0.5)),
        ("shape", lambda: pydist.train(one(X[0], X), Y, comm=comm)),
        ("holds nan", lambda: pydist.train(one(X * np.nan, X), Y, comm=comm)),
        ("width", lambda: pydist.train(one(X[:, :1], X), Y, comm=comm)),
        ("39 labels", lambda: pydist.train(X, one(Y[1:], Y), comm=comm)),
        ("words", lambda: pydist.train(X, one(Y.astype(str), Y), comm=comm)),
        ("negative", lambda: pydist.train(X, Y, row_weights=one(-Y, Y + 1), comm=comm)),
        ("earlier Fit", lambda: pydist.train(X, Y, init=one(3), comm=comm)),
        ("threads", lambda: pydist.train(X, Y, ranks=one(2), comm=comm)),
        ("differ", lambda: pydist.train(X, Y, folds=one(2), comm=comm)),
        ("no rows", lambda: pydist.train([], [], comm=comm)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="PathLike"):
        read(one(3, TABLE), comm=comm)
    if comm.rank == culprit:
        for spread in (model, solution):
            with pytest.raises(ValueError, match="only a block"):
                pickle.dumps(spread)
    again = pydist.solve(copy.deepcopy(model), discount=0.5, init=solution)
    assert again.values == pytest.approx([2, 4], rel=1e-5)


def check_that_every_rank_is_warned():
    with pytest.warns(pydist.DistWarning, match="left unused"):
        pydist.Model.read(TABLE, comm=comm)


for rank in (0, 2):
    check_a_rank_with_no_rows(rank)
    check_a_raw_frame(rank)
    check_bad_input_on_one_rank(rank)
check_columns_in_another_order()
check_that_every_rank_is_warned()
if comm.rank == 0:
    print("done")
