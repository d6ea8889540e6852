"""A batch plays all its episodes before the progress bar moves, so slow ones say where they are."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator

from tqdm import tqdm

EVERY = 10.0
"""Seconds between lines."""


class _NowAndThen(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._last = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() - self._last >= EVERY:
            tqdm.write(record.getMessage(), file=sys.stderr)
            self._last = time.monotonic()


@contextlib.contextmanager
def showing_steps() -> Iterator[None]:
    logger, handler = logging.getLogger(__package__), _NowAndThen()
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
