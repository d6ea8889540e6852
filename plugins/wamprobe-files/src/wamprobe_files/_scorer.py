"""A stored task that takes its scorer from the live task that was exported."""

import functools
import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe import load_task
from wamprobe.plugin import parse_spec, scrub
from wamprobe_core import Array, Registry, Task, TaskSpec, UsageError
from wamprobe_core.plugin import Scoring, blame

from ._stored_task import StoredTask
from ._truth import Truth

_CHECKED_CONTEXTS = 16
# No dot, colon or slash outside a number, so that no option can name a module, a file or a URL.
_PLAIN = re.compile(r"[\w -]*|[-+]?\d*\.\d+(e[-+]?\d+)?", re.ASCII)


def describe_scorer(given: str | Task, spec: TaskSpec) -> dict[str, Any]:
    """The `scorer` entry of `suite.json`."""
    settings = {**spec.options, "horizon": spec.horizon, "branches": spec.branches}
    name, options, specs = spec.name, {key: str(value) for key, value in settings.items()}, []
    if isinstance(given, str):
        (name, options), specs = parse_spec(given), [given]
    return {"task": scrub(Path(name).name, specs), "options": scrub(options, specs)}


def named_scorer(entry: dict[str, Any], registry: Registry) -> str:
    """The task of that entry. A suite may come from anyone, so it must be an installed one."""
    name, options = entry["task"], entry["options"]
    if name not in registry.names("tasks") or not _PLAIN.fullmatch(name):
        raise UsageError(f"{name!r} is no installed task")
    for key, value in options.items():
        if not key.isidentifier() or not _PLAIN.fullmatch(value):
            raise UsageError(f"its option {key!r} is no plain word or number")
    return ",".join([name, *(f"{key}={value}" for key, value in options.items())])


class ScoringTask(StoredTask):
    """Stored truth, with the scorer and the layout of observations of the task `source`."""

    def __init__(self, truth: Truth, source: str | Task, registry: Registry) -> None:
        super().__init__(truth)
        self._source, self._registry = source, registry
        try:
            self.spec = self._with_scorer(self._live)
        except BaseException:
            self.close()
            raise

    @functools.cached_property
    def _live(self) -> Task:
        """The live task, which each process builds when it first needs it."""
        return load_task(self._source, self._registry)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_live"}

    def close(self) -> None:
        if (live := vars(self).pop("_live", None)) and live is not self._source:
            live.close()

    def score(self, states: Array, goal: Array) -> Array:
        return self._live.using(Scoring).score(states, goal)

    def state_from_observation(self, observations: Array) -> Array:
        return self._live.state_from_observation(observations)

    def _with_scorer(self, task: Task) -> TaskSpec:
        data, provides, name = self.truth.suite.data, self.spec.provides, task.spec.name
        same = data.get("fingerprint") in (None, task.fingerprint(int(data.get("seed", 0))))
        if not same or _layout(task.spec) != _layout(self.spec):
            raise UsageError(f"the task {name!r} here is not the one that was exported")
        if "scorer" in task.spec.provides and "returns" in provides:
            rows = np.arange(min(len(self.truth.ids), _CHECKED_CONTEXTS))
            with blame(f"the scorer of task {name!r}"):
                returns = self.score(self._numbers("states", rows), self._numbers("goal", rows))
            if not np.allclose(returns, self._numbers("returns", rows), rtol=1e-6, atol=1e-9):
                raise UsageError(f"the scorer of {name!r} gives other true returns")
            provides = (*provides, "scorer")
        return attrs.evolve(
            self.spec,
            provides=provides,
            scorer_groups=task.spec.scorer_groups,
            observed_groups=task.spec.observed_groups,
            observation_size=task.spec.observation_size,
        )


def _layout(spec: TaskSpec) -> list[object]:
    """What a scorer relies on. A suite may hold as `other` what its task calls a rotation."""
    return [
        (group.name, group.indices) if group.is_rotation or group.kind == "other" else group
        for group in spec.state_groups
    ]
