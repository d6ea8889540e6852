"""Any `torch.nn.Module` as a WAMProbe model."""

from typing import TYPE_CHECKING, Any

from wamprobe_core import Factory, hookimpl

if TYPE_CHECKING:
    from ._adapter import TorchAdapter

__all__ = ["TorchAdapter"]


def __getattr__(name: str) -> Any:
    if name != "TorchAdapter":
        raise AttributeError(name)
    from ._adapter import TorchAdapter  # Listing plugins must not import torch.

    return TorchAdapter


@hookimpl
def wamprobe_adapters() -> list[Factory]:
    return [Factory("torch", f"{__name__}._loading:load", "A torch.nn.Module.")]
