"""Any `torch.nn.Module` as a WAMProbe model."""

from typing import TYPE_CHECKING

from wamprobe_core import Factory, hookimpl
from wamprobe_core.plugin import lazy_exports

if TYPE_CHECKING:
    from ._adapter import TorchAdapter

__all__ = ["TorchAdapter"]
__getattr__ = lazy_exports(__name__, TorchAdapter="_adapter")


@hookimpl
def wamprobe_adapters() -> list[Factory]:
    return [Factory("torch", f"{__name__}._loading:load", "A torch.nn.Module.")]
