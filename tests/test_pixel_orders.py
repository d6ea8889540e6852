"""The pixel pack beside the causal pack, on the analytic tasks and the reference models."""

import attrs
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from wamprobe import DirectModel, Prediction, evaluate
from wamprobe.plugin import load_model
from wamprobe.testing import broken_orders

TASKS = ["pointmass", "blockpush", "gripper-catch", "occluded-object"]
LAYOUT = {"channels-swapped", "frames-flipped"}


class Altered(DirectModel):
    """A video model: the frames of a reference model, altered."""

    stored = True

    def __init__(self, name, alter, source="oracle"):
        self.name, self.alter = name, alter
        self.source = load_model(source).model

    def declare(self, task, wanted):
        capabilities = self.source.declare(task, wanted)
        return attrs.evolve(capabilities, model_id=self.name, states=False, stochastic=False)

    def answer(self, query, setup):
        clips = self.source.answer(query, setup).frames
        return Prediction(frames={camera: self.alter(clip) for camera, clip in clips.items()})


def grainy(clips):
    grain = np.random.default_rng(0).integers(-12, 13, clips.shape, dtype=np.int16)
    return (clips + grain).clip(0, 255).astype(np.uint8)


def blurry(clips):
    return gaussian_filter(clips, 1.5, axes=(3, 4))


def ids(record, model):
    return {finding["id"] for finding in record.findings(model)}


@pytest.fixture(scope="module", params=TASKS)
def references(request):
    models = ["oracle", "appearance-corrupted", "copy-last", "action-agnostic", "wrong-direction"]
    return evaluate([*models, "noisy,std=0.05"], request.param, contexts=16)


def test_the_cards_orders_hold(references):
    pixel = ("psnr:", "global_ssim:", "ssim:")
    assert [claim for claim in broken_orders(references) if claim.startswith(pixel)] == []


def test_inverted_colours_keep_the_states_scores_and_lose_the_pixels(references):
    def value(name, model="appearance-corrupted"):
        return references.metric(name, model).value

    for name in ("state_fde", "crc_spearman", "crc_kendall_tau_b", "crc_ndcg", "top1_regret"):
        assert value(name) == value(name, "oracle") is not None
    assert value("psnr") < 10 < value("psnr", "copy-last")
    assert value("global_ssim") < 0.3 < value("global_ssim", "copy-last")


def test_copy_lasts_scores_stand_beside_a_models(references):
    marks = references.summary["models"]["noisy"]["marks"]["copy-last"]
    for name in ("psnr", "global_ssim", "ssim"):
        assert marks[name]["value"] == references.metric(name, "copy-last").value


def test_no_reference_model_is_accused_of_a_layout(references):
    for model in references.summary["models"]:
        assert not ids(references, model) & LAYOUT, model


def test_an_action_blind_model_may_look_right(references):
    verdict = references.verdict("action-agnostic")
    assert (verdict["follows_action"].answer, verdict["looks_right"].answer) == ("no", "yes")


@pytest.mark.parametrize("task", TASKS)
def test_planted_layouts_are_named_without_their_symptoms(task):
    noisy = "noisy,std=0.05"
    planted = [
        (Altered("bgr", lambda clips: clips[..., ::-1], noisy), {"channels-swapped"}),
        (Altered("upside-down", lambda clips: grainy(clips[:, :, :, ::-1])), {"frames-flipped"}),
        (Altered("mirrored", lambda clips: clips[..., ::-1, :], noisy), {"frames-flipped"}),
        (Altered("both", lambda clips: clips[:, :, :, ::-1, :, ::-1]), LAYOUT),
        (Altered("healthy", lambda clips: grainy(blurry(clips)), noisy), set()),
    ]
    models = [model for model, _ in planted]
    record = evaluate(models, task, contexts=12, metrics=["psnr", "pixel-causal"])
    assert {model.name: ids(record, model.name) for model in models} == {
        model.name: expected for model, expected in planted
    }
