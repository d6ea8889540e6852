"""Slips that only asking again can name: mixed action columns, and reading the batch position."""

import attrs
import numpy as np
import pytest

from wamprobe import Futures, ModelCapabilities, Prediction, evaluate
from wamprobe.testing import DotTask


def steer(start, actions):
    """Paths [...,T,2] of a dot whose actions are turned by an angle that depends on its start."""
    turn = np.exp(40j * start.sum(axis=-1, keepdims=True))
    moves = (turn * (actions[..., 0] + 1j * actions[..., 1])).cumsum(axis=-1)
    return start[..., None, :] + np.stack([moves.real, moves.imag], axis=-1)


class Turned(DotTask):
    """No one reordering of its states undoes a mix-up of its actions."""

    def rollout(self, contexts, actions, views=()):
        return Futures(states=steer(contexts.state[:, None], actions))


class Wired:
    capabilities = ModelCapabilities("wired", states=True)

    def __init__(self, matrix):
        self.matrix, self.rows = np.array(matrix), 0

    def predict(self, batch):
        self.rows += len(batch)
        return Prediction(states=steer(batch.state, batch.actions @ self.matrix))


def found(model, task, metrics="causal"):
    record = evaluate(model, task, 32, metrics=metrics)
    return {finding["id"]: finding["text"] for finding in record.findings()}


@pytest.mark.parametrize("chunk_size", [5, 32])
@pytest.mark.parametrize(
    ("matrix", "slip"),
    [
        ([[0, 1], [1, 0]], "action columns 0 and 1 are swapped"),
        ([[-1, 0], [0, 1]], "the sign of action column 0 is flipped"),
        ([[0.5, 0], [0, -0.5]], "the sign of action column 1 is flipped"),
    ],
)
def test_mixed_action_columns_are_named(matrix, slip, chunk_size):
    task = Turned()
    task.spec = attrs.evolve(task.spec, chunk_size=chunk_size)
    assert found(Wired(matrix), task) == {"mixed-axes": f"Its axes are mixed up: {slip}."}


def test_a_wrong_direction_that_nothing_explains_is_no_fault_of_wiring():
    assert list(found(Wired([[1, 0], [0, 0]]), Turned())) == ["inaccurate"]


@pytest.mark.parametrize(
    ("matrix", "metrics", "rows"),
    [
        (
            [[1, 0], [0, 1]],
            "causal",
            128 + 3 * 8,
        ),  # The question itself and three probes on two contexts.
        ([[0.5, 0], [0, 0.5]], "causal", 128 + 3 * 8),
        ([[0, 0], [0, 0]], "causal", 128 + 3 * 8),
        # Nine slips on five contexts, and at most two on the other eleven.
        ([[0, 1], [1, 0]], "causal", 128 + 3 * 8 + 9 * 5 + 2 * 11),
    ],
)
def test_only_a_model_that_points_astray_is_asked_again(matrix, metrics, rows):
    model = Wired(matrix)
    found(model, Turned(), metrics=metrics)
    assert model.rows <= rows


@pytest.mark.parametrize("gain", [0, 1])
def test_reading_the_position_is_the_cause_of_drift_and_blindness(altered, gain):
    def by_row(path, batch):
        start = batch.state[:, None]
        return start + gain * (path - start) + 0.1 * (np.arange(len(path)) % 4)[:, None, None]

    assert list(found(altered(by_row), DotTask())) == ["reads-batch-position"]


def test_one_noise_stream_per_batch_hides_no_other_verdict(altered):
    def weak(path, batch):
        noise = np.random.default_rng(batch.seeds[0]).normal(size=path.shape)
        return (path + batch.state[:, None]) / 2 + 0.1 * noise

    findings = found(altered(weak, stochastic=True), DotTask())
    assert list(findings) == ["reads-batch-position", "weak-effect"]


def test_a_constant_answer_ignores_both_the_start_and_the_actions(altered):
    findings = found(altered(lambda path, _: 0 * path), DotTask())
    assert list(findings) == ["ignores-start", "ignores-actions"]
