"""Answers that depend on what should not matter."""

import numpy as np
import pytest

from wamprobe import evaluate
from wamprobe.testing import DotTask


@pytest.fixture
def live(altered, said):
    def run(alter, metrics="causal", **capabilities):
        return said(evaluate(altered(alter, **capabilities), DotTask(), 32, metrics=metrics))

    return run


@pytest.mark.parametrize(
    ("size", "wanted", "follows"), [(0.1, ["reads-action-name"], "no"), (0.07, [], "yes")]
)
def test_a_model_that_reads_names_does_not_follow_the_action(size, wanted, follows, live):
    def by_name(path, batch):
        numbers = np.array([int(name[-1]) if name != "noop" else 0 for name in batch.action_names])
        return path + size * (numbers - 1.5)[:, None, None] * [1, 0]

    found = live(by_name)
    assert (list(found), found.verdict.split()[0]) == (wanted, follows)


def test_heading_for_the_goal_is_the_cause_of_ignoring_the_action(live):
    found = live(lambda path, batch: batch.goal[:, None] + 0 * path)
    assert (list(found), found.verdict) == (["reads-goal"], "no no")
    assert list(live(lambda path, b: b.goal[:, None] + 0 * path, "state_fde")) == ["reads-goal"]


@pytest.mark.parametrize(
    ("noise", "seeded", "wanted"),
    [(0.025, True, ["not-repeatable"]), (0.012, True, []), (0.025, False, [])],
)
def test_noise_is_no_leak(noise, seeded, wanted, live):
    rng = np.random.default_rng(1)
    found = live(lambda p, _: p + noise * rng.normal(size=p.shape), deterministic_seed=seeded)
    assert (list(found), found.verdict) == (wanted, "yes yes")


def test_a_memory_between_calls_is_no_reading_of_the_goal(live):
    memory = [np.zeros(1)]

    def remembering(path, batch):
        memory.append(path - batch.state[:, None])
        return path + 0.5 * np.resize(memory.pop(0), path.shape)

    assert list(live(remembering)) == ["not-repeatable"]


@pytest.mark.parametrize(("gain", "follows"), [(0, "no"), (1, "partly")])
def test_reading_the_position_is_the_cause_of_drift_and_blindness(gain, follows, live):
    def by_row(path, batch):
        start = batch.state[:, None]
        return start + gain * (path - start) + 0.1 * (np.arange(len(path)) % 4)[:, None, None]

    found = live(by_row)
    assert (list(found), found.verdict.split()[0]) == (["reads-batch-position"], follows)


def test_one_noise_stream_per_batch_hides_nothing(live):
    def reversed_(path, batch):
        noise = np.random.default_rng(batch.seeds[0]).normal(size=path.shape)
        return 2 * batch.state[:, None] - path + 0.08 * noise

    assert list(live(reversed_, stochastic=True)) == ["reads-batch-position", "reversed-effect"]


def test_a_steady_model_is_asked_three_probes_and_no_more(altered):
    model = altered()
    evaluate(model, DotTask(), 16, metrics="causal")
    assert model.calls == 2 + 3  # Two chunks, and three probes on the first.
