import io
import os
import shutil

import attrs
import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from playwright.sync_api import sync_playwright

import wamprobe_reports
from wamprobe import (
    Diagnosis,
    Factory,
    Finding,
    FindingCard,
    Prediction,
    Registry,
    RunRecord,
    StateGroup,
    Values,
    evaluate,
    hookimpl,
)
from wamprobe.plugin import Curve
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask
from wamprobe_reports._figures import paths
from wamprobe_reports._filmstrips import Overlay, make_film

HOSTILE = '<img src=x onerror="alert(1)"></script> a|b\n# *c* `d` [e](f) <a href="g">&amp; ```'
SHOWN = HOSTILE.replace("\n", "\\n")


def frame_error(trial):
    errors = np.abs(trial.predicted.frames["top"] - 1.0 * trial.true_frames["top"]).mean(
        (1, 3, 4, 5)
    )
    curve = Curve("step", tuple(range(1, errors.shape[1] + 1)), errors)
    undefined = np.full(len(errors), np.nan)
    return {"": Values(errors.mean(1), curve=curve), "never": Values(undefined, "it never is")}


def metric(name, requires, compute):
    card = attrs.evolve(FINAL_ERROR.card, name=name, requires=requires)
    return attrs.evolve(FINAL_ERROR, card=card, compute=compute, example_priority=0)


def judge(case):
    evidence = {"error": case.metrics["final_error"]}
    return [
        Finding(
            FindingCard("too-slow", "It lags.", "Speed up."),
            f"{case.setup.capabilities.model_id} lags.",
            evidence,
        )
    ]


class Plugin:
    @hookimpl
    def wamprobe_findings(self):
        return [Factory("lag", Diagnosis(judge))]

    @hookimpl
    def wamprobe_adapters(self):
        return [Factory("copy-last", lambda: DotModel(0, frames=True), role="mark")]


def run(folder, models, task=None, contexts=12):
    metrics = [
        FINAL_ERROR,
        metric("frame_error", ("frames",), frame_error),
        metric("latent_error", ("latents",), None),
    ]
    registry = Registry([wamprobe_reports, Plugin()])
    return evaluate(
        models, task or DotTask(), contexts, metrics=metrics, output=folder, registry=registry
    )


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("run"),
        [DotModel(0.5, frames=True, model_id=HOSTILE), DotModel(0.9)],
    )


@pytest.fixture(scope="module")
def page(record):
    chromium = shutil.which("chromium")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("chromium is not on the PATH")
    assert chromium
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-quic", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.trouble, page.requested = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: page.trouble.append(what))
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto((record.path / "report.html").as_uri(), timeout=120_000)
        page.wait_for_selector("body.drawn", timeout=120_000)
        page.evaluate("for (const fold of document.querySelectorAll('.fold')) fold.open = true")
        yield page
        browser.close()


def test_the_page_draws_every_plot_offline_and_without_errors(page, record):
    assert page.trouble == []
    assert [url for url in page.requested if not url.startswith("data:")] == [page.url]
    assert page.locator(".plot").count() == page.locator(".plot > svg[viewBox]").count() == 8


def test_the_first_screen_holds_every_verdict_and_a_clip_that_plays(page):
    for selector in ("#verdict table tr:last-child", ".picture img"):
        box = page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] < 900
    for step in "12":
        page.wait_for_function(f"() => document.querySelector('.picture output').value == {step}")


def test_the_slider_moves_every_strip(page):
    film = page.locator("#examples .film").first
    strips = film.locator("figure", has_not_text="noop").locator("img").all()

    def pictures(position):
        film.locator("input").fill(position)
        return [np.array(Image.open(io.BytesIO(strip.screenshot())), float) for strip in strips]

    first, last = pictures("0"), pictures("3")
    assert film.locator("output").inner_text() == "4"
    assert [np.abs(a - b).mean() > 1 for a, b in zip(first, last, strict=True)] == [True] * 3


def test_a_card_is_one_click_away_and_marks_stand_beside_the_value(page, record):
    panel = page.locator("#metric-final_error")
    assert not panel.get_by_text(FINAL_ERROR.card.misleads).is_visible()
    panel.locator("summary").click()
    assert panel.get_by_text(FINAL_ERROR.card.misleads).is_visible()
    cells = panel.locator("tr").nth(1).locator("td").all_inner_texts()
    assert float(cells[-1]) == pytest.approx(2 * record.metric("final_error", HOSTILE).value, 0.01)


def test_a_hostile_id_stays_text_on_the_page(page):
    assert page.locator("h3").first.text_content() == SHOWN
    assert page.locator("img[src=x], svg a").count() == 0
    assert SHOWN[:9] in page.locator("#metric-final_error svg").first.text_content()


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_hostile_id_stays_text_in_markdown(record):
    tokens = MarkdownIt("commonmark").enable("table").parse((record.path / "report.md").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts.count(SHOWN) == 5  # Two headings and three table cells.
    kinds = {child.type for children in inline for child in children}
    assert not kinds & {"html_inline", "link_open", "image"}
    (block,) = (token.content for token in tokens if token.type == "fence")
    assert block.startswith("WAMProbe commit:")
    assert "latent_error (the model declares no latents)" in block


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_values_skips_nulls_and_settings_are_there(record, name):
    text = (record.path / name).read_text("utf-8").replace("\\", "")
    estimate = record.metric("final_error", "dot")
    low, high = estimate.ci
    assert f"{estimate.value:.3g} [{low:.3g}, {high:.3g}]" in text
    fingerprint = record.summary["provenance"]["suite_fingerprint"]
    for expected in ("dot lags.", "Speed up.", "it never is", "declares no frames", fingerprint):
        assert expected in text


def test_the_record_alone_rebuilds_the_reports(record):
    loaded = RunRecord.load(record.path)
    for factory in wamprobe_reports.wamprobe_reporters():
        reporter = factory.load()()
        assert reporter.render(loaded) == (record.path / reporter.filename).read_text("utf-8")


def test_frames_of_pure_noise_keep_the_page_under_10_mb(tmp_path):
    class Static(DotModel):
        def predict(self, batch):
            exact = super().predict(batch)
            noise = np.random.default_rng(0).integers(256, size=exact.frames.shape, dtype=np.uint8)
            return Prediction(exact.states, noise)

    models = [Static(frames=True, model_id=name) for name in "abc"]
    run(tmp_path, models, DotTask(horizon=8, size=128), contexts=2)
    page = (tmp_path / "report.html").read_bytes()
    assert len(page) < 10**7
    assert page.count(b'<img src="data:') == 3 * (2 * 4 + 2)


def test_paths_have_the_orientation_of_the_frames():
    group = StateGroup("effector", (0, 1), axes=("x", "y"))
    path = np.array([[[0.0, 0.0], [1.0, 2.0]]])

    def axes(screen):
        figure = paths(group, path, path, ["a"], screen)
        reversed_ = ["autorange" in figure["layout"][axis] for axis in ("xaxis", "yaxis")]
        return figure["data"][0]["x"][-1], *reversed_

    assert axes({}) == (1, False, False)
    assert axes({"x": "right", "y": "down"}) == (1, False, True)
    assert axes({"x": "down", "y": "right"}) == (2, False, True)


def test_motion_is_drawn_over_its_column_and_lost_points_are_left_out():
    points = np.array([[[0.1, 0.2], [np.nan] * 2], [[0.5, 0.2], [np.nan] * 2]])
    overlay = Overlay.of(1, "predicted", points)
    assert (overlay.lines, overlay.ends) == ("M110.0 20.0L150.0 20.0", "M150.0 20.0h0")


def test_a_film_fits_its_budget_when_the_first_branch_is_the_plainest():
    clips = np.random.default_rng(0).integers(0, 256, (4, 3, 160, 160, 3), dtype=np.uint8)
    clips[0] = 0
    film = make_film("front", {"true": clips}, list("abcd"), np.arange(3), budget=60_000)
    assert [strip.caption for strip in film.strips] == list("abcd")
    assert sum(len(strip.url) for strip in film.strips) <= 60_000
