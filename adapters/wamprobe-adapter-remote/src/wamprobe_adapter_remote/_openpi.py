"""A plain openpi policy server: one observation in, one action chunk out."""

from typing import Any, Literal

import attrs
import numpy as np
from PIL import Image, ImageOps

from wamprobe_core import Array, Batch, ModelCapabilities, Prediction, TaskSpec, UsageError
from wamprobe_core.plugin import Cost, check_limit

from ._link import Link
from ._protocol import check_figure

_FLIPS = {"none": (1, 1), "horizontal": (1, -1), "vertical": (-1, 1), "both": (-1, -1)}
_LIBERO_DRAWN, _LIBERO_SENT = 256, 224
_REPLAN_AFTER = 5


@attrs.frozen(kw_only=True)
class OpenpiLayout:
    """How a request is laid out. The defaults are openpi's for LIBERO; `none` drops a field."""

    images: str = "auto"
    """`CAMERA:FIELD,...`. By default the main camera, and a wrist camera if there is one."""
    size: int | None = None
    """The side at which images are drawn. By default 256 on LIBERO, and else the task's."""
    resize: int | None = None
    """The side at which they are sent. By default 224 on LIBERO without `size`, else as drawn."""
    flip: Literal["auto", "none", "horizontal", "vertical", "both"] = "auto"
    """Applied to upright frames. By default `horizontal` on LIBERO, and else `none`."""
    state: Literal["auto", "proprio", "observation", "state"] = "auto"
    """The `Batch` field to send. By default `proprio`, or `observation` if that is empty."""
    prompt: str = ""
    """In place of the task's instruction."""
    state_field: str | None = "observation/state"
    prompt_field: str | None = "prompt"
    goal_field: str | None = None
    actions_field: str = "actions"

    def __attrs_post_init__(self) -> None:
        if self.resize is not None:
            check_limit("frame side", self.resize)

    def image_fields(self, task: TaskSpec) -> dict[str, str]:
        """The camera for each image field."""
        if self.images.lower() == "none":
            return {}
        if self.images == "auto":
            cameras = list(task.cameras)
            wrists = [name for name in cameras[1:] if "wrist" in name or "hand" in name]
            names = ("observation/image", "observation/wrist_image")
            return dict(zip(names, cameras[:1] + wrists, strict=False))
        pairs = [[word.strip() for word in item.split(":", 1)] for item in self.images.split(",")]
        if not all(len(pair) == 2 and all(pair) for pair in pairs):
            raise UsageError(f"images must look like CAMERA:FIELD,CAMERA:FIELD, not {self.images}")
        return {field: camera for camera, field in pairs}

    def on(self, task: TaskSpec) -> "OpenpiLayout":
        """This layout, with the defaults that depend on the task filled in."""
        layout, libero = self, task.name.startswith("libero")
        if self.flip == "auto":
            # LIBERO renders upside down and openpi rotates that by 180°: upright, but mirrored.
            layout = attrs.evolve(layout, flip="horizontal" if libero else "none")
        if libero and self.size is None:
            layout = attrs.evolve(layout, size=_LIBERO_DRAWN, resize=self.resize or _LIBERO_SENT)
        return layout


class OpenpiPolicy:
    """An openpi policy. It takes no seed, NFE or candidates, so metrics that need them skip it."""

    def __init__(self, link: Link, task: TaskSpec, layout: OpenpiLayout) -> None:
        self._link = link
        self._layout = layout = layout.on(task)
        self._images = layout.image_fields(task)
        self.capabilities = ModelCapabilities(
            "openpi",
            actions=True,
            cameras=dict.fromkeys(self._images.values()),
            frame_size=layout.size,
            wants_state=layout.state == "state",
            action_conditioned=False,
            stochastic=True,
            deterministic_seed=False,
            max_batch=1,
            replan_after=_REPLAN_AFTER,
        )
        self.provenance = {"openpi": {**attrs.asdict(layout), "images": self._images}}

    def predict(self, batch: Batch) -> Prediction:
        replies = [self._link.ask(self._request(batch, row)) for row in range(len(batch))]
        field = self._layout.actions_field
        for reply in replies:
            if field not in reply:
                raise UsageError(
                    f"the reply of {self._link.server} has no {field!r}, only {list(reply)}; "
                    "name the right field with actions_field=NAME"
                )
        with self._link.reading():
            cost = None
            if all("server_timing" in reply for reply in replies):
                times = [check_figure(reply["server_timing"]["infer_ms"]) for reply in replies]
                cost = Cost(sum(times) / 1000)
            return Prediction(actions=[reply[field] for reply in replies], cost=cost)

    def _request(self, batch: Batch, row: int) -> dict[str, Any]:
        layout = self._layout
        down, across = _FLIPS[layout.flip]
        usual = batch.proprio if batch.proprio.size else batch.observation
        states = usual if layout.state == "auto" else getattr(batch, layout.state)
        fields = {
            layout.state_field: states[row],
            layout.prompt_field: layout.prompt or batch.instructions[row],
            layout.goal_field: batch.goal[row],
        }
        for field, camera in self._images.items():
            frame = batch.frames[camera][row, -1, ::down, ::across]
            fields[field] = _resized(frame, layout.resize) if layout.resize else frame
        return {field: value for field, value in fields.items() if field}


def _resized(frame: Array, side: int) -> Array:
    """`frame[H,W,3]` in a black square, by the filter that openpi's clients use."""
    return np.asarray(ImageOps.pad(Image.fromarray(frame), (side, side), Image.Resampling.BILINEAR))
