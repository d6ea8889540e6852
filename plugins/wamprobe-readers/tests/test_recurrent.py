"""`latent_error` for encoders that need the actions, and for latents that have no true value."""

import numpy as np
import pytest

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe.testing import DotTask


class Filter:
    """Its latent is the dot's place and the last action, which no observation shows."""

    def __init__(self, gain=1, **capabilities):
        self.gain = gain
        self.capabilities = ModelCapabilities(
            "filter", latents=True, encoder_input="observations", **capabilities
        )

    def encode(self, observations, batch):
        return np.concatenate([observations, batch.actions], axis=-1)

    def predict(self, batch):
        actions = self.gain * batch.actions
        places = batch.observation[:, None] + actions.cumsum(axis=1)
        return Prediction(latents=np.concatenate([places, actions], axis=-1))


@pytest.mark.parametrize("gain", [1, 0.5, 0])
def test_a_filter_that_is_given_the_actions_has_the_error_of_its_gain(gain):
    record = wamprobe.evaluate(Filter(gain), DotTask(), 8, metrics="latent_error")
    assert record.metric("latent_error").value == pytest.approx(1 - gain, abs=1e-6)


def test_latents_that_need_not_match_the_encoder_are_not_called_wrong():
    model = Filter(-3, matches_encoder=False)
    record = wamprobe.evaluate(model, DotTask(), 12, metrics="latent_error,latent")
    for question in ("accurate", "follows_action"):
        answer = record.verdict()[question]
        assert (answer.answer, "need not match" in answer.text) == ("untested", True)
    assert record.findings() == []
