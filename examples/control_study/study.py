"""What is compared, and the runs that measure it. Finished runs are kept."""

import functools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import attrs

import wamprobe
from wamprobe import RunRecord
from wamprobe.plugin import metric_name, writing_to
from wamprobe_closedloop import closed_loop

from .zoo import Zoo

METRICS = {
    "state": ("state_fde", "action_dependence", "effect_direction/object", "top1_regret"),
    "video": (
        *("psnr", "ssim", "lpips_vgg"),
        *("motion_error", "motion_effect_direction", "read_effect_direction/object"),
    ),
}
"""The ten metrics. They were named before any of them was computed for these models."""
OFFLINE_SEED, CONTROL_SEED = 1, 2
_SLOW = "lpips_vgg"


@attrs.frozen
class Arm:
    """One kind of model on one task, with the number of contexts for each purpose."""

    task: str
    kind: Literal["state", "video"]
    training: int
    offline: int
    control: int
    reference: int
    """Contexts on which the best model also meets the simulator's planner, which is slow."""
    effort: float = 1
    """The factor on each model's training steps."""
    metrics: tuple[str, ...] = attrs.field()

    @metrics.default
    def _named(self) -> tuple[str, ...]:
        return METRICS[self.kind]

    @property
    def name(self) -> str:
        return f"{self.task}-{self.kind}"


ARMS = (
    Arm("blockpush", "state", 600, 100, 200, 200),
    Arm("pusht", "state", 600, 100, 120, 30),
    Arm("fetch-push", "state", 300, 100, 120, 12, effort=3),
    Arm("blockpush", "video", 200, 30, 300, 300),
    Arm("pusht", "video", 600, 30, 300, 100),
)


@attrs.frozen
class Runs:
    arm: Arm
    offline: list[RunRecord]
    control: RunRecord
    reference: RunRecord


def run_arm(arm: Arm, output: Path) -> Runs:
    folder = output / arm.name
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with closing(wamprobe.load_task(arm.task)) as task:
        zoo = Zoo(task, folder, arm.training, arm.effort)
        models: list[Any] = zoo.state_models() if arm.kind == "state" else zoo.video_models()
        planners = models if arm.kind == "state" else list(map(zoo.planner, models))
        # Offline regret is taken among the task's candidates, so state models plan with others.
        planner = "cem" if arm.kind == "state" else "candidates"
        play = functools.partial(
            closed_loop, task=task, seed=CONTROL_SEED, planner=planner, curve=0
        )
        control = _kept(folder / "control", play, planners, contexts=arm.control, baselines=False)
        best = max(planners, key=lambda model: mean_return(control, model.capabilities.model_id))
        reference = _kept(folder / "reference", play, best, contexts=arm.reference)

        probe = functools.partial(
            wamprobe.evaluate, task=task, contexts=arm.offline, seed=OFFLINE_SEED
        )
        quick = [metric_name(key) for key in arm.metrics if key != _SLOW]
        offline = [_kept(folder / "offline", probe, models, metrics=quick)]
        if _SLOW in arm.metrics:
            last_frames = [attrs.evolve(model, stride=task.spec.horizon) for model in models]
            offline.append(_kept(folder / _SLOW, probe, last_frames, metrics=_SLOW))
    return Runs(arm, offline, control, reference)


def mean_return(record: RunRecord, model: str) -> float:
    return record.metric("closed_loop_return", model).value


def _kept(folder: Path, run: Callable[..., RunRecord], models: Any, **options: Any) -> RunRecord:
    """An unfinished run is continued."""
    if not (folder / "summary.json").exists():
        run(models, output=folder, progress=True, continue_=True, **options)
    return RunRecord.load(folder)
