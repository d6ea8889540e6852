"""Video and wide latents: what is saved of them, and how much of them is held."""

import numpy as np
import pytest

from wamprobe import ModelError, Prediction, Registry, evaluate
from wamprobe._engine import journal
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


@pytest.mark.parametrize(("seconds", "saved"), [(0.001, False), (30, True)])
def test_a_large_answer_is_saved_if_it_was_slow(tmp_path, monkeypatch, seconds, saved):
    clock, clip = [0.0], np.arange(5 * 2**20).astype(np.uint8).reshape(5, -1)
    monkeypatch.setattr(journal.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(journal.CallLog, "_seconds_per_byte", 1e-8)

    def compute():
        clock[0] += seconds
        return {"frames": clip}

    with pytest.raises(ModelError), journal.CallLog(tmp_path, 0) as log:
        log.remember("question", compute)
        raise ModelError
    again = journal.CallLog(tmp_path, 0).remember("question", lambda: {"frames": ~clip})
    assert np.array_equal(again["frames"], clip) == saved
    assert any(tmp_path.iterdir()) == saved


class Wide(DotModel):
    def __init__(self, width):
        super().__init__(latents=True)
        self.width, self.batches = width, []

    def predict(self, batch):
        self.batches.append(len(batch))
        states = batch.state[:, None] + batch.actions.cumsum(1)
        return Prediction(states, latents=np.zeros((len(batch), 4, self.width), np.float32))


@pytest.mark.parametrize(("width", "batches"), [(8, [1, 48]), (256 * 384, [1, 20, 20, 8])])
def test_chunks_shrink_to_fit_wide_latents(width, batches):
    model = Wide(width)
    record = evaluate(model, DotTask(), 12, metrics=FINAL_ERROR, registry=Registry([]))
    assert record.metric("final_error").n == 12
    assert model.batches == batches
