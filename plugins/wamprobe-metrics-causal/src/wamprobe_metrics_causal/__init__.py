"""WAMProbe's causal pack: action dependence, probes, state error, ranking and findings."""

from collections.abc import Iterator, Sequence
from functools import partial

from wamprobe_core import Diagnosis, Factory, Metric, Reader, SetMetric, TaskDiagnostic, hookimpl


@hookimpl
def wamprobe_metrics(readers: Sequence[Reader]) -> Iterator[Factory]:
    from . import (
        _accuracy,
        _cost,
        _dependence,
        _diagnostics,
        _probes,
        _ranking,
        _readers,
        _rewards,
        _rotations,
    )
    from ._spaces import FRAMES, LATENTS, SPACES, STATES

    packs: list[tuple[str, Sequence[Metric | SetMetric | TaskDiagnostic]]] = [
        ("state", [*_dependence.metrics(STATES), *_accuracy.METRICS, *_diagnostics.DIAGNOSTICS]),
        ("state", [_rotations.METRIC]),
        ("ranking", _ranking.METRICS),
        ("ranking", _cost.METRICS),
        ("reward", _rewards.METRICS),
        ("pixel-causal", _dependence.metrics(FRAMES)),
        ("latent", _dependence.metrics(LATENTS)),
        ("probes", [metric for space in SPACES for metric in _probes.metrics(space)]),
    ]
    for pack, members in packs:
        for member in members:
            yield _listed(member, "causal", pack)
    for reader in readers:
        for member in _readers.metrics(reader):
            yield _listed(member, reader.name)


def _listed(member: Metric | SetMetric | TaskDiagnostic, *packs: str) -> Factory:
    summary = member.card.definition.partition(". ")[0].removesuffix(".")
    return Factory(member.card.name, member, summary, packs)


@hookimpl
def wamprobe_findings(readers: Sequence[Reader]) -> Iterator[Factory]:
    yield Factory(
        "causal",
        f"{__name__}._findings:DIAGNOSIS",
        "ignored actions, wrong direction, size, timing, axes or start, drift and leaks",
        packs=("causal",),
    )
    yield Factory(
        "rotations",
        f"{__name__}._rotation_faults:DIAGNOSIS",
        "rotations in another order or unit",
        packs=("state",),
    )
    yield Factory(
        "latent-scale", f"{__name__}._latent_scale:DIAGNOSIS", "scaled latents", packs=("latent",)
    )
    yield Factory("reward", f"{__name__}._rewards:DIAGNOSIS", "scaled rewards", packs=("reward",))
    yield Factory(
        "cost", f"{__name__}._cost:DIAGNOSIS", "a bad cost, or a bad predictor", packs=("ranking",)
    )
    # Of two readers that see one fault, the first speaks, and the task's own axes say most.
    for reader in sorted(readers, key=lambda reader: reader.unit != "position"):
        build = partial(_reader_diagnosis, reader)
        yield Factory(
            f"causal-{reader.name}", build, "faults of the read positions", (reader.name,)
        )


def _reader_diagnosis(reader: Reader) -> Diagnosis:
    from ._read_findings import diagnosis

    return diagnosis(reader)


@hookimpl
def wamprobe_rules(readers: Sequence[Reader]) -> Iterator[Factory]:
    from ._verdict import RULES, reader_rules

    yield Factory("causal", RULES)
    for reader in readers:
        yield Factory(f"causal-{reader.name}", reader_rules(reader))
