"""Both sides of the limits on how often the truth may fall outside the samples."""

import numpy as np
import pytest

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe.testing import DotTask


class Ensemble:
    """Its 19 members surround the truth, but all lie to one side in a share of the contexts."""

    capabilities = ModelCapabilities("ensemble", states=True, members=19, max_batch=4096)

    def __init__(self, outside):
        self.outside = outside

    def predict(self, batch):
        numbers = np.array([int(context[-2:]) for context in batch.context_ids])
        misses = np.linspace(-1, 1, 19) + 0.05 + 2 * (numbers < round(100 * self.outside))[:, None]
        path = batch.state[:, None] + batch.actions.cumsum(axis=1)
        return Prediction(states=path[:, None] + 0.01 * misses[..., None, None])


@pytest.mark.parametrize(
    ("outside", "contexts", "expected"),
    [
        (0.16, 1000, ["overconfident"]),
        (0.14, 1000, []),
        (0.06, 1000, []),
        (0.04, 1000, ["underconfident"]),
        (0, 10, []),
    ],
)
def test_a_finding_needs_a_rate_that_is_far_off_and_surely_so(outside, contexts, expected):
    model = Ensemble(outside)
    record = wamprobe.evaluate(model, DotTask(), contexts, metrics="coverage,relative_error")
    assert record.metric("coverage").value == pytest.approx(1 - outside)
    assert [finding["id"] for finding in record.findings()] == expected
    assert record.verdict()["accurate"].answer == "yes"
