"""Direct models, the reference marks that they make, and curves."""

import attrs
import numpy as np
import pytest

from wamprobe import (
    DirectModel,
    Factory,
    ModelCapabilities,
    Prediction,
    Registry,
    TaskDiagnostic,
    Values,
    evaluate,
    hookimpl,
)
from wamprobe.plugin import Curve
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


class Shifted(DirectModel):
    """The truth, moved by `shift` along x, at the stride that is wanted."""

    def __init__(self, shift: float = 0.25):
        self.shift = shift

    def declare(self, task, wanted):
        return ModelCapabilities("shifted", states=True, stride=wanted.stride)

    def answer(self, query, setup):
        stride = setup.capabilities.stride
        states = query.chunk.futures(query.actions).states[:, :, stride - 1 :: stride]
        return Prediction(states=states + np.array([self.shift, 0]))


class Marks:
    @hookimpl
    def wamprobe_adapters(self):
        return [Factory("shifted", Shifted, role="mark")]


def run(model, metrics=FINAL_ERROR, plugins=()):
    return evaluate(model, DotTask(), 20, metrics=metrics, registry=Registry(plugins))


def test_a_direct_model_answers_whole_chunks_and_is_validated_like_any():
    assert run(Shifted(0.5)).metric("final_error").value == pytest.approx(0.5)
    still = run(DotModel(0)).metric("final_error")
    assert run(Shifted(np.nan)).metric("final_error") == still


def test_marks_follow_each_models_stride_and_are_no_rows_of_the_run():
    def count_steps(trial):
        return Values(np.full(len(trial.chunk), trial.predicted.states.shape[2]))

    steps = attrs.evolve(
        FINAL_ERROR, card=attrs.evolve(FINAL_ERROR.card, name="steps"), compute=count_steps
    )
    models = [DotModel(), DotModel(stride=2, model_id="strided")]
    record = run(models, [FINAL_ERROR, steps], [Marks()])
    assert list(record.tables) == ["dot", "strided"]
    for model, count in (("dot", 4), ("strided", 2)):
        marks = record.summary["models"][model]["marks"]["shifted"]
        assert marks["steps"]["value"] == count
        assert marks["final_error"]["value"] == pytest.approx(0.25)


def test_a_curve_is_averaged_over_all_chunks():
    def along(trial):
        values = trial.chunk.indices[:, None] * np.array([1.0, 2.0])
        return Values(values[:, -1], curve=Curve("step", (1, 2), values))

    record = run(DotModel(), attrs.evolve(FINAL_ERROR, compute=along))
    curve = record.summary["models"]["dot"]["metrics"]["final_error"]["curve"]
    assert (curve["label"], curve["x"]) == ("step", [1, 2])
    assert curve["value"] == pytest.approx([9.5, 19])
    assert curve["ci"][1] == pytest.approx(record.metric("final_error").ci)


def test_a_task_diagnostic_describes_the_task_once():
    card = attrs.evolve(FINAL_ERROR.card, name="index")
    diagnostic = TaskDiagnostic(card, lambda chunk: Values(chunk.indices))
    summary = run(DotModel(), [FINAL_ERROR, diagnostic]).summary
    assert summary["task"]["diagnostics"]["index"]["value"] == pytest.approx(9.5)
    assert "index" not in summary["models"]["dot"]["metrics"]
