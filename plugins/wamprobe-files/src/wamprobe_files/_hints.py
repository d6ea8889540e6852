"""The words of a refusal that offers ways out."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from wamprobe_core import UsageError

SAMPLED_CONTEXTS = 8
"""So many contexts are read to try a hint."""
WORSE = 2.0
"""A hint is withheld if another leaves this many times less squared error."""


@attrs.frozen
class Advisor:
    """Writes options as the user should type them.

    Where several sets are scored together, an option for one must follow its `path`.
    """

    path: Path | None = None

    def typed(self, options: Mapping[str, object]) -> str:
        own = {key: value for key, value in options.items() if self.path and key != "steps"}
        words = [f"--{key.replace('_', '-')} {options[key]}" for key in options if key not in own]
        words = [word.replace("drop-first False", "keep-first") for word in words]
        if own:
            pairs = [f"{key}={str(value).lower()}" for key, value in own.items()]
            words.insert(0, ",".join([str(self.path), *pairs]))
        return " ".join(word.removesuffix(" True") for word in words)


def refusal(problem: str, hints: Sequence[str]) -> UsageError:
    """Each hint continues the word "If"."""
    return UsageError("\n  If ".join([f"{problem}.", *hints]))
