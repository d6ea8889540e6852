"""WAMProbe's causal pack: action dependence, probes, state error, ranking and findings."""

from collections.abc import Iterator, Sequence

from wamprobe import Factory, Metric, TaskDiagnostic, hookimpl


@hookimpl
def wamprobe_metrics() -> Iterator[Factory]:
    from . import accuracy, dependence, diagnostics, probes, ranking
    from .spaces import FRAMES, LATENTS, SPACES, STATES

    packs: list[tuple[str, Sequence[Metric | TaskDiagnostic]]] = [
        ("state", [*dependence.metrics(STATES), *accuracy.METRICS, *diagnostics.DIAGNOSTICS]),
        ("ranking", ranking.METRICS),
        ("pixel-causal", dependence.metrics(FRAMES)),
        ("latent", dependence.metrics(LATENTS)),
        ("probes", [metric for space in SPACES for metric in probes.metrics(space)]),
    ]
    for pack, members in packs:
        for member in members:
            summary = member.card.definition.partition(". ")[0].removesuffix(".")
            yield Factory(member.card.name, member, summary, packs=("causal", pack))


@hookimpl
def wamprobe_findings() -> Iterator[Factory]:
    yield Factory(
        "causal",
        f"{__name__}.findings:DIAGNOSIS",
        "ignored actions, wrong direction, size, timing, axes or start, drift and leaks",
        packs=("causal",),
    )
