"""Text for the terminal, and progress on the standard error stream."""

import sys
import time
from typing import Any

NOTE_EVERY = 10.0
"""Seconds between two notes from within one chunk."""


def printable(text: str) -> str:
    """Users' text with line breaks and terminal controls spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def progress_bar(label: str, total: int, shown: bool, done: int = 0) -> Any:
    """A tqdm bar over contexts. It writes seldom where the stream is a log file."""
    from tqdm import tqdm

    interval = 0.1 if sys.stderr.isatty() else 5
    return tqdm(
        desc=printable(label),
        total=total,
        initial=done,
        unit=" contexts",
        disable=not shown,
        mininterval=interval,
    )


class Notes:
    """Prints progress from within one chunk, at most every `NOTE_EVERY` seconds."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, text: str) -> None:
        if time.monotonic() - self._last >= NOTE_EVERY:
            from tqdm import tqdm

            tqdm.write(printable(text), file=sys.stderr)
            self._last = time.monotonic()
