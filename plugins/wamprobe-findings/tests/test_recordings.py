"""Corrections of the actions where each context has one recorded future, as on a log."""

import attrs
import numpy as np
import pytest

from wamprobe import (
    Candidates,
    Futures,
    ModelCapabilities,
    Prediction,
    RecordedTask,
    StateGroup,
    TaskSpec,
    evaluate,
)
from wamprobe_findings._proposals import _reordering

RNG = np.random.default_rng(0)
MEAN, SPREAD = np.array([40, -30, 10, 60]), np.array([5, 9, 7, 6])
STARTS = MEAN + SPREAD * RNG.normal(size=(40, 4))
TARGETS = STARTS[:, None] + SPREAD * RNG.normal(size=(40, 6, 4))


def follow(start, targets, share=0.5):
    """[N,T,4]: joints that go a share of the way to their targets in each step."""
    states = [start]
    for target in targets.swapaxes(0, 1):
        states.append(states[-1] + share * (target - states[-1]))
    return np.stack(states[1:], axis=1)


class Joints(RecordedTask):
    def __init__(self):
        low, high = TARGETS.min(axis=(0, 1)), TARGETS.max(axis=(0, 1))
        statistics = {"mean": MEAN, "std": SPREAD, "min": low, "max": high, "q01": low, "q99": high}
        spec = TaskSpec(
            name="joints",
            horizon=6,
            branches=1,
            action_low=low,
            action_high=high,
            state_groups=(StateGroup("arm", range(4), "deg"),),
            provides={"initial_state"},
        )
        spec = attrs.evolve(spec, action_statistics={k: v.tolist() for k, v in statistics.items()})
        episodes = [f"episode {index // 4}" for index in range(40)]
        super().__init__(spec, spec.context_ids(0, range(40)), spec.fingerprint(0), episodes)

    def read_starts(self, rows):
        return {"state": STARTS[rows]}

    def read_candidates(self, rows):
        return Candidates(TARGETS[rows, None], np.array(["logged"]))

    def read_futures(self, rows, views):
        return Futures(states=follow(STARTS, TARGETS)[rows, None])


@attrs.frozen
class Model:
    given: object
    share: float = 0.5
    capabilities = ModelCapabilities("model", states=True)

    def predict(self, batch):
        return Prediction(states=follow(batch.state, self.given(batch.actions), self.share))


@pytest.mark.parametrize(
    ("model", "name", "remedy", "accurate"),
    [
        (Model(lambda a: a[..., [1, 2, 3, 0]]), "mixed-axes", "in the order 3, 0, 1, 2", "no"),
        (Model(lambda a: a + np.array([0, 0, 17, 0])), "action-scale", "-17 to action 2", "no"),
        (Model(lambda a: a * SPREAD + MEAN), "action-scale", "mean and deviation", "no"),
        (Model(lambda a: a, 1 - 0.5 ** (1 / 3)), "weak-effect", "for 3 of its steps", "partly"),
    ],
    ids=["order", "offset", "normalisation", "rate"],
)
def test_the_correction_is_found_from_one_future(model, name, remedy, accurate, said):
    found = said(evaluate(model, Joints(), metrics="state"))
    assert (list(found), found.verdict) == ([name], f"untested {accurate}")
    assert remedy in found[name]


def test_steps_that_are_too_long_show_as_a_strong_effect(said):
    found = said(evaluate(Model(lambda a: a, 1 - 0.5**3), Joints(), metrics="state"))
    assert (list(found), found.verdict) == (["strong-effect"], "untested partly")


def test_a_model_that_is_run_on_every_third_row_is_not_called_late(said):
    class Thinned(Joints):
        """The targets moved on in the two rows between those that are kept."""

        def read_futures(self, rows, views):
            following = TARGETS[:, [1, 2, 3, 4, 5, 5]]
            between = np.linspace(TARGETS, following, 3, endpoint=False, axis=2)
            return Futures(states=follow(STARTS, between.reshape(40, 18, 4))[rows, None, 2::3])

    found = said(evaluate(Model(lambda a: a), Thinned(), metrics="state"))
    assert list(found) == ["weak-effect"]
    assert "Interpolating the actions at 3 times the rate" in found["weak-effect"]


@pytest.mark.parametrize(
    ("size", "cosine", "swapped"), [(0.12, 0.88, True), (0.08, 0.88, False), (1, 0.92, False)]
)
def test_columns_that_hardly_act_or_act_alike_stay_in_place(size, cosine, swapped):
    true = np.array([[1, 0], [cosine, np.sqrt(1 - cosine**2)]])
    assert (
        bool(_reordering(Joints().spec, [0, 1], np.array([1, size]), true[::-1], true)) == swapped
    )
