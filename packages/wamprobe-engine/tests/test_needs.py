"""Core does the work that metrics and diagnoses declare, once, and no other."""

import attrs
import numpy as np

from wamprobe import Diagnosis, Factory, Finding, FindingCard, Registry, Values, evaluate, hookimpl
from wamprobe.plugin import Need
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


class Counting(DotModel):
    rows = 0

    def predict(self, batch):
        self.rows += len(batch)
        return super().predict(batch)


def ask_reversed(trial):
    return trial.ask(actions=-trial.query.actions)


REVERSED = Need(ask_reversed, probe=True)


def metric(name, needs):
    card = attrs.evolve(FINAL_ERROR.card, name=name)
    return attrs.evolve(
        FINAL_ERROR, card=card, needs=needs, compute=lambda t: Values(t.chunk.indices)
    )


def rows_asked(metrics, plugins=()):
    model, registry = Counting(), Registry(plugins)
    record = evaluate(model, DotTask(), 20, metrics=metrics, probe_contexts=5, registry=registry)
    return model.rows, record


def test_a_model_is_not_asked_if_nothing_needs_its_answer():
    assert rows_asked(metric("free", ()))[0] == 0


def test_a_probe_is_shared_and_reaches_the_first_contexts_only():
    rows, record = rows_asked([metric("a", (REVERSED,)), metric("b", (REVERSED,))])
    assert (rows, record.metric("b").n) == (5 * 4, 5)


def test_a_diagnosis_gets_what_it_declares_whatever_the_metrics():
    def measure(trial):
        return {"probed": np.full(len(trial.chunk), float(trial.has(REVERSED)))}

    def judge(case):
        return [
            Finding(
                FindingCard("seen", "", ""),
                f"{case.measured['probed'].sum():.0f} contexts were probed",
            )
        ]

    class Plugin:
        @hookimpl
        def wamprobe_findings(self):
            return [Factory("probing", Diagnosis(judge, measure, needs=(REVERSED,)))]

    rows, record = rows_asked(FINAL_ERROR, [Plugin()])
    assert (rows, record.findings()[0]["text"]) == (25 * 4, "5 contexts were probed")
