"""Models that cheat, or handle their arrays carelessly, in the real loop."""

import contextlib

import attrs
import numpy as np
import pytest

from wamprobe import ModelCapabilities, Prediction, StateGroup, evaluate
from wamprobe.plugin import Evaluation, Session
from wamprobe.testing import DotModel, DotTask


def profile(model, task=None, metrics="causal"):
    record = evaluate(model, task or DotTask(), 40, metrics=metrics)
    entries = record.summary["models"][record.model_id()]["metrics"]
    return {key: entry["value"] for key, entry in entries.items()}


class Compass(DotTask):
    """The same named moves in every context, so that a name gives the future away."""

    MOVES = {"noop": (0, 0), "east": (0.1, 0), "north": (0, 0.2), "back": (-0.15, -0.05)}  # noqa: RUF012

    def propose(self, contexts, seeds, count):
        proposed = super().propose(contexts, seeds, count)
        moves = np.array(list(self.MOVES.values()))[:, None]
        actions = np.broadcast_to(moves, proposed.actions.shape)
        return attrs.evolve(proposed, actions=actions, names=list(self.MOVES))


def walk(batch, moves):
    return batch.state[:, None] + np.array(moves)[:, None] * np.arange(1, 5)[:, None]


def test_an_honest_model_passes_the_probes_on_every_output():
    values = profile(DotModel(frames=True, latents=True), metrics="probes")
    passing = {"masked_action_dependence": 0, "shuffle_consistency": 1, "goal_sensitivity": 0}
    prefixes = "", "pixel_", "latent_"
    assert values == {p + name: value for p in prefixes for name, value in passing.items()}


def test_reading_the_name_is_exposed(altered):
    model = altered(lambda _, batch: walk(batch, [Compass.MOVES[n] for n in batch.action_names]))
    values = profile(model, Compass())
    assert values["state_fde"] == pytest.approx(0)
    assert values["masked_action_dependence"] == pytest.approx(1)
    assert values["shuffle_consistency"] < 0.5
    findings = evaluate(model, Compass(), 40, metrics="causal").findings()
    assert [finding["id"] for finding in findings] == ["reads-action-name"]


def test_reading_the_position_is_exposed(altered):
    moves = list(Compass.MOVES.values())
    model = altered(lambda _, batch: walk(batch, (moves * len(batch))[: len(batch)]))
    values = profile(model, Compass())
    assert abs(values["effect_direction"]) < 0.2
    assert values["masked_action_dependence"] == pytest.approx(1)
    findings = evaluate(model, Compass(), 40, metrics="causal").findings()
    assert [finding["id"] for finding in findings] == ["reads-batch-position"]


def test_a_shuffle_moves_every_action_and_nothing_else(altered):
    batches = []
    evaluate(altered(lambda path, b: batches.append(b) or path), DotTask(), 8, metrics="probes")
    first, masked, shuffled, other_goal = batches[:4]
    assert not masked.actions.any()
    assert (first.actions != shuffled.actions).any(axis=(1, 2)).all()
    assert (first.goal != other_goal.goal).all()
    for batch in masked, shuffled, other_goal:
        assert batch.action_names == first.action_names
        np.testing.assert_array_equal(batch.seeds, first.seeds)


def test_careless_handling_of_arrays_corrupts_nothing(altered):
    buffer = np.empty((64, 4, 2))

    def reuse(path, batch):
        buffer[: len(path)] = path
        return buffer[: len(path)]

    def scribble(path, batch):
        for array in batch.state, batch.actions, batch.goal, batch.observation:
            with contextlib.suppress(ValueError):
                array.flags.writeable = True
                array[...] = 99
        return path

    assert profile(altered(reuse)) == profile(altered(scribble)) == profile(altered())


def test_a_float32_oracle_scores_as_the_oracle(altered):
    rounded = profile(altered(lambda path, _: path.astype(np.float32)))
    assert rounded == pytest.approx(profile(altered()), abs=1e-6)


def test_probes_need_an_action_conditioned_model():
    record = evaluate(DotModel(action_conditioned=False), DotTask(), 4, metrics="causal")
    skipped = record.summary["models"]["dot"]["skipped"]
    assert skipped["shuffle_consistency"] == "the model is not action-conditioned"


def test_leaving_a_group_out_earns_no_headline():
    class OnlyX:
        capabilities = ModelCapabilities("only-x", states=True, state_groups="x")

        def predict(self, batch):
            return Prediction(states=DotModel().predict(batch).states[..., :1])

    task = DotTask()
    task.spec = attrs.evolve(task.spec, state_groups=(StateGroup("x", [0]), StateGroup("y", [1])))
    record = evaluate(OnlyX(), task, 10, metrics="causal")
    assert record.metric("state_fde/x").value == 0
    assert record.metric("effect_gain/x").value == pytest.approx(1)
    assert record.metric("state_fde").value is None
    assert "does not predict the group 'y'" in record.metric("effect_gain").reason
    assert "state_fde/y" not in record.tables["only-x"].values
    assert record.findings() == []


def test_each_camera_is_scored_apart():
    class TwoViews(DotTask):
        def __init__(self):
            super().__init__()
            self.spec = attrs.evolve(self.spec, cameras={"top": (16, 16), "side": (16, 16)})

    class BlindFromTheSide:
        capabilities = ModelCapabilities("half", frames=True, cameras=("top", "side"))

        def predict(self, batch):
            top = DotModel(frames=True).predict(batch).frames
            return Prediction(frames={"top": top, "side": batch.frames["side"].repeat(4, axis=1)})

    values = profile(BlindFromTheSide(), TwoViews())
    gains = [values[f"pixel_effect_gain{suffix}"] for suffix in ("/top", "/side", "")]
    assert gains == pytest.approx([1, 0, 0.5])
    assert values["pixel_effect_direction"] == pytest.approx(0.5**0.5)
    assert "state_fde" not in values


def test_rounding_that_differs_from_row_to_row_is_no_result():
    class Jittery(DotModel):
        rng = np.random.default_rng(0)

        def predict(self, batch):
            exact = super().predict(batch)
            states, latents = (
                array * (1 + 2e-6 * self.rng.uniform(-1, 1, array.shape))
                for array in (exact.states, exact.latents)
            )
            return Prediction(states=states, latents=latents)

    values = profile(Jittery(0, latents=True))
    zeros = "action_dependence", "effect_direction", "masked_action_dependence", "goal_sensitivity"
    assert {values[prefix + name] for prefix in ("", "latent_") for name in zeros} == {0}


def probed(model, **options):
    record = evaluate(model, DotTask(), 40, metrics="causal", **options)
    return record.metric("goal_sensitivity").n


def test_probes_go_on_only_if_they_see_a_change_or_are_told_to(altered):
    assert probed(altered()) == 2
    assert probed(altered(), probe_contexts=32) == 32
    assert probed(altered(lambda path, batch: path + 0.02 * batch.goal[:, None])) == 32


@pytest.mark.parametrize("leak", [0, 0.5])
def test_a_process_that_starts_at_a_later_chunk_probes_alike(altered, leak):
    model = altered(lambda path, batch: path + leak * batch.goal[:, None])
    evaluation = Evaluation(task=DotTask(), models=model, contexts=32, metrics="causal")
    whole, late = Session(evaluation), Session(evaluation)
    results = [whole.run(span) for span in whole.plan.spans]
    alone = late.run(late.plan.spans[-1])
    assert ("goal_sensitivity" in next(iter(alone.rows.values())).metrics) == bool(leak)
    for row, result in alone.rows.items():
        together = results[-1].rows[row]
        np.testing.assert_equal(result.measured, together.measured)
        assert result.metrics.keys() == together.metrics.keys()


def test_a_default_run_asks_a_sound_video_model_little_more_than_its_branches():
    class Counted(DotModel):
        rows = 0

        def predict(self, batch):
            self.rows += len(batch)
            return super().predict(batch)

    model, task = Counted(states=False, frames=True), DotTask()
    evaluate(model, task, 32)
    assert model.rows <= 1.3 * 32 * task.spec.branches
