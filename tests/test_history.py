"""On every task, a model's history is the steps that were really taken, one stride apart."""

import contextlib

import numpy as np
import pytest

from wamprobe import Chunk, ModelCapabilities, Prediction, View, load_task
from wamprobe.plugin import load_model

TASKS = [
    "pointmass",
    "blockpush",
    "gripper-catch",
    "occluded-object",
    "pusht",
    "gym,id=Pendulum-v1",
]


class Listener:
    def __init__(self, camera, **capabilities):
        self.capabilities = ModelCapabilities(
            "listener", scores=True, cameras=camera, frame_size=16, **capabilities
        )

    def predict(self, batch):
        self.batch = batch
        return Prediction(scores=np.zeros(len(batch)))


def batch_at(task, contexts, **capabilities):
    listener = Listener(next(iter(task.spec.cameras)), **capabilities)
    chunk = Chunk.make(task, 0, range(1)).at(contexts, task.candidates(contexts))
    load_model(listener).predictor(task.spec).ask(chunk.query())
    return listener.batch.select([0])


@pytest.fixture(params=TASKS)
def task(request):
    with contextlib.closing(load_task(f"{request.param},horizon=4")) as loaded:
        yield loaded


@pytest.mark.parametrize(
    ("declared", "apart"), [({}, 1), ({"stride": 4}, 4), ({"stride": 4, "history_stride": 2}, 2)]
)
def test_history_follows_the_stride(task, declared, apart):
    chunk = Chunk.make(task, 0, range(1))
    actions = chunk.candidates.actions.reshape(1, -1, task.spec.action_size)[:, :16]
    view = View(next(iter(task.spec.cameras)), (16, 16))
    truth = task.rollout(chunk.contexts, actions[:, None], [view])
    later = task.advance(task.advance(chunk.contexts, actions[:, :7]), actions[:, 7:])
    batch = batch_at(task, later, history=4, **declared)
    seen = [15 - 3 * apart, 15 - 2 * apart, 15 - apart, 15]
    np.testing.assert_array_equal(batch.frames[view.camera], truth.frames[view][:, 0, seen])
    np.testing.assert_array_equal(batch.past_observations, truth.observations[:, 0, seen[:-1]])
    np.testing.assert_array_equal(batch.past_actions, actions[:, seen[0] + 1 :])


def test_the_longest_history_ends_with_a_short_one(task):
    contexts = Chunk.make(task, 0, range(1)).contexts
    short, long = (
        batch_at(task, contexts, history=5),
        batch_at(task, contexts, history=64, stride=2),
    )
    ((camera, frames),) = long.frames.items()
    assert (frames.shape[1], long.past_actions.shape[1]) == (64, 126)
    np.testing.assert_array_equal(frames[:, -3:], short.frames[camera][:, ::2])
    np.testing.assert_array_equal(long.past_observations[:, -2:], short.past_observations[:, ::2])
    np.testing.assert_array_equal(long.past_actions[:, -4:], short.past_actions)
    if task.spec.name == "pusht":  # Zeros would send its agent to the corner.
        np.testing.assert_array_equal(long.past_actions[0, 0], long.past_observations[0, 0, :2])
