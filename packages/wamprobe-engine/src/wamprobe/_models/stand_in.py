"""An adapter that answers in a model's place, so that a dry run can count the questions."""

from typing import Any

import numpy as np

from wamprobe_core import Array, Batch, Prediction, Setup

from .validation import predicted_state_size

_LATENT_SIZE = 4


class StandIn:
    """Predicts that nothing changes, in the shapes that the model declares."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def predict(self, batch: Batch) -> Prediction:
        model, task = self._setup.capabilities, self._setup.task
        rows = (len(batch), model.members) if model.members > 1 else (len(batch),)
        steps = (*rows, batch.horizon // model.stride)
        resting = np.clip(0, task.action_low, task.action_high)
        outputs: dict[str, Any] = {
            "states": np.zeros((*steps, predicted_state_size(self._setup))),
            "frames": {
                view.camera: np.zeros((*steps, *view.size, 3), np.uint8)
                for view in (self._setup.views if model.frames else ())
            },
            "latents": np.zeros((*steps, _LATENT_SIZE)),
            "scores": np.zeros(rows),
            "rewards": np.zeros(steps),
            "terminated": np.zeros(steps),
            "actions": np.broadcast_to(resting, (*rows, batch.horizon, task.action_size)),
        }
        return Prediction(**{name: outputs[name] for name in model.outputs})

    def encode(self, inputs: Array | dict[str, Array]) -> Array:
        """Latents [N,T,4] that vary with the inputs [N,T,...], as a real encoder's do."""
        first = next(iter(inputs.values())) if isinstance(inputs, dict) else inputs
        parts = np.array_split(first.reshape(*first.shape[:2], -1), _LATENT_SIZE, axis=2)
        return np.stack([part.sum(axis=2, dtype=float) for part in parts], axis=2)

    def cost(self, latents: Array, batch: Batch) -> Array:
        return np.zeros(len(batch))
