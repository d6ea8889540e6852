"""Fills the reports' templates, and those of other plugins' pages in the same style."""

import contextlib
import functools
import html
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from wamprobe.plugin import (
    commands,
    describe_contexts,
    format_estimate,
    no_findings,
    printable,
    untested,
)
from wamprobe_core.plugin import QUESTIONS, format_number, user_cache

# An underscore inside a word and a bracket that starts no link are plain text already.
_SPECIAL = re.compile(
    r"[\\`*|~$#!]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|:(?=//)|(?<=www)\.|^[-+] "
)


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Keeps templates between runs, as compiling them takes five times as long as filling them."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError, EOFError):
            super().load_bytecode(bucket)


@functools.cache
def environment(package: str, **options: Any) -> jinja2.Environment:
    """An environment that finds a package's own templates, and then this one's."""
    packages = dict.fromkeys([package, "wamprobe_reports"])
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in packages]),
        bytecode_cache=_Compiled(str(user_cache() / "templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    templates.filters.update(number=format_number, estimate=format_estimate, text=as_text)
    templates.filters.update(commands=commands, no_findings=no_findings, untested=untested)
    templates.filters.update(describe_contexts=describe_contexts)
    templates.filters["verbatim"] = lambda text: Markup(printable(text))  # For Markdown's code.
    templates.globals.update(QUESTIONS=QUESTIONS)
    return templates


def render_page(package: str, template: str, **values: Any) -> str:
    """A page from one of a package's templates, which extends `base.html.jinja`.

    Every value is escaped, and line breaks in users' text are spelled out as in the terminal.
    """
    templates = environment(package, autoescape=True, finalize=_spelled_out)
    return templates.get_template(template).render(**values)


def _spelled_out(value: object) -> object:
    return printable(value) if type(value) is str else value


def escape_markdown(value: object) -> str:
    """Text that stays text in Markdown, also inside a table. `Markup` is left as it is."""
    if isinstance(value, Markup):
        return str(value)
    return html.escape(_SPECIAL.sub(r"\\\g<0>", printable(str(value))), quote=False)


def as_text(data: Any) -> str:
    """JSON data on one line, without the empty entries."""
    if isinstance(data, Mapping):
        items = ((key, value) for key, value in data.items() if value not in (None, {}, [], ""))
        return ", ".join(
            f"{key}=({as_text(value)})" if isinstance(value, Mapping) else f"{key}={as_text(value)}"
            for key, value in items
        )
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
