"""StarWAM's LIBERO policy as a WAMProbe model."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_adapters() -> list[Factory]:
    summary = "StarWAM's LIBERO policy; checkpoint=FILE, backbone=DIR, recipe=FILE"
    return [Factory("starwam", f"{__name__}._adapter:StarWAM", summary)]
