"""The two reports."""

from wamprobe import Factory, hookimpl


@hookimpl
def wamprobe_reporters() -> list[Factory]:
    return [
        Factory("markdown", "wamprobe_reports.markdown:REPORTER", "report.md"),
        Factory("html", "wamprobe_reports.page:REPORTER", "report.html"),
    ]
