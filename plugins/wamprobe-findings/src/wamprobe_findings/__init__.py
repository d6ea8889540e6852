"""WAMProbe's findings: where a model's error lies, and its cause if undoing that works."""

import pkgutil
from collections.abc import Iterator, Sequence
from functools import partial

from wamprobe_core import Diagnosis, Factory, Reader, hookimpl

from . import frames, where

_DIAGNOSES = {
    "leaks": ("_leaks:DIAGNOSIS", ("causal",), "answers that depend on what should not matter"),
    "causal": ("_wiring:STATES", ("causal", "logs"), "wrong wiring, size, timing, start or truth"),
    "camera-lag": ("_logs:DIAGNOSIS", ("logs",), "a recording whose camera lags its state"),
    "rotations": ("_rotations:DIAGNOSIS", ("state",), "rotations in another order or unit"),
    "latent-scale": ("_scales:LATENTS", ("latent",), "scaled or collapsed latents"),
    "reward": ("_scales:REWARDS", ("reward",), "scaled rewards"),
    "cost": ("_choices:DIAGNOSIS", ("ranking",), "reversed scores, a bad cost or a bad predictor"),
    "actions-clipped": ("_control:ACTIONS", ("policy",), "actions beyond the task's limits"),
    "control": ("_control:TASK", ("closed_loop_oracle_gap",), "tasks that no planner can win"),
    "optimism": ("_control:OPTIMISM", ("optimism",), "success that the simulator does not share"),
}
"""Where each is, the packs or metrics that it runs with, and a summary."""


@hookimpl
def wamprobe_findings(readers: Sequence[Reader]) -> Iterator[Factory]:
    for name, (place, packs, summary) in _DIAGNOSES.items():
        yield Factory(name, f"{__name__}.{place}", summary, packs)
    yield from frames.factories()
    # Only the first reader to see a fault reports it, so those in the task's units go first.
    readers = sorted(readers, key=lambda reader: reader.unit != "position")
    for reader in readers:
        build = partial(_build, "_wiring:of_reader", reader, readers)
        yield Factory(
            f"causal-{reader.name}", build, "faults of the read positions", (reader.name,)
        )
    build = partial(_build, "_wiring:of_frames", readers)
    yield Factory("frame-actions", build, "wrong actions, judged without a reader", ("pixel",))
    packs = ("causal", "logs", *(reader.name for reader in readers))
    yield Factory("ignores-actions", f"{__name__}._response:DIAGNOSIS", "ignored actions", packs)
    keys = ("coverage", *(f"{reader.name}_coverage" for reader in readers))
    build = partial(_build, "_calibration:diagnosis", keys)
    yield Factory("calibration", build, "samples that spread too little or too much", keys)
    yield from where.factories()


def _build(name: str, *arguments: object) -> Diagnosis:
    diagnosis: Diagnosis = pkgutil.resolve_name(f"{__name__}.{name}")(*arguments)
    return diagnosis
