"""A kept context of a model: a simulator's branches, a log's window, or a closed-loop episode."""

import functools
from collections.abc import Collection, Sequence

import numpy as np

from wamprobe import RunRecord
from wamprobe_core import Array
from wamprobe_core.plugin import metric_name

_REPLAY_LABELS = ("simulator plans", "model plans")


class StoredExample:
    """Reads the arrays that `Values.example` lists."""

    def __init__(self, record: RunRecord, model_id: str, kind: str) -> None:
        self.task, self.model, self.kind = record.typed.task, record.typed.models[model_id], kind
        self.entry = self.model.examples[kind]
        stored = record.examples[self.entry.file]
        self.is_episode = "replay_states" in stored
        self.arrays = arrays = _as_one_branch(stored) if self.is_episode else stored
        self.stride = 1 if self.is_episode else self.model.layout.stride
        self.labels = list(map(str, arrays.get("labels", ("true", "predicted"))))
        """What to call the truth and the model's side."""
        self.branch_names = list(map(str, arrays["action_names"]))
        self.frame_steps = list(map(int, arrays.get("frame_steps", ())))
        cameras = [k.partition(".")[2] for k in arrays if k.startswith("predicted_frames.")]
        self.cameras = sorted(cameras, key=lambda c: self._badness(record, c), reverse=True)
        """The worst comes first."""
        index, episodes = record.context_ids.index(self.entry.context_id), record.episodes
        self.place = f"context {index}" + (f" of episode {episodes[index]}" if episodes else "")
        accurate = self.model.verdict.get("accurate")
        by_branch = record.tables[model_id].branches.get((accurate and accurate.metric) or "", ())
        self._judged = by_branch[index] if index < len(by_branch) else None
        """[K]: the error by which the verdict judges accuracy, if it has one per branch."""

    def _badness(self, record: RunRecord, camera: str) -> list[float]:
        """How badly a camera does on the metrics of the failed answers, and then on this one's."""
        answers = self.model.verdict.values()
        failed = [a.metric for kind in ("no", "partly") for a in answers if a.answer == kind]
        badness = []
        for name in map(metric_name, filter(None, [*failed, self.entry.metric])):
            found = self.model.metrics.get(f"{name}/{camera}")
            value = found.value if found else None
            badness.append(-np.inf if value is None else float(record.card(name).badness(value)))
        return badness

    def frames(self, camera: str, branch: int) -> dict[str, Array]:
        """The true clip [S,H,W,3] and the model's by their labels, as far as they were kept."""
        found = (self.arrays.get(f"{side}_frames.{camera}", ()) for side in ("true", "predicted"))
        pairs = zip(self.labels, found, strict=True)
        return {label: clips[branch] for label, clips in pairs if branch < len(clips)}

    @functools.cached_property
    def states(self) -> tuple[Array, Array] | None:
        """The true states [K,S,D] and the model's. They are NaN after an end or a divergence."""
        arrays = self.arrays
        predicted = arrays.get("predicted_states", arrays.get("read_states"))
        if predicted is None or "true_states" not in arrays:
            return None
        true = arrays["true_states"][:, self.stride - 1 :: self.stride]
        ended = ~arrays.get("scored", np.array(True))[..., None]
        lost = ended | arrays.get("diverged", np.array(False))[..., None]
        return np.where(ended, np.nan, true), np.where(lost, np.nan, predicted)

    def variant(self, branch: int, kinds: Sequence[str]) -> tuple[str, dict[str, Array]]:
        """The branch with borrowed or corrected actions: a label, and its arrays if it has any.

        These are `actions`, `states` and `frames.CAMERA`. Of several, the least alike is taken.
        """
        for kind in kinds:
            own = {k.partition(".")[2]: a for k, a in self.arrays.items() if k.startswith(kind)}
            if branch in own.get("branches", ()):
                apart = np.abs(own["actions"] - self.arrays["actions"][branch]).sum(axis=(1, 2))
                at = np.where(own["branches"] == branch, apart, -1).argmax()
                if apart[at]:
                    return f"{kind} actions", {key: array[at] for key, array in own.items()}
        return "", {}

    @functools.cached_property
    def errors(self) -> Array:
        """[K]: each branch's squared error, in its frames or else in its states."""
        errors = np.zeros(len(self.branch_names))
        for camera in () if self.is_episode else self.cameras:
            for branch in range(len(self.arrays[f"true_frames.{camera}"])):
                true, own = (clip[:, ::2, ::2, 1] for clip in self.frames(camera, branch).values())
                errors[branch] += np.square(true.astype(np.float32) - own).mean()
        if self.states and not errors.any():
            return np.asarray(np.nansum(np.square(np.subtract(*self.states)), axis=(1, 2)))
        return errors

    def error_in(self, names: Collection[str]) -> float:
        """The worst branch's squared error in those of the named groups that truly move."""
        columns = [at for g in self.task.state_groups if g.name in names for at in g.indices]
        if not (self.states and columns):
            return 0.0
        true, own = (states[self.worst_branch][:, columns] for states in self.states)
        moves = np.nansum(np.abs(np.diff(true, axis=0)), axis=0) > 0
        return float(np.nansum(np.square(own - true) * moves))

    @property
    def worst_branch(self) -> int:
        """The one that is farthest off, or the one on which a finding's correction was shown."""
        errors = self.errors if self._judged is None else np.nan_to_num(self._judged)
        is_noop = np.arange(len(errors)) == self.arrays.get("noop")
        farthest = np.where(is_noop, errors / 2, errors).argmax()  # The no-op shows the least.
        return int(self.arrays.get("corrected.branches", [farthest])[0])


def _as_one_branch(stored: dict[str, Array]) -> dict[str, Array]:
    """An episode under the keys of a branch, with the reference episode as the truth."""
    states = stored["replay_states"]
    arrays = {key: array for key, array in stored.items() if key.startswith("goal")}
    for key, array in stored.items():
        if key.startswith(("replay_frames.", "reference_frames.")):
            side = "predicted" if key.startswith("replay") else "true"
            arrays[f"{side}_{key.partition('_')[2]}"] = array[None]
    return arrays | {
        "labels": stored.get("replay_labels", np.array(_REPLAY_LABELS)),
        "action_names": np.array(["episode"]),
        "frame_steps": stored.get("replay_frame_steps", np.array([])),
        "initial_state": states[0],
        "predicted_states": states[None, 1:],
        "true_states": stored.get("reference_states", np.nan * states)[None, 1:],
    }
