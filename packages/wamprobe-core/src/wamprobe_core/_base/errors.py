"""The ways a command can fail, each with its exit status."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class WAMProbeError(Exception):
    """An error whose message is written for the user."""

    exit_status = 2


class UsageError(WAMProbeError):
    """Bad usage or input."""


class PredictionError(UsageError):
    """A model's answer does not fit what it declared."""


class CheckError(WAMProbeError):
    """A gate or a conformance check failed."""

    exit_status = 1


class ModelError(WAMProbeError):
    """A model or simulator raised; its own exception is the cause."""

    exit_status = 3
    traceback_text = ""
    """The cause's traceback, as text so that it survives the trip from a worker."""


@contextmanager
def blame(who: str) -> Iterator[None]:
    """Attribute whatever foreign code raises to `who`."""
    try:
        yield
    except WAMProbeError:
        raise
    except (Exception, SystemExit) as error:
        failure = ModelError(f"{who} failed: {type(error).__name__}: {error}")
        failure.traceback_text = traceback.format_exc()
        raise failure from error
