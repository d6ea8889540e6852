"""Frames of three steps, whose shape does not tell the steps from the channels."""

import numpy as np
import pytest

from wamprobe import ModelCapabilities, PredictionError, Registry, evaluate
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


class Tinted(DotTask):
    def history_frames(self, *arguments):
        return super().history_frames(*arguments) // 2 + np.uint8([100, 60, 30])


class Arranging(DotModel):
    def __init__(self, arrange):
        super().__init__()
        self.capabilities = ModelCapabilities("arranging", states=True, frames=True)
        self.arrange = arrange

    def predict(self, batch):
        prediction = super().predict(batch)
        clips = self.arrange(batch.frames["top"].repeat(3, axis=1))
        return type(prediction)(states=prediction.states, frames=clips)


def run(arrange):
    return evaluate(Arranging(arrange), Tinted(3), 4, metrics=[FINAL_ERROR], registry=Registry([]))


def test_channels_before_the_steps_are_refused():
    with pytest.raises(PredictionError, match="channels before their three steps"):
        run(lambda clips: np.moveaxis(clips, -1, 1))


@pytest.mark.parametrize(
    "change",
    [
        lambda clips: clips,
        lambda clips: clips[..., ::-1],
        lambda clips: 0 * clips,
        lambda clips: clips // np.uint8([1, 2, 4])[:, None, None, None],
    ],
    ids=["right", "BGR", "black", "fading"],
)
def test_steps_before_the_channels_are_taken_whatever_the_colours(change):
    record = run(lambda clips: np.moveaxis(change(clips), -1, 2))
    assert record.metric("final_error").value == 0
