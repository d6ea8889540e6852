"""`report.html` in a real browser."""

import io

import attrs
import numpy as np
import pytest
from PIL import Image

from wamprobe import Prediction, Values
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


def pixels(locator):
    return np.array(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), float)


def open_everything(page):
    page.evaluate("for (const fold of document.querySelectorAll('details')) fold.open = true")


def test_the_first_screen_holds_the_users_model_and_no_reference(visit, record, hostile):
    page = visit(record)
    assert page.locator("h1").inner_text().startswith(hostile.replace("\n", "\\n"))
    first = page.locator("#verdict")
    text = first.inner_text()
    assert "A yes needs at most 0.01" in text and "exact" not in text
    assert text.index("Is it accurate?") < text.index("Where:") < text.index("Why:")
    for part in (first.locator(".finding").last, first.locator(".pane").last):
        box = part.bounding_box()
        assert box["y"] + box["height"] < 800
    assert first.locator(".pane").last.bounding_box()["width"] > 280
    assert first.get_by_text("Motion:").is_visible()
    assert not page.locator("#model-1 .model").is_visible()
    page = visit(record, "#model-1")
    assert page.locator("#model-1 .model").is_visible()
    assert page.locator("#model-1 summary .tag").inner_text() == "reference"


def test_the_lead_clip_shows_the_true_and_the_predicted_frames_at_each_step(visit, record, hostile):
    page = visit(record)
    arrays = record.examples[record.typed.models[hostile].examples["typical"].file]
    true, predicted = (arrays[f"{side}_frames.top"].astype(float) for side in ("true", "predicted"))
    ends = arrays["true_states"][:, -1] - arrays["predicted_states"][:, -1]
    caption = page.locator(".lead > figcaption").first.inner_text()
    (branch,) = (at for at, name in enumerate(arrays["action_names"]) if name in caption)
    assert np.abs(ends[branch]).sum() > 0
    player = page.locator(".lead .player").first
    page.wait_for_selector(".lead .pane[style*=background-image]")
    with_paths = pixels(player.locator(".pane").first)
    player.get_by_label("Motion").uncheck()
    assert np.abs(with_paths - pixels(player.locator(".pane").first)).max() > 100

    def shown(pane):
        image = Image.fromarray(pixels(player.locator(".pane").nth(pane)).astype(np.uint8))
        return np.array(image.resize(true.shape[3:1:-1], Image.Resampling.NEAREST))

    for step in (0, 3):
        player.get_by_label("Step").fill(str(step))
        assert np.abs(shown(0) - true[branch, step]).max() < 2
        assert np.abs(shown(1) - predicted[branch, step]).max() < 2
    player.get_by_label("Difference").check()
    assert np.abs(shown(1) - np.abs(true - predicted)[branch, 3]).max() < 2


def test_a_clip_plays_by_itself(visit, record):
    page = visit(record, reduced_motion="no-preference")
    for step in "12":
        page.wait_for_function(f"() => document.querySelector('.lead output').value == {step}")


def test_one_click_leads_to_each_section_and_card(visit, record, hostile):
    page = visit(record)
    links = page.locator("nav a").all_inner_texts()
    assert {"Worst cases", "Every branch", "By step", "By context", "By branch"} <= set(links)
    for link in page.locator("nav a").all():
        fold = page.locator(link.get_attribute("href"))
        assert not fold.locator("> :not(summary)").first.is_visible()
        link.click()
        assert fold.locator("> :not(summary)").first.is_visible()
    page.locator("#verdict .question a").click()
    assert page.locator("#metric-final_error").get_by_text(FINAL_ERROR.card.misleads).is_visible()
    lost = """[...document.querySelectorAll('a')].filter(a => !document.querySelector(a.hash))"""
    assert page.evaluate(lost) == []

    worst = np.argsort(-record.tables[hostile].values["final_error"])[:3].tolist()
    captions = page.locator("#worst figcaption").all_inner_texts()
    assert [int(text.split()[2].rstrip(",")) for text in captions] == worst
    assert list(map(int, page.locator("#episodes td:first-child").all_inner_texts()))[:3] == worst
    assert page.locator("#branches .picture").count() == 2 * record.typed.task.branches


def test_the_keyboard_reaches_the_links_and_moves_the_clip(visit, record):
    page = visit(record)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("#worst .pane").first.is_visible()
    page.get_by_role("slider", name="Step").first.press("ArrowLeft")
    assert page.locator(".lead output").first.inner_text() == "3"


def test_a_phone_in_the_dark_shows_everything_within_its_width(visit, run, hostile):
    record = run([DotModel(0.5, frames=True, model_id=hostile), DotModel(0.9)])
    page = visit(record, width=360, color_scheme="dark")
    assert page.locator(".verdicts").get_by_text("too-slow").first.bounding_box()["x"] < 100
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("img, svg a").count() == 0
    assert np.median(pixels(page.locator("h1"))) < 50


def test_a_model_keeps_its_colour(visit, run):
    """The first model has no curve, so colours dealt plot by plot would shift."""
    page = visit(run([DotModel(0.9), DotModel(0.5, frames=True, model_id="video")]), "#steps")
    dot = "name => getComputedStyle(name, '::before').backgroundColor"
    colours = [name.evaluate(dot) for name in page.locator("#verdict h3 .name").all()]
    line = page.locator("#steps .legend span", has_text="video").locator("path")
    assert line.evaluate("path => getComputedStyle(path).stroke") == colours[1] != colours[0]


def test_samples_are_a_fan_and_borrowed_actions_are_shown(visit, run):
    class Sampler(DotModel):
        def __init__(self):
            super().__init__(0.5)
            self.capabilities = attrs.evolve(self.capabilities, stochastic=True)

        def predict(self, batch):
            states = super().predict(batch).states
            return Prediction(states + (batch.seeds % 7)[:, None, None] / 100)

    def borrowing(trial):
        def example(row):
            return {
                "borrowed.actions": -trial.query.actions[row],
                "borrowed.states": -trial.predicted.states[row],
                "borrowed.branches": np.arange(4),
            }

        return Values(np.zeros(len(trial.chunk)), example=example)

    lead = visit(run([Sampler()], more=[borrowing], samples=5)).locator(".lead")
    fans = [plot.locator("path.sample").count() for plot in lead.locator(".plot").all()]
    assert fans == [4, 4, 0]  # The path, the position by step, and the actions.
    assert "with borrowed actions" in lead.locator(".legend").first.inner_text()
    assert "action, column" in lead.locator(".plot").last.get_attribute("aria-label")


def test_frames_of_pure_noise_keep_the_page_small_and_quick(browser, visit, run):
    class Static(DotModel):
        def predict(self, batch):
            exact = super().predict(batch)
            noise = np.random.default_rng(0).integers(256, size=exact.frames.shape, dtype=np.uint8)
            return Prediction(exact.states, noise)

    models = [Static(frames=True, model_id=name) for name in "abc"]
    record = run(models, DotTask(horizon=8, size=128), contexts=3)
    assert 5e6 < (record.path / "report.html").stat().st_size < 1e7
    page = visit(record)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu_seconds():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

    before = cpu_seconds()
    page.reload()
    page.get_by_role("link", name="Worst cases").click()
    assert cpu_seconds() - before == pytest.approx(0, abs=1)  # It is about a third of that.
