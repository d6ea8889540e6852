"""A run as `report.md` and as one offline `report.html`, and the base of other plugins' pages."""

from typing import Any

from wamprobe_core import Factory, hookimpl

__all__ = ["escape_markdown", "render_page"]


@hookimpl
def wamprobe_reporters() -> list[Factory]:
    return [
        Factory("markdown", f"{__name__}._markdown:REPORTER", "report.md"),
        Factory("html", f"{__name__}._page:REPORTER", "report.html"),
    ]


def render_page(package: str, template: str, **values: Any) -> str:
    """A page from one of a package's templates, which extends `base.html.jinja`."""
    from . import _templates

    return _templates.render_page(package, template, **values)


def escape_markdown(value: object) -> str:
    """Text that stays text in Markdown, also inside a table."""
    from ._markdown import escape

    return escape(value)
