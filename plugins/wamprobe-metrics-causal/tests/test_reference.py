"""Values that SciPy and scikit-learn gave for a stored suite."""

import json
from pathlib import Path

import numpy as np
import pytest

from wamprobe.testing import evaluate_arrays

REFERENCE = Path(__file__).parents[3] / "tests" / "data" / "reference"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
NAMES = sorted(set(EXPECTED["aggregate"]) - {"psnr", "global_ssim", "ssim"})


@pytest.fixture(scope="module")
def record():
    truth, predictions = (np.load(REFERENCE / f"{name}.npz") for name in ("truth", "predictions"))
    return evaluate_arrays(truth, predictions, metrics="causal")


@pytest.mark.parametrize("name", NAMES)
def test_matches_per_context_and_in_aggregate(record, name):
    values = [line["metrics"][name] for line in record.results]
    assert values == pytest.approx([context[name] for context in EXPECTED["contexts"]], abs=1e-9)
    assert record.metric(name).value == pytest.approx(EXPECTED["aggregate"][name], abs=1e-9)
