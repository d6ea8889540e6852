import os
import shutil

import attrs
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import wamprobe_reports
from wamprobe import (
    Diagnosis,
    DirectModel,
    Factory,
    Finding,
    Registry,
    Values,
    evaluate,
    hookimpl,
)
from wamprobe.plugin import Curve, Rule
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask
from wamprobe_core import FindingCard, Prediction

HOSTILE = '<img src=x onerror="alert(1)"></script> a|b\n# *c* `d` [e](f) <a href="g">&amp; ```'


def frame_error(trial):
    errors = np.abs(trial.predicted.frames["top"] - 1.0 * trial.true_frames["top"]).mean((3, 4, 5))
    curve = Curve("step", tuple(range(1, errors.shape[2] + 1)), errors.mean(1))
    undefined = np.full(len(errors), np.nan)

    def example(row):
        paths = np.broadcast_to(np.linspace(0.1, 0.9, 5)[:, None, None], (4, 5, 1, 2))
        return {"true_paths.top": paths, "predicted_paths.top": paths / 2}

    whole = Values(errors.mean((1, 2)), curve=curve, branches=errors.mean(2), example=example)
    return {"": whole, "never": Values(undefined, "it never is")}


def metric(name, requires, compute):
    card = attrs.evolve(FINAL_ERROR.card, name=name, requires=requires, headline=True)
    return attrs.evolve(FINAL_ERROR, card=card, compute=compute, example_priority=0)


def judge(case):
    evidence = {"final_error": case.metrics["final_error"]}
    slow = FindingCard("too-slow", "It lags.", "Speed up.")
    late = FindingCard("late-steps", "It errs late.", "", kind="where")
    return [
        Finding(slow, f"{case.setup.capabilities.model_id} lags.", evidence),
        Finding(late, "The error is in the last steps."),
    ]


class Exact(DirectModel):
    def declare(self, task, wanted):
        return attrs.evolve(wanted, model_id="exact", frames=False)

    def answer(self, query, setup):
        return Prediction(states=query.chunk.futures(query.actions).states)


class Plugin:
    @hookimpl
    def wamprobe_findings(self):
        return [Factory("lag", Diagnosis(judge))]

    @hookimpl
    def wamprobe_rules(self):
        rule = Rule(question="accurate", metric="final_error", yes=0.01, no=0.02, says="Off by {}")
        return [Factory("error", lambda: [rule])]

    @hookimpl
    def wamprobe_adapters(self):
        return [
            Factory("copy-last", lambda: DotModel(0, frames=True), role="mark"),
            Factory("exact", Exact, role="reference"),
        ]


@pytest.fixture(scope="session")
def hostile():
    """A model's id that is full of markup."""
    return HOSTILE


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Evaluates models into a new folder, with any `more` metrics."""

    def evaluated(models, task=None, contexts=12, more=(), **options):
        metrics = [
            FINAL_ERROR,
            metric("frame_error", ("frames",), frame_error),
            metric("latent_error", ("latents",), None),
            *(metric(compute.__name__, (), compute) for compute in more),
        ]
        options = {
            "registry": Registry([wamprobe_reports, Plugin()]),
            "metrics": metrics,
            **options,
        }
        folder = tmp_path_factory.mktemp("run")
        return evaluate(models, task or DotTask(), contexts, output=folder, **options)

    return evaluated


@pytest.fixture(scope="session")
def record(run):
    return run(["exact", DotModel(0.5, frames=True, model_id=HOSTILE)])


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("chromium is not on the PATH")
    assert chromium
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-quic", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a run's page, which must ask for nothing else and raise no error."""
    pages, trouble = [], []

    def opened(record, anchor="", width=1280, **options):
        options = {"reduced_motion": "reduce", **options}
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        address = (record.path / "report.html").as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or trouble.append(r))
        page.goto(address + anchor, timeout=120_000)
        return page

    yield opened
    for page in pages:
        page.close()
    assert trouble == []
