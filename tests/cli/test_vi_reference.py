"""vi-solve agrees with every public reference case, on both transports."""

import json

import numpy as np
import pytest

from mdp_oracle import READERS, earned, read_solution


@pytest.fixture(scope="module")
def cases(public_data):
    """Each case with its model and its exact values, in the model's order of states."""
    folder = public_data / "mdp"
    cases = json.loads((folder / "expected.json").read_text())
    for case in cases:
        case["path"] = folder / case["path"]
        case["model"] = READERS[case["format"]](case["path"])
        case["exact"] = (np.load(folder / case["values_file"]) if "values_file" in case
                         else np.array([case["values"][state] for state in case["model"].states]))
    return cases


def check(case, result, stages):
    model, criterion, discount = case["model"], case["criterion"], case["discount"]
    assert result["states"] == len(stages[0]) == case["states"]
    assert len(stages) == case.get("horizon", 1)
    values = np.array([stages[0][state][0] for state in model.states])
    bound, scale = result["error_bound"], abs(case.get("gain", case["max_abs"]))
    rounding = 1e-11 * scale  # of the references
    assert bound <= 1.001e-6 * scale

    if criterion == "average":
        assert abs(result["gain"] - case["gain"]) <= bound + rounding
        assert stages[0][case["reference_state"]][0] == 0
        assert abs(values - case["exact"]).max() <= 1e-4 * case["max_abs"]
    else:
        assert abs(values - case["exact"]).max() <= bound + rounding

    # A policy that is greedy for values within e of the optimum loses at most 2 e / (1 - discount).
    loss = abs(earned(model, stages, criterion, discount) - case.get("gain", case["exact"])).max()
    assert loss <= (2 * bound / (1 - discount) + rounding if criterion == "discounted"
                    else 1e-5 * scale)


@pytest.mark.parametrize("ranks", [1, 2, 3, 7])
def test_every_case_on_both_transports(dist, cases, ranks, tmp_path):
    for case in cases:
        flags = ["--model", case["path"], "--ranks", ranks]
        for key in {"objective", "criterion", "discount", "horizon"} & case.keys():
            flags += [f"--{key}", case[key]]
        written = []
        for transport in ("threads", "mpi"):
            print(case["name"], transport)
            out = tmp_path / f"{case['name']}-{transport}"
            result = dist.summary("vi-solve", *flags, "--transport", transport, "--out", out)
            written.append((result["result"]["error_bound"], read_solution(out)))
        assert written[0] == written[1]
        check(case, result["result"], read_solution(out))
