"""Which extra of the default install brings a name that is missing."""

from wamprobe.plugin import Hint

EXTRAS: dict[str, dict[str, tuple[str, ...]]] = {
    "gym": {"tasks": ("reacher", "pusher", "pusht", "fetch-push", "fetch-pick")},
    "gymnasium": {"tasks": ("gym",)},
    "libero": {"tasks": ("libero",)},
    "swm": {"tasks": ("swm-pusht", "swm-tworoom"), "adapters": ("swm",)},
    "torch": {"adapters": ("torch",)},
    "starwam": {"adapters": ("starwam",)},
    "logs": {"tasks": ("log",), "metrics": ("logs",)},
    "perceptual": {"metrics": ("perceptual", "lpips_vgg", "fvd")},
    "ray": {"executors": ("ray",)},
    "ewmbench": {
        "metrics": ("ewmbench", "scene_consistency", "dynamic_consistency"),
        "commands": ("score-ewmbench",),
    },
}


def _advise(kind: str, subject: object) -> str | None:
    if hasattr(subject, "forward"):
        return "wrap a torch module in TorchAdapter, or use --model torch,module=..."
    for extra, names in EXTRAS.items():
        if subject in names.get(kind, ()):
            return f"in your clone of WAMProbe, run: pip install '.[{extra}]'"
    return None


HINT = Hint(_advise)
