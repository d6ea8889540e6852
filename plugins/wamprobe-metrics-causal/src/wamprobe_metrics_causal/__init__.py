"""WAMProbe's causal pack: action dependence, probes, state error and ranking."""

from collections.abc import Iterator, Sequence

from wamprobe_core import Factory, Metric, Reader, SetMetric, TaskDiagnostic, hookimpl


@hookimpl
def wamprobe_metrics(readers: Sequence[Reader]) -> Iterator[Factory]:
    from . import _accuracy, _dependence, _probes, _ranking, _readers, _relative, _rewards, _samples
    from ._diagnostics import DIAGNOSTICS
    from ._endings import DIVERGED, TERMINATION
    from ._spaces import FRAMES, LATENTS, SPACES, STATES

    packs: list[tuple[str, Sequence[Metric | SetMetric | TaskDiagnostic]]] = [
        ("state", [*_dependence.metrics(STATES), *_accuracy.METRICS, *DIAGNOSTICS]),
        ("state", [*_relative.METRICS, TERMINATION, *_samples.METRICS]),
        ("ranking", [*_ranking.METRICS, *_ranking.COST_METRICS]),
        ("reward", _rewards.METRICS),
        ("pixel-causal", _dependence.metrics(FRAMES)),
        ("latent", _dependence.metrics(LATENTS)),
        ("probes", [metric for space in SPACES for metric in _probes.metrics(space)]),
    ]
    for pack, members in packs:
        for member in members:
            yield _listed(member, "causal", pack)
    yield _listed(DIVERGED, "causal", "state", "latent")
    for reader in readers:
        for member in _readers.metrics(reader):
            yield _listed(member, reader.name)


def _listed(member: Metric | SetMetric | TaskDiagnostic, *packs: str) -> Factory:
    summary = member.card.definition.partition(". ")[0].removesuffix(".")
    if member.card.name.endswith("best_of_n_fde"):  # It misleads, so no pack brings it along.
        return Factory(member.card.name, member, summary, default=False)
    return Factory(member.card.name, member, summary, packs)


@hookimpl
def wamprobe_rules(readers: Sequence[Reader]) -> Iterator[Factory]:
    from ._verdict import RULES, reader_rules

    yield Factory("causal", RULES)
    for reader in readers:
        yield Factory(f"causal-{reader.name}", reader_rules(reader))
