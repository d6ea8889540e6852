"""WAMProbe's findings: where a model's error lies, and its cause if undoing that helps."""

from collections.abc import Iterator, Sequence
from functools import partial

from wamprobe_core import Diagnosis, Factory, Reader, hookimpl

from . import frames

_DIAGNOSES = {
    "causal": ("_states", "causal", "ignored actions, wrong wiring, drift and leaks"),
    "rotations": ("_rotations", "state", "rotations in another order or unit"),
    "latent-scale": ("_latent_scale", "latent", "scaled latents"),
    "reward": ("_rewards", "reward", "scaled rewards"),
    "cost": ("_cost", "ranking", "a bad cost, or a bad predictor"),
    "actions-clipped": ("_policy", "policy", "actions beyond the task's limits"),
    "control": ("_control", "closed_loop_oracle_gap", "control that is no better than random"),
    "optimism": ("_optimism", "optimism", "success inside the model where the simulator fails"),
}
"""The module, the pack or metric that it explains, and a summary."""


@hookimpl
def wamprobe_findings(readers: Sequence[Reader]) -> Iterator[Factory]:
    for name, (module, pack, summary) in _DIAGNOSES.items():
        yield Factory(name, f"{__name__}.{module}:DIAGNOSIS", summary, (pack,))
    yield Factory("logs", partial(_of_logs, readers), "ignored actions on a log", ("logs",))
    for reader in sorted(readers, key=lambda reader: reader.unit != "position"):
        summary = "faults of the read positions"
        yield Factory(f"causal-{reader.name}", partial(_of_reader, reader), summary, (reader.name,))
    yield from frames.factories()


def _of_logs(readers: Sequence[Reader]) -> Diagnosis:
    from ._logs import diagnosis

    return diagnosis(readers)


def _of_reader(reader: Reader) -> Diagnosis:
    from ._read import diagnosis

    return diagnosis(reader)
