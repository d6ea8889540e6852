"""Ready-made tasks on a Gymnasium MuJoCo environment."""

import functools
from typing import Any, ClassVar

import numpy as np

from wamprobe_core import Array, Contexts, View

from ._base import ReadyMadeTask
from ._imports import import_quietly
from ._renderer import Renderer, draw_plainly
from ._snapshot import MujocoSnapshot


class MujocoTask(ReadyMadeTask):
    """Steps the bare environment, whose wrappers would only add a time limit."""

    simulators: ClassVar[tuple[str, ...]] = ("mujoco", "gymnasium")
    environment: ClassVar[tuple[str, str]]
    """The module and the class."""
    segment_bodies: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """The bodies that make up each of the spec's `segments`."""
    observation: Any

    @functools.cached_property
    def env(self) -> Any:
        module, name = self.environment
        env = getattr(import_quietly(module), name)()
        self.prepare(env)
        return env

    def prepare(self, env: Any) -> None:
        draw_plainly(env.model)

    @functools.cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.env.model)

    def reset(self, rng: np.random.Generator) -> None:
        self.observation, _ = self.env.reset(seed=int(rng.integers(2**31)))

    def step(self, action: Array) -> None:
        self.observation = self.env.step(np.asarray(action, dtype=np.float64))[0]

    def save(self) -> Any:
        return MujocoSnapshot.take(self.env.model, self.env.data)

    def restore(self, saved: Any) -> None:
        saved.restore(self.env.model, self.env.data)

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        return self.renderer.draw(self.env.data, self.views[camera], size)

    def segment(self, contexts: Contexts, view: View) -> Array:
        labels = np.zeros((len(contexts), *view.size), np.uint8)
        for row, frame in enumerate(labels):
            self.restore_context(contexts, row)
            shown = self.renderer.bodies(self.env.data, self.views[view.camera], view.size)
            for label, names in enumerate(self.segment_bodies, start=1):
                frame[np.isin(shown, [self.env.model.body(name).id for name in names])] = label
        return labels

    def touching(self, geom: int) -> set[int]:
        """The bodies in contact with a geom."""
        bodies = self.env.model.geom_bodyid
        pairs = self.env.data.contact.geom.tolist()
        return {int(bodies[a + b - geom]) for a, b in pairs if geom in (a, b)}

    def close(self) -> None:
        for name in ("renderer", "env"):
            if name in vars(self):
                vars(self).pop(name).close()
