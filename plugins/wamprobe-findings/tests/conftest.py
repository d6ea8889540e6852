import numpy as np
import pytest

from wamprobe import ModelCapabilities, Prediction


class Altered:
    """The exact model of `DotTask`, with `alter(path, batch)` applied to its answer."""

    def __init__(self, alter=lambda path, batch: path, model_id="altered", **capabilities):
        self.alter = alter
        self.capabilities = ModelCapabilities(model_id, **{"states": True, **capabilities})
        self.calls = 0

    def predict(self, batch):
        self.calls += 1
        path = batch.state[:, None] + batch.actions.cumsum(axis=1)
        stride = self.capabilities.stride
        return Prediction(states=np.asarray(self.alter(path, batch))[:, stride - 1 :: stride])


@pytest.fixture
def altered():
    return Altered


class Said(dict):
    """The findings' sentences by id, with the answers on following the action and on accuracy."""

    def __init__(self, record):
        super().__init__((finding["id"], finding["text"]) for finding in record.findings())
        self.record, verdict = record, record.verdict()
        self.verdict = f"{verdict['follows_action'].answer} {verdict['accurate'].answer}"


@pytest.fixture(scope="session")
def said():
    return Said
