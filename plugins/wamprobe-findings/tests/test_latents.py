import attrs
import numpy as np
import pytest

from wamprobe import evaluate
from wamprobe.testing import DotModel, DotTask, evaluate_arrays

rng = np.random.default_rng(0)
START = rng.normal(0, 1, (20, 1, 1, 4, 6))
CHANGE = rng.normal(0, 0.2, (20, 4, 1, 4, 6)) * np.arange(1, 6)[:, None, None]
TRUE, NOISE = START + CHANGE, rng.normal(0, 1, CHANGE.shape)


def said(predicted):
    record = evaluate_arrays({"latents": TRUE}, {"latents": predicted}, metrics="latent")
    return {finding["id"]: finding["text"] for finding in record.findings()}


@pytest.mark.parametrize(
    ("factor", "offset", "words"),
    [(0.18215, 0, ": 0.18"), (5.49, 0, ": 5.5"), (0.5, 2, "plus 2"), (1, -3, "minus 3")],
)
def test_one_factor_and_offset_are_named(factor, offset, words):
    found = said(factor * (TRUE + 0.1 * NOISE) + offset)
    assert list(found) == ["latent-scale"]
    assert words in found["latent-scale"]


@pytest.mark.parametrize(
    "predicted",
    [
        TRUE,
        TRUE + 2 * NOISE,
        START + 0.3 * CHANGE,
        START + 4 * CHANGE,
        0.1 * NOISE,
        0 * TRUE,
        TRUE * 0.7 ** np.arange(1, 6)[:, None, None],
    ],
    ids=["exact", "noisy", "weak", "strong", "untrained", "zeros", "fading"],
)
def test_a_poor_model_is_not_called_scaled(predicted):
    assert "latent-scale" not in said(predicted)


def test_collapse_is_the_encoders_fault_only_if_the_frames_differ():
    class Collapsed(DotModel):
        def encode(self, frames):
            return 1 + 1e-9 * super().encode(frames)

    class Still(DotTask):
        def propose(self, contexts, seeds, count):
            proposed = super().propose(contexts, seeds, count)
            return attrs.evolve(proposed, actions=0 * proposed.actions)

    for task, wanted in (DotTask(), ["collapsed-latents"]), (Still(), []):
        record = evaluate(Collapsed(states=False, latents=True), task, 20, metrics="causal")
        assert [finding["id"] for finding in record.findings()] == wanted
        assert record.verdict()["follows_action"].answer == "untested"


@pytest.mark.parametrize(("collapsed", "named"), [(14, True), (9, False)])
def test_half_of_the_pairs_must_collapse(collapsed, named):
    latents = np.where(np.arange(20)[:, None, None, None, None] < collapsed, 1, TRUE)
    record = evaluate_arrays({"states": TRUE[..., 0], "latents": latents}, {"latents": latents})
    assert ("collapsed-latents" in [finding["id"] for finding in record.findings()]) == named
