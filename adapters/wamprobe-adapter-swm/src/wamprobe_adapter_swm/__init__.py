"""stable-worldmodel's world models as a WAMProbe model. Importing this loads no torch."""

from typing import TYPE_CHECKING

from wamprobe_core import Factory, hookimpl
from wamprobe_core.plugin import lazy_exports

if TYPE_CHECKING:
    from ._adapter import StableWorldModel

__all__ = ["StableWorldModel"]
__getattr__ = lazy_exports(__name__, StableWorldModel="_adapter")


@hookimpl
def wamprobe_adapters() -> list[Factory]:
    summary = "stable-worldmodel's LeWM, PLDM or DINO-WM; checkpoint=FILE, stats=FILE"
    return [Factory("swm", f"{__name__}._adapter:StableWorldModel", summary)]
