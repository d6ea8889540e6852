"""The rules that all controllers of a closed-loop run share."""

import functools
import itertools
import math
import numbers
from typing import Any, Self

import attrs

from wamprobe_core import Control, ModelCapabilities, TaskSpec, UsageError
from wamprobe_core.plugin import LIMITS, suggest

PLANNERS = ("candidates", "cem")
CEM_POPULATION = 16
MAX_STEPS = 10_000
MAX_ITERATIONS = 1000
TIES = "the earliest candidate wins; scores within 1e-6 of the largest magnitude tie"
_CEM_ONLY = ("iterations", "elites", "sigma", "segments")
_STATED_IF_SET = ("ends_at_success", "own_interval")
"""These are recorded only when set, so that older runs, which lack them, still compare."""


@attrs.frozen(kw_only=True, slots=False)
class Contract:
    """The options of `closed-loop`, with the task's defaults filled in."""

    planner: str
    horizon: int
    steps: int
    prefix: int
    candidates: int
    tolerance: float | None
    full_windows: bool = False
    as_policy: bool = False
    iterations: int = 2
    elites: int = 4
    sigma: float = 0.5
    segments: int = 2
    ends_at_success: bool = False
    own_interval: bool = False
    """Whether a policy decides how many of its actions are executed, in place of `prefix`."""

    @classmethod
    def settle(cls, task: TaskSpec, planner: str = "candidates", **options: Any) -> Self:
        """The contract on this task. An option that is None takes its default."""
        if "simulator" not in task.provides:
            raise UsageError(f"closed loop needs a simulator, and task {task.name!r} has none")
        if not {"scorer", "returns"} & set(task.provides):
            raise UsageError(
                f"closed loop needs a scorer or a reward, and task {task.name!r} has neither"
            )
        if planner not in PLANNERS:
            raise UsageError(f"there is no planner {planner!r}; {suggest(planner, PLANNERS)}")
        given = {name: value for name, value in options.items() if value is not None}
        known = set(attrs.fields_dict(cls)) - {"horizon", "own_interval"}
        for name in given:
            if name not in known:
                raise UsageError(f"closed loop has no option {name!r}; {suggest(name, known)}")
            if name in _CEM_ONLY and planner != "cem":
                raise UsageError(f"{name} is an option of the planner cem, not of {planner}")
        control = task.control or Control(3 * task.horizon, max(1, task.horizon // 2), None)
        count = given.get("candidates", CEM_POPULATION if planner == "cem" else task.branches)
        _check_count("candidates", count, 2, LIMITS["branches"])
        ends_at_success = given.get("ends_at_success", control.ends_at_success)
        if ends_at_success and "success" not in task.provides:
            raise UsageError(f"task {task.name!r} has no success test to end an episode")
        defaults: dict[str, Any] = {
            "ends_at_success": ends_at_success,
            "own_interval": ends_at_success and "prefix" not in given,
            "steps": control.steps,
            "prefix": min(control.prefix, task.horizon),
            "candidates": count,
            "tolerance": control.tolerance,
            "elites": max(2, count // 4),
            "segments": min(2, task.horizon),
        }
        return cls(planner=planner, horizon=task.horizon, **{**defaults, **given})

    def __attrs_post_init__(self) -> None:
        _check_count("steps", self.steps, 1, MAX_STEPS)
        _check_count("prefix", self.prefix, 1, MAX_STEPS)
        _check_count("iterations", self.iterations, 1, MAX_ITERATIONS)
        _check_count("elites", self.elites, 2, self.candidates, ", the number of candidates")
        _check_count("segments", self.segments, 1, self.horizon, ", the task's horizon")
        if not 0 < self.sigma < math.inf:
            raise UsageError(f"sigma must be a number above 0, not {self.sigma}")
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise UsageError(f"tolerance must be a number, 0 or more, not {self.tolerance}")
        if self.full_windows and self.steps < self.horizon:
            raise UsageError(f"full windows need at least {self.horizon} steps, the task's horizon")

    @functools.cached_property
    def rounds(self) -> dict[int, int]:
        """For each step at which a planner chooses, how many actions of its plan are executed."""
        last = self.steps - self.horizon if self.full_windows else self.steps
        starts = [*range(0, last, min(self.prefix, self.horizon)), *[last] * self.full_windows]
        return {step: end - step for step, end in itertools.pairwise([*starts, self.steps])}

    def window(self, step: int) -> int:
        """How many actions of each candidate are scored at `step`. It shrinks near the end."""
        return min(self.horizon, self.steps - step)

    def interval(self, policy: ModelCapabilities) -> int | None:
        """How many actions of a policy's answer are executed at most; None means all."""
        return policy.replan_after if self.own_interval else self.prefix

    def check_planner(self, model: ModelCapabilities) -> None:
        """Refuse a model that could plan only with other options."""
        if self.prefix > self.horizon:
            raise UsageError(
                f"model {model.model_id!r} plans, so the prefix must be at most {self.horizon}, "
                f"the task's horizon, not {self.prefix}"
            )
        if cut := [window for window in map(self.window, self.rounds) if window % model.stride]:
            raise UsageError(
                f"model {model.model_id!r} has a stride of {model.stride}, so it cannot score the "
                f"last {cut[0]} steps of an episode; pass --full-windows, or make --steps and "
                f"--prefix multiples of {model.stride}"
            )

    def to_dict(self) -> dict[str, Any]:
        """The contract as the run record states it."""
        unused = [name for name in _STATED_IF_SET if not getattr(self, name)]
        unused += () if self.planner == "cem" else _CEM_ONLY
        stated = attrs.asdict(self, filter=lambda field, _: field.name not in unused)
        return {**stated, "windows": list(map(self.window, self.rounds)), "ties": TIES}


def _check_count(name: str, value: int, low: int, high: int, why: str = "") -> None:
    if not isinstance(value, numbers.Integral) or not low <= value <= high:
        raise UsageError(f"{name} must be a whole number from {low} to {high:,}{why}, not {value}")
