"""A peer on a raw table: pandas, and then scikit-learn or glum, with the encoding of ps-train.

    glm_table.py PEER TABLE LOSS L2 TOLERANCE...

For each of the peer's solvers and each tolerance, prints a line of JSON with the objective and the
seconds that a script would take from reading the table to the fitted model, without its imports.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special


def read(table: str, keeps_frame: bool) -> tuple[Any, Any, Any]:
    """The features, the labels and the offsets. glum is fastest on a frame with categories."""
    words = pd.read_csv(table, nrows=100).select_dtypes(exclude="number")
    frame = pd.read_csv(table, dtype=dict.fromkeys(words, "category"))
    y = frame.pop("y").to_numpy()
    offset = frame.pop("log_years").to_numpy() if "log_years" in frame else np.zeros(len(y))
    numbers = frame.select_dtypes("number")
    numbers = (numbers - numbers.mean()) / numbers.std(ddof=0)
    if keeps_frame:
        return pd.concat([numbers, frame[list(words)]], axis=1), y, offset
    blocks = [sparse.csr_matrix((np.ones(len(y)), frame[name].cat.codes.to_numpy(np.int32),
                                 np.arange(len(y) + 1))) for name in words]
    return sparse.hstack([sparse.csr_matrix(numbers), *blocks], format="csr"), y, offset


def solvers(peer: str, loss: str, l2: float, x: Any, y: Any,
            offset: Any) -> dict[str, Callable[[float], Any]]:
    """Each fits to a tolerance."""
    if peer == "glum":
        from glum import GeneralizedLinearRegressor
        return {"irls": lambda tol: GeneralizedLinearRegressor(
            family=loss, link="log", alpha=l2, l1_ratio=0, gradient_tol=tol,
        ).fit(x, y, offset=offset)}
    from sklearn import linear_model, svm
    if loss == "squared-hinge":
        # LIBLINEAR penalises the intercept, but hardly at all once it is scaled up.
        return {"liblinear": lambda tol: svm.LinearSVC(
            C=1 / (l2 * len(y)), dual=False, intercept_scaling=10, tol=tol).fit(x, y)}
    # scikit-learn has no offset, and its manual fits the rate, with the exposure as a weight.
    years = np.exp(offset)
    weights = years if loss == "poisson" else np.ones(len(y))
    kind = linear_model.PoissonRegressor if loss == "poisson" else linear_model.GammaRegressor

    def by(solver: str) -> Callable[[float], Any]:
        return lambda tol: kind(alpha=l2 / weights.mean(), solver=solver, tol=tol,
                                max_iter=10_000).fit(x, y / years, weights)
    return {solver: by(solver) for solver in ("lbfgs", "newton-cholesky")}


def mean_loss(loss: str, model: Any, x: Any, y: Any, offset: Any) -> float:
    if loss == "squared-hinge":
        return float(np.mean(np.maximum(1 - (2 * y - 1) * model.decision_function(x), 0) ** 2))
    means = model.predict(x) * np.exp(offset)
    if loss == "poisson":
        return float(np.mean(special.xlogy(y, y / means) - y + means))
    return float(np.mean(np.log(means / y) + y / means - 1))


def main() -> None:
    peer, table, loss, l2, *tolerances = sys.argv[1:]
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    x, y, offset = read(table, peer == "glum")
    reading = time.perf_counter() - start
    for solver, fit in solvers(peer, loss, float(l2), x, y, offset).items():
        for tolerance in map(float, tolerances):
            start = time.perf_counter()
            model = fit(tolerance)
            seconds = reading + time.perf_counter() - start
            objective = mean_loss(loss, model, x, y, offset)
            objective += float(l2) / 2 * np.sum(model.coef_**2)
            print(json.dumps({"solver": solver, "tolerance": tolerance, "seconds": seconds,
                              "reading": reading, "objective": objective}), flush=True)


if __name__ == "__main__":
    main()
