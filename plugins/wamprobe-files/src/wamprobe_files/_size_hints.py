"""Frames of another size than the truth's: which crop, scale or tile shows the true scene."""

import functools
from collections.abc import Iterator

import attrs
import numpy as np

from wamprobe_core import Array

from ._frames import Footage, Frames, Framing, size_words
from ._hints import SAMPLED_CONTEXTS, WORSE, Advisor, refusal
from ._options import Tile

_THUMBNAIL_SIDE = 64
_MOST_TILES = 16
_ASPECT_SLACK = 0.05
_FLAT = 2.0
"""A frame whose levels have a lower standard deviation shows nothing."""
_EQUAL = 1e-3
_COPY = 0.03
_SAME_VIEW = 0.3
_RELATED = 0.7
"""These four are shares of a true frame's variance that another frame leaves unexplained."""
_CAUSES = {
    "resize": "they were scaled",
    "crop": "they were padded at the bottom and the right",
    "crop-centre": "they were padded all round",
}


@attrs.frozen
class _Match:
    """What a framing leaves unexplained of the truth, at the first step and over all tried."""

    first: float
    overall: float
    is_flat: bool


class _Trier:
    """Compares ways to frame the first few contexts with the truth."""

    def __init__(self, ours: Footage, truth: Footage, contexts: int) -> None:
        self.size = truth.size
        self.match = functools.cache(self._match)
        ends = slice(None, None, max(1, len(ours.steps) - 1))
        whole = attrs.evolve(ours, frames=ours.frames.roughly(), framing=Framing(ours.frames.size))
        rows = range(min(contexts, SAMPLED_CONTEXTS // 2))
        self._stored = np.concatenate([whole.read([row], ends)[0, :2] for row in rows])
        self._true = _thumbnails(np.concatenate([truth.read([row], ends)[0, :2] for row in rows]))

    def _match(self, framing: Framing) -> _Match:
        ours = _thumbnails(np.array([[framing(frame) for frame in clip] for clip in self._stored]))
        spread, true_spread = np.square(ours).mean(-1), np.square(self._true).mean(-1)
        # A correlation is blind to the pixel range, which is not settled yet.
        explained = (ours * self._true).mean(-1).clip(0) ** 2 / (spread * true_spread + 1e-9)
        left = 1 - explained
        return _Match(float(left[:, 0].mean()), float(left.mean()), spread.mean() < _FLAT**2)


def check_framing(ours: Footage, truth: Footage, contexts: int, advisor: Advisor) -> str | None:
    """Refuse a framing that does not fit, or that cuts through tiles. It may return a note.

    The first and the last step of `ours` belong with those of `truth`.
    """
    frames, framing = ours.frames, ours.framing
    if frames.size == framing.size and not framing.tile:
        return None
    trier, fits = _Trier(ours, truth, contexts), framing.takes(frames.size)
    if fits and framing.tile:
        return _note_on_tile(trier, framing, frames, advisor)
    plain = [attrs.evolve(framing, fit=fit) for fit in _CAUSES]
    plain = [framing] if fits else [each for each in plain if each.takes(frames.size)]
    best = min(trier.match(each).first for each in plain)
    hints = list(_tile_hints(trier, frames, best, advisor))
    if fits and not hints:
        return None
    problem = (
        f"{frames.label} has frames of {size_words(frames.size)} (height × width), "
        f"and the truth's are {size_words(framing.size)}"
    )
    if fits:
        raise refusal(f"{problem}. They are made of tiles, which --fit would mix up", hints)
    plain.sort(key=lambda each: trier.match(each).first)
    raise refusal(
        problem,
        hints
        or [
            f"{_CAUSES[str(each.fit)]}, pass {advisor.typed({'fit': each.fit})}"
            for each in plain
            if trier.match(each).first <= WORSE * best + _EQUAL
        ],
    )


def _tile_hints(trier: _Trier, frames: Frames, best: float, advisor: Advisor) -> Iterator[str]:
    """Hints for the grid whose tiles show the scene, if one does so at least as well as `best`."""
    grids = [_shown(trier, tiles) for tiles in _grids(frames, trier)]
    grids = [tiles for tiles in grids if len(tiles) > 1]
    if not grids:
        return
    tiles = min(grids, key=lambda each: min(trier.match(tile).first for tile in each))
    nearest, *others = tiles
    if min(trier.match(tile).first for tile in tiles) > min(best + _EQUAL, _RELATED):
        return

    def typed(framing: Framing) -> str:
        fit = {"fit": framing.fit} if framing.fit else {}
        return advisor.typed({"tile": framing.tile, **fit})

    alike = [tile for tile in others if trier.match(tile).first < _RELATED]
    is_copy = trier.match(nearest).overall < _COPY
    if alike or is_copy:
        choices = " or ".join(map(typed, alike or others))
        yield (
            f"they show the truth and a prediction side by side, tile {nearest.tile} is the "
            f"nearest to the truth and likely a copy of it; pass {choices}"
        )
    if not alike or (not is_copy and all(trier.match(t).first > _SAME_VIEW for t in others)):
        yield f"they show several predicted views, pass {typed(nearest)}, which is this camera"


def _note_on_tile(trier: _Trier, chosen: Framing, frames: Frames, advisor: Advisor) -> str | None:
    assert chosen.tile
    nearest, *others = _shown(trier, _tiles(chosen, chosen.tile)) or [chosen]
    has_twin = any(trier.match(tile).first < _SAME_VIEW for tile in others)
    if nearest == chosen and (has_twin or trier.match(chosen).overall < _COPY):
        return (
            f"tile {chosen.tile} of {frames.label} is nearer to the truth than the others; "
            "make sure that it is the prediction, and not the truth itself"
        )
    if trier.match(nearest).first < _SAME_VIEW and trier.match(chosen).first > _RELATED:
        return (
            f"tile {chosen.tile} of {frames.label} does not show the true scene, and "
            f"{advisor.typed({'tile': nearest.tile})} does"
        )
    return None


def _shown(trier: _Trier, tiles: list[Framing]) -> list[Framing]:
    """The tiles that are no padding, the nearest to the truth first."""
    shown = [tile for tile in tiles if not trier.match(tile).is_flat]
    return sorted(shown, key=lambda tile: trier.match(tile).overall)


def _grids(frames: Frames, trier: _Trier) -> Iterator[list[Framing]]:
    """The tiles of each grid whose cells have the truth's size, or else its proportions."""
    down, across = np.array(frames.size) / trier.size
    grids = {}
    for rows, columns in ((1, across / down), (down / across, 1)):
        if abs(rows * columns / max(1, round(rows * columns)) - 1) < _ASPECT_SLACK:
            grids[round(rows), round(columns)] = Framing(trier.size, "resize")
    if down % 1 == across % 1 == 0:
        grids[round(down), round(across)] = Framing(trier.size)
    for (rows, columns), framing in grids.items():
        if 1 < rows * columns <= _MOST_TILES:
            yield _tiles(framing, Tile(1, rows, columns))


def _tiles(framing: Framing, grid: Tile) -> list[Framing]:
    numbers = range(1, grid.rows * grid.columns + 1)
    return [attrs.evolve(framing, tile=grid._replace(number=number)) for number in numbers]


def _thumbnails(clips: Array) -> Array:
    """Some pixels [N,S,P] of `clips[N,S,H,W,3]`, less each frame's mean colour."""
    step = -(-max(clips.shape[2:4]) // _THUMBNAIL_SIDE)
    pixels = clips[:, :, ::step, ::step].astype(np.float64)
    centred = pixels - pixels.mean(axis=(2, 3), keepdims=True)
    return np.asarray(centred.reshape(*clips.shape[:2], -1))
