"""Named checks that run alike from `wamprobe check` and as pytest cases."""

from collections.abc import Callable

import attrs


@attrs.frozen
class Check:
    """Calling it raises a `WAMProbeError` that names the likely cause, if the check fails.

    It returns None on a pass, or the reason why it does not apply.
    """

    name: str
    run: Callable[[], str | None]

    def __call__(self) -> str | None:
        return self.run()

    def __str__(self) -> str:
        return self.name
