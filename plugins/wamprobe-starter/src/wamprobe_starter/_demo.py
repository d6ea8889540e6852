"""`wamprobe demo`."""

import click

from wamprobe import RunRecord
from wamprobe.cli import current_registry, describe_run, execute, run_options, wants_all
from wamprobe.plugin import Evaluation, RunOptions, format_model, format_overview
from wamprobe_core import DirectModel, ModelCapabilities, Prediction, Setup, TaskSpec
from wamprobe_core.plugin import Query


class HalfHearted(DirectModel):
    """A video model whose frames are flawless, and in which every action has half its effect."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities("pretty-video", frames=True)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        (view,) = setup.views
        return Prediction(frames=query.chunk.futures(query.actions / 2, [view]).frames[view])


@click.command()
@click.option("--contexts", default=24, show_default=True, help="Start states to try.")
@click.option("--seed", default=0, show_default=True)
@run_options
def demo(contexts: int, seed: int, options: RunOptions) -> None:
    """Probe a video that looks right and moves wrong, beside the reference models."""
    registry = current_registry()
    models = [HalfHearted(), *registry.references()]
    evaluation = Evaluation(
        task="blockpush", models=models, contexts=contexts, seed=seed, registry=registry
    )
    execute(evaluation, options, describe_run if wants_all() else _one_screen)


def _one_screen(record: RunRecord) -> str:
    (video, _), *references = record.typed.models.items()
    overview = format_overview(references, with_findings=False)
    return "\n\n".join([record.heading, format_model(record, video, advice=False), overview])
