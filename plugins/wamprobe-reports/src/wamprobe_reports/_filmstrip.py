"""True and predicted frames in rows, as a PDF or PNG for a paper."""

from pathlib import Path

import numpy as np

from wamprobe import RunRecord
from wamprobe.plugin import printable, saving
from wamprobe_core import Array, UsageError

from ._examples import StoredExample

_SIDE = 256
"""Smaller frames are enlarged to about this side by a whole factor, so their pixels stay sharp."""
_FONT, _GAP, _MARGIN = 30, 6, 42
_PAGE_INCHES = 6.75


def write_filmstrip(
    record: RunRecord,
    path: Path,
    model: str | None = None,
    context: str = "typical",
    branch: str | None = None,
    camera: str | None = None,
    frames: int = 6,
) -> str:
    """Write one branch of a kept context to `path`, and return a caption that says which."""
    if path.suffix.lower() not in (".pdf", ".png"):
        raise UsageError(f"a filmstrip is a .pdf or .png file, not {path.name}")
    models = record.typed.models
    own = [id_ for id_ in record.own_models if not models[id_].is_reference]
    id_ = record.model_id(own[0] if model is None and len(own) == 1 else model)
    example = StoredExample(record, id_, _pick("context", context, list(models[id_].examples)))
    if not example.cameras:
        raise UsageError(f"the run kept no frames of {id_!r}")
    camera = _pick("camera", camera or example.cameras[0], example.cameras)
    names = [name for at, name in enumerate(example.branch_names) if example.frames(camera, at)]
    number = names.index(_pick("branch", branch, names)) if branch else example.worst_branch
    steps = example.frame_steps
    shown = np.unique(np.linspace(len(steps) - 1, 0, frames).round().astype(int))
    rows = {label: clip[shown] for label, clip in example.frames(camera, number).items()}
    _save_sheet(rows, [f"step {steps[at]}" for at in shown], path)
    farthest = ", which is the farthest off" * (branch is None and len(names) > 1)
    return f"{id_}, {example.place} ({context}), camera {camera}, branch {names[number]}{farthest}"


def _pick(what: str, wanted: str, kept: list[str]) -> str:
    if wanted not in kept:
        raise UsageError(f"the run keeps no {what} {wanted!r}; it has: {', '.join(kept) or 'none'}")
    return wanted


def _save_sheet(rows: dict[str, Array], headings: list[str], path: Path) -> None:
    """Each of `rows[label][S,H,W,3]` beside its label, below a heading for each step."""
    from PIL import Image, ImageDraw, ImageFont  # A run without frames need not import Pillow.

    def label(text: str, width: int) -> Image.Image:
        """Centred text, in a font that is small enough for it to fit."""
        image = Image.new("RGB", (width, _MARGIN), "white")
        length = ImageFont.load_default(_FONT).getlength(text)
        font = ImageFont.load_default(max(1, min(_FONT, _FONT * width // (length + 1))))
        ImageDraw.Draw(image).text((width / 2, _MARGIN / 2), text, "black", font, anchor="mm")
        return image

    height, width = next(iter(rows.values())).shape[1:3]
    factor = max(1, round(_SIDE / max(height, width)))
    across, down = factor * width + _GAP, factor * height + _GAP
    size = _MARGIN + across * len(headings) - _GAP, _MARGIN + down * len(rows) - _GAP
    sheet, dpi = Image.new("RGB", size, "white"), size[0] / _PAGE_INCHES
    for column, heading in enumerate(headings):
        sheet.paste(label(heading, across - _GAP), (_MARGIN + column * across, 0))
    for row, (name, clip) in enumerate(rows.items()):
        top = _MARGIN + row * down
        sheet.paste(label(printable(name), down - _GAP).rotate(90, expand=True), (0, top))
        for column, frame in enumerate(clip.repeat(factor, axis=1).repeat(factor, axis=2)):
            sheet.paste(Image.fromarray(frame), (_MARGIN + column * across, top))
    with saving(path) as file:
        sheet.save(file, path.suffix[1:], dpi=(dpi, dpi), quality=98, subsampling=0)
