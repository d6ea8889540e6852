"""The `score-ewmbench` command."""

from pathlib import Path
from typing import Any

import click

from wamprobe.cli import current_registry, execute, run_options
from wamprobe.plugin import Evaluation, RunOptions, parse_spec
from wamprobe_core import UsageError

from . import _cards
from ._dinov2 import DEFAULT_CHECKPOINT, DEFAULT_SIZE, Dinov2
from ._layout import TRACKS, VIDEO
from ._stored import ModelFolder, TruthFolder, folder_metric

_PARTS = {
    "scene_consistency": [VIDEO],
    "dynamic_consistency": [TRACKS],
    "ewmbench": [VIDEO, TRACKS],
}


@click.command("score-ewmbench")
@click.argument("truth", type=Path)
@click.argument("predictions", nargs=-1, required=True)
@click.option("--metrics", default="ewmbench", help=f"Of {', '.join(_PARTS)} (both; the default).")
@click.option(
    "--checkpoint",
    default=DEFAULT_CHECKPOINT,
    show_default=True,
    help="The DINOv2 encoder: a Hugging Face name or a local folder.",
)
@click.option("--size", default=DEFAULT_SIZE, show_default=True, help="A frame's longer side.")
@click.option("--device", help="Where the encoder runs.  [default: cuda if there is one]")
@run_options
def score_ewmbench(
    truth: Path, predictions: tuple[str, ...], metrics: str, options: RunOptions, **network: Any
) -> None:
    """Score videos and hand tracks in EWMBench's folder layout.

    TRUTH holds <task>/<episode>/traj/traj.npy. Each of PREDICTIONS is one model's folder, as
    FOLDER[,id=NAME], and holds <task>/<episode>/<trial>/ with video/ and traj/traj.npy.
    """
    names = [name.strip() for name in metrics.split(",")]
    if unknown := [name for name in names if name not in _PARTS]:
        raise UsageError(f"--metrics takes {', '.join(_PARTS)}, not {unknown[0]!r}")
    parts = {part for name in names for part in _PARTS[name]}
    cards = [_cards.SCENE] * (VIDEO in parts) + [*_cards.FIELDS] * (TRACKS in parts)
    encoder, folder, settings = Dinov2(**network), TruthFolder(truth), {}
    models = [_model(spec, folder, parts) for spec in predictions]
    if VIDEO in parts and any(VIDEO not in model.skips for model in models):
        with encoder.on_device():  # A wrong device must fail before any work is done.
            described = encoder.description
        settings["encoder"] = {**described["notes"], "basis": described["basis"]}
    evaluation = Evaluation(
        task=folder,
        models=models,
        metrics=[folder_metric(card, encoder, models) for card in cards],
        kind="score-ewmbench",
        marks=False,
        settings=settings,
        registry=current_registry(),
    )
    execute(evaluation, options)


def _model(spec: str, truth: TruthFolder, parts: set[str]) -> ModelFolder:
    folder, options = (spec, {}) if Path(spec).exists() else parse_spec(spec)
    if unknown := sorted(set(options) - {"id"}):
        raise UsageError(f"{folder} takes the option id, not {unknown[0]!r}")
    name = Path(folder).absolute().name
    model_id = options.get("id") or name.removesuffix("_dataset") or name
    return ModelFolder(Path(folder), model_id, truth, parts)
