"""Ready-made tasks on a Gymnasium MuJoCo environment."""

import functools
from typing import Any, ClassVar

import numpy as np

from wamprobe_core import Array, Contexts, View

from ._renderer import Renderer
from ._snapshot import MujocoSnapshot
from .ready_made import ReadyMadeTask


class MujocoTask(ReadyMadeTask):
    simulators: ClassVar[tuple[str, ...]] = ("mujoco", "gymnasium")
    segment_bodies: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """The bodies that make up each of the spec's `segments`."""
    observation: Any

    def prepare(self, env: Any) -> None:
        """Drop shadows, reflections and multisampling, which cost a CPU up to 20 times the rest."""
        env.model.light_castshadow[:] = 0
        env.model.mat_reflectance[:] = 0
        env.model.vis.quality.offsamples = 0
        self._bodies = {env.model.body(number).name: number for number in range(env.model.nbody)}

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
                frame[np.isin(shown, [self._bodies[name] for name in names])] = label
        return labels

    def count_touching(self, body: str, others: tuple[str, ...]) -> int:
        """How many of the `others` are in contact with a body."""
        pairs = self.env.model.geom_bodyid[self.env.data.contact.geom].tolist()
        touching = {a + b - self._bodies[body] for a, b in pairs if self._bodies[body] in (a, b)}
        return sum(self._bodies[other] in touching for other in others)

    def close(self) -> None:
        if "renderer" in vars(self):
            vars(self).pop("renderer").close()
        super().close()
