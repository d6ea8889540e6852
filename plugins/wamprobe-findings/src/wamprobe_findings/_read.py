"""The findings on positions, on what any reader sees."""

from functools import partial

import attrs

from wamprobe_core import Array, Case, Diagnosis, Finding, Reader, Trial
from wamprobe_metrics_causal.plugin import decode, decoded_setup

from ._states import positions
from ._states.support import FEWEST_CONTEXTS


def diagnosis(reader: Reader) -> Diagnosis:
    measure = partial(_measure, reader)
    return Diagnosis(partial(_judge, reader), measure, reader.requires, contexts=256)


def _measure(reader: Reader, trial: Trial) -> dict[str, Array]:
    return positions.measure(decode(reader, trial))


def _judge(reader: Reader, case: Case) -> list[Finding]:
    if case.contexts < FEWEST_CONTEXTS:
        return []
    seen = attrs.evolve(case, setup=decoded_setup(reader, case.setup))
    about = "frames" if "frames" in reader.requires or case.setup.lacks(["latents"]) else "latents"
    return [
        attrs.evolve(_ranked(reader, finding), about=about, confirms=True)
        for finding in positions.judge(seen, reader.title or f"the reader {reader.name!r}")
    ]


def _ranked(reader: Reader, finding: Finding) -> Finding:
    """Effects that are far too large in the task's own units fling things out of the picture."""
    if finding.id != "strong-effect" or reader.unit != "position":
        return finding
    return attrs.evolve(finding, precedence=1, explains=(*finding.explains, "object-vanishes"))
