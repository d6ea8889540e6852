"""The two reports."""

from wamprobe import Factory, hookimpl


@hookimpl
def wamprobe_reporters() -> list[Factory]:
    return [
        Factory("markdown", f"{__name__}._markdown:REPORTER", "report.md"),
        Factory("html", f"{__name__}._page:REPORTER", "report.html"),
    ]
