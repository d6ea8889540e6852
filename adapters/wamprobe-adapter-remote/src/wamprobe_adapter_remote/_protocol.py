"""What both ends agree on: the version, the limits, the token, and how failures travel."""

import logging
import math
import os
from typing import Any

from wamprobe.plugin import printable
from wamprobe_core import ModelError, PredictionError, UsageError, WAMProbeError
from wamprobe_core.plugin import is_out_of_gpu_memory

VERSION = 1
GREETING = "wamprobe_protocol"
"""The key of the first message that tells our server from a plain openpi one."""

TOKEN_VARIABLE = "WAMPROBE_TOKEN"
MAX_MESSAGE_BYTES = 2**30
PING_SECONDS = 20.0
DEFAULT_TIMEOUT = 600.0


class OutOfMemoryError(ModelError):
    """The server's GPU is full. Core knows this class by its name, and halves the batch."""


_ERRORS: dict[str, type[WAMProbeError]] = {
    "memory": OutOfMemoryError,
    "model": ModelError,
    "prediction": PredictionError,
    "usage": UsageError,
}


def socket_settings() -> dict[str, Any]:
    """Pings keep an idle connection open. They never time out, as a busy model delays the reply."""
    return {
        "compression": None,
        "max_size": MAX_MESSAGE_BYTES,
        "ping_interval": PING_SECONDS,
        "ping_timeout": None,
        "close_timeout": 1,
        # The library would log every dropped client with a traceback, and may log a header.
        "logger": logging.Logger(__name__, logging.CRITICAL + 1),
    }


def check_size(message: bytes, what: str) -> bytes:
    if len(message) > MAX_MESSAGE_BYTES:
        raise UsageError(
            f"{what} takes {len(message) / 2**20:,.0f} MiB, and the limit is "
            f"{MAX_MESSAGE_BYTES / 2**20:,.0f} MiB; ask for fewer rows at once, as in "
            "ws://host:port,max_batch=4"
        )
    return message


def check_figure(figure: float) -> float:
    """Check a time or a size that the server reports."""
    if not 0 <= figure < math.inf:
        raise ValueError(f"it reports a cost of {figure}")
    return float(figure)


def read_token(variable: str = TOKEN_VARIABLE) -> str | None:
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"the token in {variable} must be one line of printable ASCII")
    return token or None


def authorization(token: str) -> str:
    """The value of the Authorization header, in openpi's form."""
    return f"Api-Key {token}"


def without(token: str | None, text: str) -> str:
    return text.replace(token, "<redacted>") if token else text


def describe_error(error: WAMProbeError, token: str | None) -> dict[str, str]:
    kind = next((kind for kind, cls in _ERRORS.items() if isinstance(error, cls)), "model")
    if kind == "model" and is_out_of_gpu_memory(error):
        kind = "memory"
    return {
        "kind": kind,
        "message": without(token, str(error)),
        "traceback": without(token, getattr(error, "traceback_text", "")),
    }


def rebuild_error(kind: str, message: str, traceback: str) -> WAMProbeError:
    """The inverse of `describe_error`."""
    error = _ERRORS[kind](printable(message))
    if isinstance(error, ModelError):
        lines = traceback.splitlines()
        error.traceback_text = "".join(f"server | {printable(line)}\n" for line in lines)
    return error
