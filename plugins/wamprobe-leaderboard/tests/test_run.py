import attrs
import numpy as np
import pytest
from click.testing import CliRunner

import wamprobe
from wamprobe import Metric, MetricCard, UsageError, Values
from wamprobe.cli import main
from wamprobe.testing import DotModel, DotTask

NAN = float("nan")
# By model: a score, an error, a gain whose ideal is 1, and a diagnostic with no direction.
MEANS = {
    "exact": (0.9, 0.0, 1.0, 1),
    "rounded": (0.9 + 1e-9, 1e-8, 1.0, 2),
    "weak": (0.5, 0.3, 0.7, 3),
    "wild": (0.1, 1e9, 3.0, 4),
    "silent": (NAN, 0.5, 1.0, 5),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def metric(column, name, direction):
        card = MetricCard(
            name=name,
            definition="A fixed value.",
            requires=(),
            unit="",
            range=(None, None),
            direction=direction,
            misleads="It measures nothing.",
            reference_order=(),
            interval="none",
        )

        def compute(trial):
            values = np.full(len(trial.chunk), MEANS[trial.model.id][column], dtype=float)
            values[0] = NAN if trial.model.id == "weak" else values[0]
            return Values(values, "it abstains")

        return Metric(card, compute)

    directions = {"score": "higher", "error": "lower", "gain": "one", "evidence": "none"}
    metrics = [metric(i, *item) for i, item in enumerate(directions.items())]
    metrics.append(attrs.evolve(metric(0, "picky", "higher"), skip=only_for_sane_models))
    folder = tmp_path_factory.mktemp("run")
    models = [DotModel(model_id=name) for name in MEANS]
    registry = wamprobe.Registry([])
    wamprobe.evaluate(models, DotTask(), 3, metrics=metrics, output=folder, registry=registry)
    return folder


def only_for_sane_models(setup):
    return "it is wild" if setup.capabilities.model_id == "wild" else None


@pytest.mark.parametrize("y", ["error", "gain"])
def test_cards_give_the_direction_and_only_rounding_ties(study, run, y):
    result = study(run, "--x", "Score", "--y", y, "--json")
    assert [(row["model"], row["rank_x"], row["rank_y"]) for row in result["rows"]] == [
        ("exact", 1.5, 1.5),
        ("rounded", 1.5, 1.5),
        ("weak", 3, 3),
        ("wild", 4, 4),
    ]
    assert result["spread_y"] is None


def test_nulls_skips_and_abstentions_are_visible(study, run):
    text = " ".join(study(run, "--x", "picky", "--y", "error").split())
    assert "Left out: wild (picky was skipped, as it is wild)" in text
    assert "Left out: silent (picky is null, as it abstains)" in text
    assert "error of weak has only n = 2" in text


def test_a_metric_with_no_direction_is_never_ranked(study, run):
    with pytest.raises(UsageError, match="evidence cannot rank models"):
        study(run, "--x", "evidence", "--y", "error")


def test_the_installed_command_lists_the_metrics_and_exits_with_2(run):
    result = CliRunner().invoke(main, ["rank-study", str(run)])
    assert result.exit_code == 2
    assert "its metrics are: score, error, gain" in result.stderr
