"""examples/control_study: its statistics against SciPy and paper, and a dry run."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from examples.control_study import study
from examples.control_study.__main__ import main
from examples.control_study.analysis import correlate, holm, models_of, spearman_interval


def dry_run(output):
    arguments = ["--task", "blockpush", "--size", "tiny", "--output", str(output)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    output = tmp_path_factory.mktemp("study")
    dry_run(output)
    return output


@pytest.fixture(scope="module")
def runs(output):
    return study.run_task("blockpush", study.SIZES["tiny"], output / "tiny" / "blockpush")


def test_all_models_run_offline_and_in_closed_loop_on_separate_contexts(runs):
    assert (len(models_of(runs, "all")), len(models_of(runs, "learned"))) == (28, 20)
    assert set(runs.offline.tables) < set(runs.control.tables)
    assert not set(runs.offline.context_ids) & set(runs.control.context_ids)


def test_the_blind_and_corrupted_models_are_what_they_are_called(runs):
    def value(key, model):
        return runs.offline.metric(key, model).value

    gain = value("effect_gain", "state-d100-w128-s8000")
    for model, factor in {"reversed": -1, "halved": 0.5, "shifted": 1, "state-blind": 0}.items():
        assert value("effect_gain", model) == pytest.approx(factor * gain, abs=1e-4)
    assert value("action_dependence/object", "object-frozen") == 0
    assert value("pixel_action_dependence", "video-blind") < 1e-3
    video = "video-d100-a400-s1000"
    assert value("psnr", "inverted-colours") < value("psnr", video) - 10
    assert value("top1_regret", "inverted-colours") == value("top1_regret", video)


def test_correlations_match_scipy_and_point_towards_better(runs):
    found = {(c.subset, c.metric): c for c in correlate({"blockpush": runs})}
    for subset, metric, sign, count in [("all", "state_fde", -1, 18), ("learned", "psnr", 1, 8)]:
        measured = runs.offline.summary["models"]
        models = [m for m in models_of(runs, subset) if metric in measured[m]["metrics"]]
        x = [round(runs.offline.metric(metric, m).value, 5) for m in models]
        y = [runs.control.metric("closed_loop_return", m).value for m in models]
        assert found[subset, metric].n == count
        assert found[subset, metric].rho == pytest.approx(sign * stats.spearmanr(x, y).statistic)
    assert not {"ads_effect", "ads_p_value"} & {metric for _, metric in found}
    assert min(c.adjusted_p for c in found.values()) == pytest.approx(
        min(1, len(found) * min(c.p for c in found.values()))
    )


def test_it_continues_from_finished_parts(output):
    folder = output / "tiny"
    before = (folder / "results.md").read_bytes()
    (folder / "blockpush" / "state-blind.pt").unlink()
    (folder / "control-study.png").unlink()
    assert dry_run(output).stderr == "blockpush: training state-blind\n"
    assert (folder / "results.md").read_bytes() == before
    assert (folder / "control-study.png").read_bytes().startswith(b"\x89PNG")


def test_holm_on_paper():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.9]).tolist() == pytest.approx([0.12, 0.05, 0.12, 1, 1])


@pytest.mark.parametrize("n", [8, 12, 18])
@pytest.mark.parametrize("pearson", [0, 0.6, 0.9])
def test_intervals_cover_the_true_correlation(n, pearson):
    true = 6 / np.pi * np.arcsin(pearson / 2)  # Spearman's rho of a bivariate normal.
    x, noise = np.random.default_rng(0).standard_normal((2, 2000, n))
    y = pearson * x + np.sqrt(1 - pearson**2) * noise
    squares = np.square(stats.rankdata(x, axis=1) - stats.rankdata(y, axis=1)).sum(axis=1)
    low, high = np.transpose([spearman_interval(1 - 6 * s / (n**3 - n), n) for s in squares])
    assert 0.93 < np.mean((low <= true) & (true <= high)) < 0.99


def test_perfect_agreement_is_not_certain():
    low, high = spearman_interval(1.0, 8)
    assert low < 0.9
    assert high == 1
