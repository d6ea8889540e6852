"""`report.md`."""

import html
import re

from markupsafe import Markup

from wamprobe import Reporter, RunRecord
from wamprobe.plugin import printable

from ._content import Content
from ._templates import environment

# An underscore inside a word and a bracket that starts no link are plain text already.
_SPECIAL = re.compile(
    r"[\\`*|~$#!]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|:(?=//)|(?<=www)\.|^[-+] "
)


def escape(value: object) -> str:
    """Every value that the template prints goes through this, unless it is marked safe."""
    if isinstance(value, Markup):
        return str(value)
    return html.escape(_SPECIAL.sub(r"\\\g<0>", printable(str(value))), quote=False)


def render(record: RunRecord) -> str:
    templates = environment("wamprobe_reports", finalize=escape)
    # An indented line inside a fence stays text, as long as it is one line.
    templates.filters["verbatim"] = lambda text: Markup(printable(text))
    return templates.get_template("report.md.jinja").render(report=Content(record))


REPORTER = Reporter("report.md", render)
