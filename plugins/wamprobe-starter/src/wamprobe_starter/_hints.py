"""Hints for a name that cannot be loaded, such as the extra that installs it."""

import os

from wamprobe_core.plugin import Hint

_LOG_METRICS = (
    *(
        prefix + name
        for prefix in ("", "motion_", "read_")
        for name in ("borrowed_effect_gain", "borrowed_effect_direction")
    ),
    *(
        f"{prefix}logged_action_preference"
        for prefix in ("", "motion_", "read_", "pixel_", "latent_")
    ),
)
_EWMBENCH_METRICS = (
    "scene_consistency",
    "dynamic_consistency",
    "dynamic_consistency_moving",
    "velocity_wasserstein",
    "acceleration_wasserstein",
)

EXTRAS: dict[str, dict[str, tuple[str, ...]]] = {
    "gym": {"tasks": ("reacher", "pusher", "pusht", "fetch-push", "fetch-pick")},
    "gymnasium": {"tasks": ("gym",)},
    "libero": {"tasks": ("libero",)},
    "swm": {"tasks": ("swm-pusht", "swm-tworoom"), "adapters": ("swm",)},
    "torch": {"adapters": ("torch",)},
    "starwam": {"adapters": ("starwam",)},
    "logs": {"tasks": ("log",), "metrics": ("logs", *_LOG_METRICS)},
    "perceptual": {"metrics": ("perceptual", "lpips_vgg", "fvd")},
    "ray": {"executors": ("ray",)},
    "ewmbench": {"metrics": ("ewmbench", *_EWMBENCH_METRICS), "commands": ("score-ewmbench",)},
}


def _advise(kind: str, subject: object) -> str | None:
    if hasattr(subject, "forward"):
        return "wrap a torch module in TorchAdapter, or use --model torch,module=..."
    for extra, names in EXTRAS.items():
        if subject in names.get(kind, ()):
            return (
                f"it comes with the extra {extra}, so in your clone of WAMProbe, run: "
                f"pip install '.[{extra}]'"
            )
    if kind == "adapters" and subject in ("http", "https"):
        return "a served model's address is ws://HOST:PORT"
    if kind == "tasks" and os.path.exists(path := str(subject).removeprefix("log,")):  # noqa: PTH110
        return f"to probe a model on recorded episodes, write log,path={path}"
    return None


HINT = Hint(_advise)
