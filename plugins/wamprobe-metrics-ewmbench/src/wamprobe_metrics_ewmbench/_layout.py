"""Folders in EWMBench's layout.

The truth is `<task>/<episode>/` and a prediction `<task>/<episode>/<trial>/`. Each of those may
hold `video/<numbered images>` and `traj/traj.npy`.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from wamprobe_core import UsageError
from wamprobe_core.plugin import LIMITS
from wamprobe_files import image_series, list_folder, read_image

from ._dynamics import Floats
from ._hands import detected
from ._scene import Frame

TRACKS, VIDEO = "traj/traj.npy", "video/"
MAX_FRAMES = LIMITS["horizon"]


def find_episodes(truth: Path) -> dict[str, Path]:
    """Each episode's folder, by its id `<task>/<episode>`."""
    episodes = _episodes(truth)
    if not any(_is_clip(episode) or (episode / "prompt").is_dir() for episode in episodes.values()):
        raise UsageError(
            f"{truth} is no truth folder: expected <task>/<episode>/ with {TRACKS}, "
            f"{VIDEO} or prompt/ inside"
        )
    return episodes


def find_trials(predictions: Path, episodes: Sequence[str]) -> list[list[Path]]:
    """The trial folders of each episode. Each needs one, so that hard ones cannot be left out."""
    found = {
        name: [p] if _is_clip(p) else _folders(p) for name, p in _episodes(predictions).items()
    }
    if missing := [episode for episode in episodes if not found.get(episode)]:
        raise UsageError(
            f"{predictions} has no <task>/<episode>/<trial>/ for {len(missing)} of the "
            f"{len(episodes)} episodes of the truth, such as {missing[0]}"
        )
    if unknown := sorted(set(found) - set(episodes)):
        raise UsageError(f"{predictions} has the episode {unknown[0]}, which the truth lacks")
    return [found[episode] for episode in episodes]


def part_of_each(clips: Iterable[Path], part: str) -> list[Path]:
    """The path of `part` in each clip, or none. Some with it and some without is an error."""
    paths = [clip / part for clip in clips]
    if 0 < len(lacking := [path for path in paths if not path.exists()]) < len(paths):
        raise UsageError(f"{lacking[0]} is missing, though other folders beside it have one")
    return [] if lacking else paths


def read_tracks(path: Path) -> Floats:
    """A clip's hands [T,2,2], as shares of the image's width and height."""
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path} as a NumPy array of numbers: {error}") from error
    if stored.shape[1:] != (2, 2) or len(stored) > MAX_FRAMES or stored.dtype.kind not in "fiu":
        raise UsageError(
            f"{path} holds {stored.dtype} of shape {stored.shape}; expected numbers of shape "
            f"(up to {MAX_FRAMES:,} frames, 2 hands, x and y)"
        )
    tracks = np.array(stored, dtype=np.float64)
    if (largest := np.abs(tracks[detected(tracks)]).max(initial=0)) > 2:
        raise UsageError(
            f"{path} has a coordinate of {largest:g}; divide x by the image's width and y by its "
            "height, and mark a missing hand with (-1, -1)"
        )
    return tracks


def frame_paths(video: Path) -> list[Path]:
    """The images in a clip's `video/`, in the order of their numbers."""
    if not 0 < len(paths := image_series(video)) <= MAX_FRAMES:
        raise UsageError(f"{video} has {len(paths):,} numbered images, not 1 to {MAX_FRAMES:,}")
    return paths


def read_frames(paths: Sequence[Path]) -> Iterator[Frame]:
    """RGB frames [H,W,3] of one size, one at a time."""
    sizes = set()
    for path in paths:
        frame = read_image(path)
        sizes.add(frame.shape)
        if len(sizes) > 1:
            raise UsageError(f"{path} differs in size from the frames before it")
        yield frame


def _episodes(root: Path) -> dict[str, Path]:
    return {f"{task.name}/{each.name}": each for task in _folders(root) for each in _folders(task)}


def _is_clip(folder: Path) -> bool:
    return (folder / TRACKS).is_file() or (folder / VIDEO).is_dir()


def _folders(folder: Path) -> list[Path]:
    return [path for path in list_folder(folder) if path.is_dir()]
