"""What needs no browser: the Markdown, the plots' geometry and the filmstrip."""

import re
from types import SimpleNamespace

import attrs
import numpy as np
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from PIL import Image

import wamprobe_reports
from wamprobe import RunRecord, StateGroup, Values
from wamprobe.cli import main
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask
from wamprobe_reports._content import Content
from wamprobe_reports._gallery import Gallery
from wamprobe_reports._plots import paths
from wamprobe_reports._splits import by_branches
from wamprobe_reports._sprites import Sprites
from wamprobe_reports._svg import Axis, Line, draw, path_data


def test_a_hostile_id_stays_text_in_markdown(record, hostile):
    tokens = MarkdownIt("commonmark").enable("table").parse((record.path / "report.md").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts.count(hostile.replace("\n", "\\n")) == 6  # Three headings and three table cells.
    kinds = {child.type for children in inline for child in children}
    assert not kinds & {"html_inline", "link_open", "image"}
    (block,) = (token.content for token in tokens if token.type == "fence")
    assert block.startswith("WAMProbe commit:")
    assert "latent_error (the model declares no latents)" in block


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_values_skips_nulls_and_settings_are_there(record, hostile, name):
    text = (record.path / name).read_text("utf-8").replace("\\", "")
    estimate = record.metric("final_error", hostile)
    low, high = estimate.ci
    assert f"{estimate.value:.3g} [{low:.3g}, {high:.3g}]" in text
    fingerprint = record.summary["provenance"]["suite_fingerprint"]
    for expected in ("lags.", "Speed up.", "it never is", "declares no frames", fingerprint):
        assert expected in text


def test_the_record_alone_rebuilds_the_reports(record):
    loaded = RunRecord.load(record.path)
    for factory in wamprobe_reports.wamprobe_reporters():
        reporter = factory.load()()
        assert reporter.render(loaded) == (record.path / reporter.filename).read_text("utf-8")


def test_only_an_interval_beyond_every_value_is_marked(run):
    def rare(trial):
        return Values(trial.chunk.indices == 0)

    content = Content(run([DotModel(0.5)], contexts=3, more=[rare]))
    assert content.is_wide("dot", "rare")
    assert not Content(run([DotModel(0.5)], contexts=40)).is_wide("dot", "final_error")


def points(plot, style):
    (data,) = re.findall(rf'class="{style}" d="([^"]*)"', plot.svg)
    return np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", data), dtype=float)


@pytest.mark.parametrize(
    ("screen", "direction"),
    [({}, (1, -2)), ({"x": "right", "y": "down"}, (1, 2)), ({"x": "down", "y": "left"}, (-2, 1))],
)
def test_paths_are_to_scale_and_turned_as_the_frames_are(screen, direction):
    group, path = StateGroup("effector", (0, 1), axes=("x", "y")), np.array([[0, 0], [1, 2.0]])
    sets = [Line(path, "true", ""), Line(path / 2, "predicted", "")]
    plot = paths(group, sets, np.arange(2), attrs.evolve(DotTask().spec, screen=screen), path[1])
    start, end = points(plot, "true")
    assert (end - start) / np.abs(end - start).min() == pytest.approx(direction, abs=0.01)
    assert points(plot, "goal dot")[0] == pytest.approx(end)


def test_an_angle_that_passes_a_half_turn_is_no_error():
    turning = np.array([[3.0], [3.2], [3.4]])
    sets = [Line(turning, "true", ""), Line(np.angle(np.exp(1j * turning)), "predicted", "")]
    plot = paths(StateGroup("hinge", (0,), kind="angle"), sets, np.arange(3), DotTask().spec, None)
    assert points(plot, "predicted") == pytest.approx(points(plot, "true"))


def test_a_line_has_a_gap_where_a_point_is_lost():
    assert (
        path_data(np.array([[1, 2], [3, 4], [np.nan, 0], [5, 6]])) == "M1.0 2.0h0L3.0 4.0M5.0 6.0h0"
    )


@pytest.mark.parametrize(
    "values", [(0, 0), (5, 5 + 1e-15), (0, 1e-320), (-1e308, 1e308), (np.nan, np.inf)]
)
def test_any_values_give_a_plot_with_a_few_ticks(values):
    plot = draw([Line(np.column_stack([[1, 2], values]), "true")], Axis("x"), Axis("y"))
    assert "nan" not in plot.svg and 4 <= plot.svg.count('class="grid"') <= 14


def filmstrip(record, *options):
    return CliRunner().invoke(main, ["report", str(record.path), *map(str, options)])


def test_a_filmstrip_holds_the_kept_frames_pixel_for_pixel(record, hostile, tmp_path):
    arrays = record.examples[record.typed.models[hostile].examples["worst"].file]
    name = arrays["action_names"][2]
    options = "--context", "worst", "--branch", name, "--frames", 2
    result = filmstrip(record, "--filmstrip", tmp_path / "new" / "a.png", *options)
    assert f"(worst), camera top, branch {name}" in result.output
    sheet = np.array(Image.open(tmp_path / "new" / "a.png"))
    factor = 256 // arrays["true_frames.top"].shape[2]
    assert np.array_equal(sheet[-256::factor, -256::factor], arrays["predicted_frames.top"][2, -1])
    assert np.array_equal(sheet[42:298:factor, 42:298:factor], arrays["true_frames.top"][2, 0])
    assert filmstrip(record, "--filmstrip", tmp_path / "a.PDF").exit_code == 0
    assert re.search(rb"^%PDF.*/MediaBox \[ 0 0 486", (tmp_path / "a.PDF").read_bytes(), re.S)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--filmstrip", "a.gif"], ".pdf or .png"),
        (["--filmstrip", "a.png", "--model", "exact"], "kept no frames of 'exact'"),
        (["--filmstrip", "a.png", "--camera", "side"], "no camera 'side'; it has: top"),
        (["--filmstrip", "a.png", "--branch", "9"], "no branch '9'"),
        (["--filmstrip", "a.png", "--context", "3"], "worst, worst-2, worst-3, typical"),
        (["--camera", "top"], "chooses the frames of --filmstrip"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(record, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = filmstrip(record, *options)
    assert result.exit_code == 2 and message in result.output
    assert not list(tmp_path.iterdir())


def test_the_table_of_branches_has_the_records_means_with_the_worst_first(run):
    def error(trial):
        errors = np.abs(trial.predicted.states - trial.true_states)[:, :, -1].sum(axis=2)
        return Values(errors.mean(axis=1), branches=errors)

    record = run([DotModel(0.5)], metrics=[attrs.evolve(FINAL_ERROR, compute=error)])
    means = {name: found.value for name, found in record.by("branch", "final_error").items()}
    rows = by_branches(record, "dot").rows
    assert {name: cells[0] for name, cells in rows.items()} == pytest.approx(means)
    assert list(rows) == sorted(means, key=means.get, reverse=True)


@pytest.mark.parametrize(
    ("moves_in", "kind", "plotted"),
    [
        ([], "typical", "effector"),
        (["worst-2"], "worst-2", "grip"),
        (["typical"], "typical", "grip"),
    ],
)
def test_the_verdicts_group_is_plotted_only_where_it_truly_moves(run, moves_in, kind, plotted):
    record = run([DotModel(0.5)], contexts=8)
    model, groups = (
        record.typed.models["dot"],
        [StateGroup("effector", (0,)), StateGroup("grip", (1,), kind="other")],
    )
    verdict = {
        "accurate": attrs.evolve(model.verdict["accurate"], answer="unsure", metric="error/grip")
    }
    typed = attrs.evolve(
        record.typed,
        task=attrs.evolve(record.typed.task, state_groups=groups),
        models={"dot": attrs.evolve(model, verdict=verdict, findings=[])},
    )
    examples = {
        file: dict(record.examples[file]) for file in (e.file for e in model.examples.values())
    }
    for name, entry in model.examples.items():
        arrays = examples[entry.file]
        arrays["true_states"] = arrays["true_states"] * [1, name in moves_in]
    fields = {name: getattr(record, name) for name in ("context_ids", "episodes", "tables")}
    lead = Gallery(
        SimpleNamespace(typed=typed, examples=examples, **fields), "dot", Sprites()
    ).lead()
    assert lead.example.kind == kind and plotted in lead.plots[0].svg


def test_the_first_screen_shows_a_position_by_step_too_so_that_a_delay_is_seen(run):
    plane, by_step = Gallery(run([DotModel(0.5)], contexts=8), "dot", Sprites()).lead().plots
    assert "against step" in by_step.svg and "against step" not in plane.svg


def test_the_worst_model_is_told_first(run):
    record = run([DotModel(1, model_id="right"), DotModel(0.5, model_id="slow")])
    markdown, page = ((record.path / f"report.{end}").read_text("utf-8") for end in ("md", "html"))
    assert re.findall("^### (.*)", markdown, re.M)[:2] == ["slow", "right"]
    assert re.findall(r'<div id="model-(\d)">', page) == ["2", "1"]


def test_a_filmstrip_shows_the_camera_with_the_fault(run, tmp_path):
    def error(trial):
        values = {"": 0.5, "top": 0.0, "side": 1.0}
        frames = trial.true_frames["top"]

        def example(row):
            return {"true_frames.side": frames[row], "predicted_frames.side": 0 * frames[row] + 7}

        return {
            part: Values(np.full(len(frames), value), example=example)
            for part, value in values.items()
        }

    card = attrs.evolve(FINAL_ERROR.card, requires=("frames",))
    final_error = attrs.evolve(FINAL_ERROR, card=card, compute=error)
    record = run([DotModel(frames=True)], metrics=[final_error])
    result = filmstrip(record, "--filmstrip", tmp_path / "a.png", "--context", "worst")
    assert "camera side," in result.output
    assert (np.array(Image.open(tmp_path / "a.png"))[-256:, -256:] == 7).all()


def test_only_the_further_worst_contexts_keep_smaller_frames(run):
    record = run([DotModel(0.5, frames=True)], DotTask(horizon=2, size=200), contexts=3)
    sides = {
        kind: record.examples[entry.file]["predicted_frames.top"].shape[2]
        for kind, entry in record.typed.models["dot"].examples.items()
    }
    assert sides == {"worst": 200, "worst-2": 100, "worst-3": 100, "typical": 200}
