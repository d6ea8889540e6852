"""Text for the terminal, and progress on the standard error stream."""

import sys
from typing import Any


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
