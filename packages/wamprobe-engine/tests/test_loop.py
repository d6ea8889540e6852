import json

import attrs
import numpy as np
import pytest

from wamprobe import (
    Diagnosis,
    Factory,
    Finding,
    FindingCard,
    ModelCapabilities,
    ModelError,
    Prediction,
    PredictionError,
    Registry,
    RunRecord,
    Trial,
    UsageError,
    Values,
    evaluate,
    hookimpl,
)
from wamprobe.plugin import Need
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


def run(model, contexts=6, task=None, metrics=FINAL_ERROR, **options):
    options.setdefault("registry", Registry([]))
    return evaluate(model, task or DotTask(), contexts, metrics=metrics, **options)


def metric(compute, name="custom", requires=(), **options):
    card = attrs.evolve(FINAL_ERROR.card, name=name, requires=requires)
    return attrs.evolve(FINAL_ERROR, card=card, compute=compute, **options)


class Spy(DotModel):
    def __init__(self, change=lambda prediction: prediction, **capabilities):
        super().__init__(**capabilities)
        self.change, self.batches, self.closed = change, [], False

    def predict(self, batch):
        self.batches.append(batch)
        return self.change(super().predict(batch))

    def close(self):
        self.closed = True


def test_the_error_is_the_one_worked_out_from_the_batch():
    spy = Spy(gain=0.25)
    record = run(spy)
    (batch,) = spy.batches
    expected = 0.75 * np.linalg.norm(batch.actions.sum(axis=1), axis=-1).reshape(6, 4).mean(axis=1)
    assert [line["metrics"]["final_error"] for line in record.results] == pytest.approx(expected)
    assert record.metric("final_error").value == pytest.approx(expected.mean())
    assert spy.closed


def test_a_short_run_is_the_start_of_a_long_one():
    assert run(DotModel(0.5), 12).results == run(DotModel(0.5), 100).results[:12]
    assert run(DotModel(0.5), 12, seed=1).results != run(DotModel(0.5), 12).results


def test_branches_share_a_seed_and_come_in_random_order():
    spy = Spy(max_batch=10_000)
    run(spy, 200)
    seeds = np.concatenate([batch.seeds for batch in spy.batches]).reshape(200, 4)
    names = np.concatenate([batch.action_names for batch in spy.batches]).reshape(200, 4)
    assert (seeds == seeds[:, :1]).all()
    assert len(set(seeds[:, 0])) == 200
    assert (names == "noop").sum(axis=0).min() > 30


def test_inputs_follow_the_capabilities():
    spy = Spy(frames=True, history=3, frame_size=(8, 12), wants_goal_frames=True, max_batch=3)
    run(spy)
    batch = spy.batches[0]
    assert batch.frames["top"].shape == (3, 3, 8, 12, 3)
    assert batch.goal_frames["top"].shape == (3, 8, 12, 3)
    assert batch.past_actions.shape == batch.past_observations.shape == (3, 2, 2)


def test_nothing_is_rendered_for_a_state_model():
    class Dark(DotTask):
        def rollout(self, contexts, actions, views=()):
            assert not views
            return super().rollout(contexts, actions)

        history_frames = None

    assert run(DotModel(), task=Dark()).metric("final_error").value == 0


def test_a_stride_subsamples_the_truth():
    assert run(DotModel(stride=2)).metric("final_error").value == 0
    with pytest.raises(UsageError, match="stride 3"):
        run(DotModel(stride=3))


def test_a_reused_buffer_or_a_write_to_the_inputs_corrupts_nothing():
    class Vandal(DotModel):
        buffer = np.zeros((4, 4, 2))

        def predict(self, batch):
            self.buffer[:] = super().predict(batch).states
            for array in (batch.actions, batch.state, batch.goal, batch.observation):
                assert not array.flags.writeable
                array.base.fill(9)
            return Prediction(states=self.buffer)

    record = run([Vandal(max_batch=4, model_id="vandal"), DotModel()])
    assert [record.metric("final_error", id_).value for id_ in ("vandal", "dot")] == [0, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s[:, 1:], r"shape \[24, 3, 2\]; expected \[rows: 24, steps: 4, state size: 2\]"),
        (lambda s: np.hstack([s[:, :1], s]), "leave the present out"),
        (lambda s: s[1:], "rows: 24"),
        (lambda s: [[1, 2], [3]], "do not form an array"),
        (lambda s: s.astype(str), "expected real numbers"),
        (lambda s: s.astype(complex), "expected real numbers"),
        (lambda s: None, "declares states but returned none"),
    ],
)
def test_malformed_states_are_named(change, message):
    spy = Spy(lambda prediction: Prediction(states=change(prediction.states)))
    with pytest.raises(PredictionError, match=message):
        run(spy)
    assert spy.closed


FRAME_ERROR = metric(
    lambda t: Values(
        np.abs(t.predicted.frames["top"] - 1.0 * t.true_frames["top"]).max((1, 2, 3, 4, 5))
    ),
    requires=("frames",),
)


@pytest.mark.parametrize(
    ("change", "pixel_range"),
    [
        (lambda f: f / 255, (0, 1)),
        (lambda f: (f / 127.5 - 1).astype(np.float16), (-1, 1)),
        (lambda f: f.astype(np.float32), (0, 255)),
        (lambda f: f.astype(int), None),
        (lambda f: np.moveaxis(f, -1, 2), None),
        (lambda f: {"top": f}, None),
    ],
)
def test_frames_in_any_usual_form_are_the_same_frames(change, pixel_range):
    spy = Spy(
        lambda p: Prediction(frames=change(p.frames)),
        states=False,
        frames=True,
        pixel_range=pixel_range,
    )
    assert run(spy, metrics=FRAME_ERROR).metric("custom").value == 0


@pytest.mark.parametrize(
    ("pixel_range", "message"), [(None, "declare their range"), ((0, 1), "to 250")]
)
def test_float_frames_need_their_true_range(pixel_range, message):
    spy = Spy(
        lambda p: Prediction(frames=1.0 * p.frames),
        states=False,
        frames=True,
        pixel_range=pixel_range,
    )
    with pytest.raises(PredictionError, match=message):
        run(spy, metrics=FRAME_ERROR)


def test_a_missing_input_is_a_skip_and_an_undefined_value_is_a_null(tmp_path):
    half = metric(lambda t: Values(np.where(t.chunk.indices % 2, np.nan, 3.0), "it is odd"), "half")
    never = metric(lambda t: Values(np.full(len(t.chunk), np.nan), "it never is"), "never")
    run(DotModel(), metrics=[FRAME_ERROR, half, never], output=tmp_path)
    model = json.loads((tmp_path / "summary.json").read_text())["models"]["dot"]
    assert model["skipped"] == {"custom": "the model declares no frames"}
    assert model["metrics"]["never"] == {
        "value": None,
        "ci": None,
        "n": 0,
        "undefined": 6,
        "reason": "it never is",
    }
    assert {"value": 3, "n": 3, "undefined": 3}.items() <= model["metrics"]["half"].items()


def test_samples_are_averaged_within_the_context():
    by_sample = metric(lambda t: Values(np.full(len(t.chunk), t.sample**2)))
    result = run(DotModel(stochastic=True), metrics=by_sample, samples=3).metric("custom")
    assert (result.value, result.n) == (pytest.approx(5 / 3), 6)


def test_probes_use_the_first_contexts_and_the_record_reads_back(tmp_path):
    def weighted(trial):
        indices = trial.chunk.indices
        return {
            "a%s": Values(indices, weights=indices + 1.0, details=[{"i": int(i)} for i in indices])
        }

    metrics = [FINAL_ERROR, metric(weighted, needs=(Need(Trial.ask, probe=True),))]
    model = DotModel(0.5, model_id='a "%d"\n|<b>')
    record = run(model, 50, metrics=metrics, probe_contexts=20, output=tmp_path)
    assert record.metric("custom/a%s").n == 20
    assert record.metric("custom/a%s").value == pytest.approx(38 / 3)
    loaded = RunRecord.load(tmp_path)
    assert (loaded.summary, loaded.results) == (record.summary, record.results)
    assert loaded.results[3]["details"] == {"custom/a%s": {"i": 3}}
    assert list(loaded.results[20]["metrics"]) == ["final_error"]


def test_the_worst_example_is_the_worst_context():
    record = run(DotModel(0.5), 300)
    errors = record.tables["dot"].values["final_error"]
    worst = record.summary["models"]["dot"]["examples"]["worst"]
    assert worst["context_id"] == record.context_ids[errors.argmax()]
    arrays = record.examples[worst["file"]]
    gaps = (arrays["true_states"] - arrays["predicted_states"])[:, -1]
    assert np.linalg.norm(gaps, axis=-1).mean() == pytest.approx(errors.max())
    kept = [entry.context_id for entry in record.typed.models["dot"].examples.values()]
    assert kept[:3] == [record.context_ids[row] for row in np.argsort(-errors)[:3]]


def test_running_out_of_gpu_memory_halves_the_batch():
    class Small(Spy):
        def predict(self, batch):
            if len(batch) > 7:
                raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")
            return super().predict(batch)

    small = Small(gain=0.5)
    assert run(small, 40).results == run(DotModel(0.5), 40).results
    assert max(map(len, small.batches)) == 4


def test_a_models_exception_is_never_swallowed():
    spy = Spy(lambda prediction: 1 / 0)
    with pytest.raises(ModelError, match=r"model 'dot'.*ZeroDivisionError"):
        run(spy)
    assert spy.closed


def test_a_cause_hides_its_symptoms():
    def judge(case):
        evidence = {"error": case.metrics["final_error"]}
        cause = Finding(
            FindingCard("cause", "", "", hides=("symptom",)),
            f"{len(case.measured['x'])} seen",
            evidence,
        )
        return [Finding(FindingCard("symptom", "", ""), ""), cause]

    class Plugin:
        @hookimpl
        def wamprobe_findings(self):
            return [Factory("d", Diagnosis(judge, lambda trial: {"x": trial.true_states[:, 0, 0]}))]

    (finding,) = run(DotModel(0.5), 40, registry=Registry([Plugin()])).findings()
    assert (finding["id"], finding["text"], finding["evidence"][0]["n"]) == ("cause", "40 seen", 40)


def test_a_judge_can_ask_the_model_about_contexts_of_its_choice():
    def judge(case):
        again = case.measure_again(lambda trial: trial.predicted.states, np.array([3, 17]))
        return [
            Finding(FindingCard("same", "", ""), str((again == case.measured["x"][[3, 17]]).all()))
        ]

    class Plugin:
        @hookimpl
        def wamprobe_findings(self):
            return [Factory("d", Diagnosis(judge, lambda trial: {"x": trial.predicted.states}))]

    (finding,) = run(DotModel(0.5), 20, registry=Registry([Plugin()])).findings()
    assert finding["text"] == "True"


def test_a_fault_of_one_output_hides_only_what_is_read_from_that_output():
    found = [
        Finding(FindingCard("flipped", "", "", hides=("late", "collapsed")), "", output="frames"),
        Finding(FindingCard("late", "", ""), "", output="frames"),
        Finding(FindingCard("late", "", ""), "in its states", output="states"),
        Finding(FindingCard("collapsed", "", ""), "", output="latents"),
    ]

    class Plugin:
        @hookimpl
        def wamprobe_findings(self):
            return [Factory("d", Diagnosis(lambda case: found))]

    kept = run(DotModel(), registry=Registry([Plugin()])).findings()
    assert [f["id"] + f["text"] for f in kept] == ["flipped", "latein its states", "collapsed"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: run(DotModel(), 0), "contexts must be between 1"),
        (lambda: run(DotModel(), 10**9), "contexts must be between"),
        (lambda: DotTask(horizon=10**6), "horizon must be"),
        (lambda: DotTask(branches=1), "branches must be"),
        (lambda: ModelCapabilities("m", frame_size=10**5), "frame side"),
        (lambda: run(DotModel(frames=True), task=DotTask(4000, 1000, 4000)), "GiB"),
        (lambda: run([DotModel(), DotModel()]), "two models have the id 'dot'"),
        (lambda: run(DotModel(cameras="side")), "no camera 'side'"),
        (lambda: run(DotModel(state_groups="arm")), "no state group 'arm'"),
        (lambda: run(DotModel(states=False)), "declares no output"),
        (lambda: run(object()), "is no adapter"),
    ],
)
def test_bad_requests_are_refused(make, message):
    with pytest.raises(UsageError, match=message):
        make()
