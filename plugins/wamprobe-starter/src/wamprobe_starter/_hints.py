"""Hints for a name that cannot be loaded, such as the extra that installs it."""

import os
import re

from wamprobe_core.plugin import Hint

EXTRAS = [
    ("gym", "tasks", "reacher|pusher|pusht|fetch-push|fetch-pick"),
    ("gymnasium", "tasks", "gym"),
    ("libero", "tasks", "libero"),
    ("swm", "tasks", "swm-pusht|swm-tworoom"),
    ("swm", "adapters", "swm"),
    ("torch", "adapters", "torch"),
    ("starwam", "adapters", "starwam"),
    ("logs", "tasks", "log"),
    ("logs", "metrics", "logs|(motion_|read_)?borrowed_effect_(gain|direction)"),
    ("logs", "metrics", "(motion_|read_|pixel_|latent_)?logged_action_preference"),
    ("perceptual", "metrics", "perceptual|lpips_vgg|fvd"),
    ("ray", "executors", "ray"),
    ("ewmbench", "metrics", "ewmbench|scene_consistency|dynamic_consistency(_moving)?"),
    ("ewmbench", "metrics", "(velocity|acceleration)_wasserstein"),
    ("ewmbench", "commands", "score-ewmbench"),
]
"""An extra, a kind of thing that it brings, and a regular expression for their names."""


def _advise(kind: str, subject: object) -> str | None:
    if hasattr(subject, "forward"):
        return "wrap a torch module in TorchAdapter, or use --model torch,module=..."
    for extra, brings, names in EXTRAS:
        if brings == kind and isinstance(subject, str) and re.fullmatch(names, subject):
            install = f"in your clone of WAMProbe, run: pip install '.[{extra}]'"
            return f"it comes with the extra {extra}, so {install}"
    if kind == "adapters" and subject in ("http", "https"):
        return "a served model's address is ws://HOST:PORT"
    if kind == "tasks" and os.path.exists(path := str(subject).removeprefix("log,")):  # noqa: PTH110
        return f"to probe a model on recorded episodes, write log,path={path}"
    return None


HINT = Hint(_advise)
