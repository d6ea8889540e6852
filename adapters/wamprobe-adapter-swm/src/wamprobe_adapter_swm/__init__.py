"""stable-worldmodel's world models as a WAMProbe model. Importing this loads no torch."""

from typing import TYPE_CHECKING, Any

from wamprobe_core import Factory, hookimpl

if TYPE_CHECKING:
    from ._adapter import StableWorldModel

__all__ = ["StableWorldModel"]


def __getattr__(name: str) -> Any:
    if name != "StableWorldModel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._adapter import StableWorldModel

    return StableWorldModel


@hookimpl
def wamprobe_adapters() -> list[Factory]:
    summary = "stable-worldmodel's LeWM, PLDM or DINO-WM; checkpoint=FILE, stats=FILE"
    return [Factory("swm", f"{__name__}._adapter:StableWorldModel", summary)]
