"""What the report shows of the findings and of a closed loop, which come from other members."""

import numpy as np
from click.testing import CliRunner

import wamprobe
from wamprobe import ModelCapabilities, Prediction, View
from wamprobe.cli import main


class Timid:
    """A true video of `pointmass`, but for actions that it takes for a quarter of their size."""

    capabilities = ModelCapabilities("timid", frames=True, stride=2)

    def predict(self, batch):
        task = wamprobe.load_task("pointmass")
        states = batch.observation[:, None] + batch.actions.cumsum(axis=1) / 4
        ((camera, size),) = task.spec.cameras.items()
        return Prediction(frames=task.draw(None, states[:, 1::2], View(camera, size)))


def test_a_confirmed_correction_is_shown_at_the_size_of_the_other_clips(tmp_path, monkeypatch):
    monkeypatch.setattr("wamprobe._engine.examples._CLIP_PIXELS", 5000)
    record = wamprobe.evaluate(Timid(), "pointmass", 16, metrics="pixel", output=tmp_path)
    assert "action-scale" in [finding["id"] for finding in record.findings()]
    arrays = record.examples[record.typed.models["timid"].examples["typical"].file]
    (branch,) = arrays["corrected.branches"]
    np.testing.assert_allclose(arrays["corrected.actions"][0], 4 * arrays["actions"][branch])
    true = arrays["true_frames.main"]
    assert true[..., 0].size <= 5000
    assert np.array_equal(arrays["corrected.frames.main"][0], true[branch])
    assert not np.array_equal(arrays["predicted_frames.main"][branch], true[branch])
    assert "predicted with corrected actions" in (tmp_path / "report.html").read_text("utf-8")


def test_a_closed_loop_leads_with_its_baselines_returns_and_shows_the_goal(tmp_path):
    command = f"closed-loop --task pointmass --model noisy --contexts 5 --output {tmp_path}"
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    first = page[page.index('id="verdict"') : page.index('id="worst"')]
    order = ["closed_loop_return", "action-only", "task_success", "Can it control?", "choose well"]
    assert sorted(order, key=first.index) == order
    assert 'aria-label="goal, main"' in first and 'class="goal dot"' in first
