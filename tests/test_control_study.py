"""examples/control_study: its statistics against SciPy and paper, and a dry run."""

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from scipy import stats

from examples.control_study import __main__ as command
from examples.control_study import analysis
from examples.control_study.state_models import FRAMES
from examples.control_study.study import ARMS, METRICS, Arm, run_arm

TINY = (
    Arm("blockpush", "state", 10, 6, 4, 2, effort=0.01),
    Arm("blockpush", "video", 4, 2, 2, 2, effort=0.01, metrics=("psnr", "ssim")),
)


@pytest.fixture(scope="module")
def dry_run(tmp_path_factory):
    output = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "ARMS", TINY)
        patch.setattr(analysis, "RELIABLE", -1)
        result = CliRunner().invoke(command.main, ["--output", str(output)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return output


def test_the_design():
    assert sum(map(len, METRICS.values())) == 10
    assert [arm.kind for arm in ARMS].count("video") == 2


def test_the_dry_run_writes_tables_and_a_plot(dry_run):
    text = (dry_run / "results.md").read_text()
    assert "24 state" in text and "16 video" in text and "Holm" in text
    assert (dry_run / "control-study.png").read_bytes().startswith(b"\x89PNG")


def test_each_look_meets_each_amount_of_data_and_of_training(dry_run):
    names = [model.split("-") for model in run_arm(TINY[1], dry_run).control.tables]
    for pair in ((0, 1), (0, 2), (1, 2)):
        assert len({(name[pair[0]], name[pair[1]]) for name in names}) == 16


def test_correlations_are_scipys_and_need_reliable_returns(dry_run, monkeypatch, capsys):
    runs = run_arm(TINY[0], dry_run)
    assert "Training" not in capsys.readouterr().err
    monkeypatch.setattr(analysis, "RELIABLE", -1)
    models = list(runs.control.tables)
    errors = [runs.offline[0].metric("state_fde", model).value for model in models]
    returns = [runs.control.metric("closed_loop_return", model).value for model in models]
    expected = -stats.spearmanr(errors, returns).statistic
    assert analysis.correlations(runs)["state_fde"].rho == pytest.approx(expected)
    monkeypatch.setattr(analysis, "RELIABLE", 1.01)
    assert analysis.correlations(runs) == {} and analysis.differences([runs]) == []


def test_equally_good_metrics_seldom_differ_and_unequal_ones_do():
    rng = np.random.default_rng(0)

    def rejected(noise):
        targets = rng.normal(size=(300, 20))
        metrics = [targets + scale * rng.normal(size=targets.shape) for scale in (0.5, noise)]
        return np.mean(
            [analysis.williams(*r)[1] <= 0.05 for r in zip(targets, *metrics, strict=True)]
        )

    assert rejected(0.5) < 0.1
    assert rejected(5) > 0.8


def test_holm_on_paper():
    assert analysis.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_the_interval_of_rho_on_paper():
    half = 1.96 * np.sqrt((1 + 0.125) / 17)
    expected = np.tanh(np.arctanh(0.5) + np.array([-half, half]))
    assert analysis.spearman_interval(0.5, 20) == pytest.approx(expected)
    assert analysis.spearman_interval(1, 10)[1] == 1 > analysis.spearman_interval(1, 10)[0]


def test_turning_and_moving_a_scene_changes_nothing_in_the_objects_frame():
    frame, state, action = FRAMES["pusht"], torch.randn(5, 16), torch.randn(5, 2)
    turn, shift = torch.tensor([[0.6, 0.8], [-0.8, 0.6]]), torch.tensor([3.0, -2.0])
    moved = state.clone()
    for x in (*frame.points, *frame.vectors):
        moved[:, x : x + 2] = state[:, x : x + 2] @ turn + shift * (x in frame.points)
    local = frame.inputs(moved, action @ turn + shift)
    torch.testing.assert_close(local, frame.inputs(state, action), atol=1e-5, rtol=0)
    torch.testing.assert_close(frame.apply(state, frame.local_change(state, moved)), moved)
