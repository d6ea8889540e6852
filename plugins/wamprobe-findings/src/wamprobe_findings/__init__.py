"""WAMProbe's findings: where a model's error lies, and its cause if undoing that works."""

import pkgutil
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from wamprobe_core import Factory, Reader, hookimpl


@hookimpl
def wamprobe_findings(readers: Sequence[Reader]) -> Iterator[Factory]:
    """Of two diagnoses that give the same finding, the earlier one reports it."""
    for name, place, summary, *packs in (
        ("leaks", "_leaks:DIAGNOSIS", "answers that depend on what should not matter", "causal"),
        ("causal", "_wiring:STATES", "wrong wiring, size, timing or truth", "causal", "logs"),
        ("camera-lag", "frames.timing:LAG", "a recording whose camera lags its state", "logs"),
        ("rotations", "_rotations:DIAGNOSIS", "rotations in another order or unit", "state"),
        ("latent-scale", "_scales:LATENTS", "scaled or collapsed latents", "latent"),
        ("reward", "_scales:REWARDS", "scaled rewards", "reward"),
        ("cost", "_choices:DIAGNOSIS", "reversed scores, a bad cost or a bad predictor", "ranking"),
        ("actions-clipped", "_control:ACTIONS", "actions beyond the task's limits", "policy"),
        ("control", "_control:TASK", "tasks that no planner can win", "closed_loop_oracle_gap"),
        ("optimism", "_control:OPTIMISM", "success that the simulator does not share", "optimism"),
        ("blank-frames", "frames.soundness:BLANK", "black or constant frames", "pixel"),
        ("frame-layout", "frames.placement:DIAGNOSIS", "a wrong camera, view or colour", "pixel"),
        ("frame-inputs", "frames.inputs:DIAGNOSIS", "input in other colours", "moving_error"),
        (
            "frame-looks",
            "frames.looks:DIAGNOSIS",
            "artefacts",
            "background_change",
            "missing_content",
        ),
        ("frame-timing", "frames.timing:DIAGNOSIS", "late or early frames", "pixel"),
        ("frame-contexts", "frames.order:OF_CONTEXTS", "clips of other contexts", "pixel"),
        ("frame-branches", "frames.order:OF_BRANCHES", "clips of other branches", "pixel"),
        ("frame-leak", "frames.soundness:LEAK", "true frames handed in as predictions", "pixel"),
        ("true-frames", "frames.soundness:TRUTH", "cuts and repeats in recorded frames", "pixel"),
    ):
        yield Factory(name, f"{__name__}.{place}", summary, tuple(packs))
    # Those that read positions in the task's own units go first.
    readers = sorted(readers, key=lambda reader: reader.unit != "position")
    names = [reader.name for reader in readers]
    for name, reader in zip(names, readers, strict=True):
        build = partial(_build, "_wiring:of_reader", reader, readers)
        yield Factory(f"causal-{name}", build, "faults of the read positions", (name,))
    build = partial(_build, "_wiring:of_reader", None, readers)
    yield Factory("frame-actions", build, "wrong actions, judged without a reader", ("pixel",))
    causal, coverage = ("causal", "logs", *names), ("coverage", *(f"{n}_coverage" for n in names))
    yield Factory("ignores-actions", f"{__name__}._response:DIAGNOSIS", "ignored actions", causal)
    build = partial(_build, "_calibration:diagnosis", coverage)
    yield Factory("calibration", build, "samples that spread too little or too much", coverage)
    yield Factory("where", f"{__name__}._where:DIAGNOSIS", "where the error lies")


def _build(name: str, *arguments: object) -> Any:
    return pkgutil.resolve_name(f"{__name__}.{name}")(*arguments)
