"""The `score-ewmbench` command."""

from collections.abc import Sequence
from pathlib import Path

import click

from wamprobe.cli import current_registry, execute, run_options
from wamprobe.plugin import Evaluation, RunOptions, parse_spec
from wamprobe_core import Metric, UsageError

from ._dinov2 import DEFAULT_CHECKPOINT, DEFAULT_SIZE, Dinov2
from ._folder_metrics import motion_metrics, scene_metric
from ._layout import TRACKS, VIDEO
from ._stored import ModelFolder, TruthFolder

_PARTS = {
    "ewmbench": {VIDEO, TRACKS},
    "scene_consistency": {VIDEO},
    "dynamic_consistency": {TRACKS},
}


@click.command("score-ewmbench")
@click.argument("truth", type=Path)
@click.argument("predictions", nargs=-1, required=True)
@click.option(
    "--metrics",
    default="scene_consistency,dynamic_consistency",
    show_default=True,
    metavar="A,B",
    help="One of the two, or both.",
)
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
    truth: Path,
    predictions: tuple[str, ...],
    metrics: str,
    checkpoint: str,
    size: int,
    device: str | None,
    options: RunOptions,
) -> None:
    """Score videos and hand tracks in EWMBench's folder layout.

    TRUTH holds <task>/<episode>/traj/traj.npy. Each of PREDICTIONS is one model's folder, as
    FOLDER[,id=NAME], and holds <task>/<episode>/<trial>/ with video/ and traj/traj.npy.
    """
    parts = _wanted_parts(metrics)
    encoder = Dinov2(checkpoint, size, device)
    folder = TruthFolder(truth)
    models = [_model(spec, folder.ids, parts) for spec in predictions]
    chosen: list[Metric] = []
    if VIDEO in parts:
        chosen.append(scene_metric(encoder, models))
    if TRACKS in parts:
        chosen += motion_metrics(folder, models)
    settings = {}
    if any(model.videos for model in models):
        with encoder.on_device():  # A wrong device must fail before any work is done.
            settings["encoder"] = {**encoder.notes, "basis": encoder.basis}
    evaluation = Evaluation(
        task=folder,
        models=models,
        metrics=chosen,
        kind="score-ewmbench",
        marks=False,
        settings=settings,
        registry=current_registry(),
    )
    execute(evaluation, options)


def _wanted_parts(metrics: str) -> set[str]:
    names = [name.strip() for name in metrics.split(",")]
    if unknown := [name for name in names if name not in _PARTS]:
        raise UsageError(f"--metrics takes {', '.join(_PARTS)}, not {unknown[0]!r}")
    return {part for name in names for part in _PARTS[name]}


def _model(spec: str, episodes: Sequence[str], parts: set[str]) -> ModelFolder:
    folder, options = (spec, {}) if Path(spec).exists() else parse_spec(spec)
    if unknown := sorted(set(options) - {"id"}):
        raise UsageError(f"{folder} takes the option id, not {unknown[0]!r}")
    name = Path(folder).absolute().name
    model_id = options.get("id") or name.removesuffix("_dataset") or name
    return ModelFolder(Path(folder), model_id, episodes, parts)
