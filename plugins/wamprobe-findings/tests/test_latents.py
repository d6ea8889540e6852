import numpy as np
import pytest

from wamprobe.testing import evaluate_arrays

rng = np.random.default_rng(0)
START = rng.normal(0, 1, (20, 1, 1, 4, 6))
CHANGE = rng.normal(0, 0.2, (20, 4, 1, 4, 6)) * np.arange(1, 6)[:, None, None]
TRUE, NOISE = START + CHANGE, rng.normal(0, 1, CHANGE.shape)


def said(predicted):
    record = evaluate_arrays({"latents": TRUE}, {"latents": predicted}, metrics="latent")
    return {finding["id"]: finding["text"] for finding in record.findings()}


@pytest.mark.parametrize(
    ("factor", "offset", "words"),
    [(0.18215, 0, ": 0.18"), (5.49, 0, ": 5.5"), (0.5, 2, "plus 2"), (1, -3, "plus -3")],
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
