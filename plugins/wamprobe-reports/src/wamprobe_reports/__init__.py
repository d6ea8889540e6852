"""A run as `report.md` and as one offline `report.html`."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_reporters() -> list[Factory]:
    return [
        Factory("markdown", f"{__name__}._reporters:MARKDOWN", "report.md"),
        Factory("html", f"{__name__}._reporters:HTML", "report.html"),
    ]
