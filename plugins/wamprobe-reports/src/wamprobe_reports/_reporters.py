"""`report.md`, and `report.html` as one offline file."""

import numpy as np

from wamprobe import Reporter, RunRecord

from ._content import Content
from ._filmstrip import write_filmstrip
from ._gallery import Gallery
from ._splits import by_branches, by_episodes, by_parts, by_steps
from ._sprites import Sprites
from .plugin import environment, escape_markdown, render_page

_PICTURED_MODELS = 12
_TABLES = {"episodes": by_episodes, "by-branch": by_branches, "parts": by_parts}


def _markdown(record: RunRecord) -> str:
    templates = environment("wamprobe_reports", finalize=escape_markdown)
    return templates.get_template("report.md.jinja").render(report=Content(record))


def _page(record: RunRecord) -> str:
    content, sprites = Content(record), Sprites()
    pictured = [*content.worst_first, *content.references][:_PICTURED_MODELS]
    galleries = {id_: Gallery(record, id_, sprites) for id_ in pictured}
    splits = {
        anchor: {id_: table for id_ in content.featured if (table := split(record, id_))}
        for anchor, split in _TABLES.items()
    }
    with np.errstate(all="ignore"):  # A diverging model's errors may overflow when squared.
        leads = {id_: gallery.lead() for id_, gallery in galleries.items()}
        shown = {id_: galleries[id_] for id_ in content.worst_first if leads.get(id_)}
        worst = {id_: pictures for id_, each in shown.items() if (pictures := each.worst())}
        branches = {id_: list(map(shown[id_].branches, ("typical", "worst"))) for id_ in worst}
        curves = by_steps(content)
    parts = {"leads": leads, "worst": worst, "branches": branches, "curves": curves}
    values = {"report": content, "splits": splits, "sprites": sprites.urls(), **parts}
    return render_page("wamprobe_reports", "report.html.jinja", **values)


MARKDOWN = Reporter("report.md", _markdown)
HTML = Reporter("report.html", _page, write_filmstrip)
