"""Another plugin's reader gets this pack's metrics, under its own prefix and pack."""

import numpy as np
import pytest

import wamprobe
import wamprobe_metrics_causal
from wamprobe import Factory, Registry, StateGroup
from wamprobe.testing import evaluate_arrays


class Spot(wamprobe.Reader):
    """The place of the one bright pixel."""

    name = "spot"
    unit = "px"

    def groups(self, setup):
        return (StateGroup("spot", (0, 1), "px", 0.5, axes=("x", "y")),)

    def read(self, trial, outputs):
        light = outputs.frames["main"].sum(axis=-1)
        return np.stack([light.sum(axis=3).argmax(-1), light.sum(axis=4).argmax(-1)], axis=-1)

    def doubts(self, trial):
        dark = ~trial.predicted.frames["main"].any(axis=(1, 2, 3, 4, 5))
        return {"spot": np.where(dark, "the frames are dark", "")}


def registry(*builds):
    class Plugin:
        @wamprobe.hookimpl
        def wamprobe_readers(self):
            return [Factory("spot", build) for build in builds]

    return Registry([wamprobe_metrics_causal, Plugin()])


def drawn(places):
    y, x = np.mgrid[:40, :40]
    lit = (x == places[..., :1, None]) & (y == places[..., 1:, None])
    return (255 * lit[..., None]).repeat(3, axis=-1).astype(np.uint8)


MOVES = np.random.default_rng(0).integers(-2, 3, (12, 4, 1, 2)) * np.arange(1, 4)[:, None]
TRUTH = {"frames": drawn(20 + MOVES), "initial_frame": drawn(np.full((12, 2), 20))}


def test_it_gets_the_metrics_and_the_verdict_with_nulls_where_it_doubts():
    frames = drawn(20 + 2 * MOVES)
    frames[:2] = 0
    record = evaluate_arrays(TRUTH, {"frames": frames}, metrics="spot", registry=registry(Spot))
    gain, error = record.metric("spot_effect_gain"), record.metric("spot_state_fde")
    assert (gain.value, gain.n, gain.reason) == (pytest.approx(2), 10, "the frames are dark")
    assert error.value == pytest.approx(np.linalg.norm(MOVES[2:, :, -1], axis=-1).mean())
    assert record.card("spot_state_fde").unit == "px"
    assert record.verdict()["follows_action"].metric == "spot_effect_gain"
    assert "spot_top1_regret" not in record.summary["cards"]  # Pixels cannot be scored.


def test_a_broken_reader_breaks_its_own_plugin_only():
    causal, other = registry(lambda: 1 / 0).plugins[1:]
    assert causal.error is None
    assert other.error.startswith("ZeroDivisionError")


def test_a_name_that_is_claimed_twice_stops_the_run():
    with pytest.raises(wamprobe.UsageError, match="reader 'spot' is claimed"):
        evaluate_arrays(TRUTH, TRUTH, registry=registry(Spot, Spot))


def test_positions_that_are_not_finite_are_the_readers_fault():
    class Lost(Spot):
        def read(self, trial, outputs):
            return np.nan * super().read(trial, outputs)

    with pytest.raises(wamprobe.ModelError, match=r"reader 'spot'.*not finite"):
        evaluate_arrays(TRUTH, TRUTH, metrics="spot", registry=registry(Lost))


def test_read_samples_are_scored_together():
    class Sides(wamprobe.DirectModel):
        """Its samples lie 3 pixels to one side of the truth, and 1 to the other."""

        def declare(self, task, wanted):
            return wamprobe.ModelCapabilities("sides", frames=True, stochastic=True)

        def answer(self, query, setup):
            places = 20 + MOVES[query.chunk.indices] + ((3, -1)[query.sample], 0)
            return wamprobe.Prediction(frames=drawn(places))

    record = wamprobe.evaluate(Sides(), Clips(), samples=2, metrics="spot", registry=registry(Spot))
    assert record.metric("spot_state_fde").value == pytest.approx(2)
    assert record.metric("spot_energy_score").value == pytest.approx(2 - 4 / 2)


def test_what_is_read_after_the_end_is_not_scored():
    ended = np.zeros((12, 4, 3), bool)
    ended[:, 0], ended[:, 1, 1:] = True, True
    frames = drawn(20 + MOVES)
    frames[ended.cumsum(axis=2) > 1] = drawn(np.array([1, 1]))

    class Stored(wamprobe.DirectModel):
        def declare(self, task, wanted):
            return wamprobe.ModelCapabilities("stored", frames=True)

        def answer(self, query, setup):
            return wamprobe.Prediction(frames=frames[query.chunk.indices])

    record = wamprobe.evaluate(Stored(), Clips(ended), metrics="spot", registry=registry(Spot))
    assert record.metric("spot_state_ade").value == 0
    assert record.metric("spot_effect_gain").value == 1


class Clips(wamprobe.RecordedTask):
    def __init__(self, ended=None):
        self.ended = ended
        spec = wamprobe.TaskSpec(
            name="clips",
            horizon=3,
            branches=4,
            action_low=(),
            action_high=(),
            cameras={"main": (40, 40)},
            provides=() if ended is None else ("terminated",),
        )
        super().__init__(spec, [f"clip-{row}" for row in range(12)], "clips")

    def read_futures(self, rows, views):
        return wamprobe.Futures(
            states=np.zeros((len(rows), 4, 3, 0)),
            frames=dict.fromkeys(views, TRUTH["frames"][rows]),
            terminated=None if self.ended is None else self.ended[rows],
        )
