"""A task whose futures are a model's, so that a policy can run inside that model."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Contexts, Futures, Reader, Setup, Task, Trial, View
from wamprobe_core.plugin import Drawing, Observing, Outputs, Scoring, Stepping, SuccessTest

from .._contract import Contract
from .._moments import Moment
from .._replay import frame_steps, thumbnail


def as_imagined(task: Task, contexts: Contexts, state: Array) -> Contexts:
    """The contexts rebuilt from `state[N,D]` alone. What cannot be derived from it is NaN."""
    unknown = [np.full(seen.shape, np.nan) for seen in (contexts.observation, contexts.proprio)]
    observation, proprio = (
        task.using(Observing).observe(state) if task.defines("observe") else unknown
    )
    return attrs.evolve(contexts, state=state, observation=observation, proprio=proprio)


def reader_for(setup: Setup, reader: Reader | None) -> Reader | None:
    """The reader, if the model does not itself predict the groups that success depends on."""
    predicted = {group.name for group in setup.groups}
    return None if predicted.issuperset(setup.task.scored_groups) else reader


def known_part(states: Array, setup: Setup, reader: Reader | None) -> Array:
    """`states[...,D]` with NaN in the groups that are neither predicted nor read."""
    known = np.full(states.shape, np.nan)
    columns = setup.task.columns(reader.groups(setup) if reader else setup.groups)
    known[..., columns] = states[..., columns]
    return known


class Imagination(Task):
    """One episode for each policy and context of a trial. An episode's snapshot is its number.

    Only the starts come from the simulator. After them, the history is the model's own output.
    """

    def __init__(self, trial: Trial, contract: Contract, reader: Reader | None) -> None:
        chunk, self._stride = trial.chunk, trial.model.capabilities.stride
        self.spec, self._true = chunk.task.spec, chunk.task
        self._trial, self._contract, self._reader = trial, contract, reader
        rows = np.tile(np.arange(len(chunk)), len(trial.policies))
        true = chunk.contexts.select(rows)
        contexts = attrs.evolve(true, snapshots=np.arange(len(rows)))
        self.start = Moment(chunk.query(), self, rows, contexts, pinned=True)

        back = max(model.capabilities.history_steps for model in (trial.model, *trial.policies)) - 1
        nothing = np.zeros((2, len(chunk), 0))
        self._observations, self._actions = (
            a[rows] for a in (chunk.past(back) if back else nothing)
        )
        count = back // self._stride + 1
        self._frames = {
            view.camera: chunk.history_frames(view, count, self._stride)[rows]
            for view in trial.setup.views
        }
        """The latest frames [N,count,H,W,3] by camera, one stride apart."""
        self.films: list[dict[int, Array]] = [{} for _ in rows]
        """For each episode, small frames of the first camera by step, from step 1 on."""
        self._kept_steps = frame_steps(contract.steps, self._stride)
        self._true_rows = [(true, number) for number in range(len(rows))]
        """Each episode's true context, as a batch and a row. Only reference models need it."""

    def play(self, contexts: Contexts, actions: Array) -> tuple[Contexts, Futures]:
        """Rewards and ends lie at the last action of each stride. An episode that diverges ends."""
        shape, stride, horizon = actions[:, None].shape[:3], self._stride, self.spec.horizon
        states, rewards = np.zeros((*shape, contexts.state.shape[1])), np.zeros(shape)
        success, ended = np.zeros((2, *shape), bool)
        for first in range(0, actions.shape[1], horizon):
            part = slice(first, first + horizon)
            steps = np.s_[..., first + stride - 1 : part.stop : stride]
            path, outputs = self._ask(contexts, actions[:, part])
            states[:, :, part] = path.repeat(stride, axis=2)
            rewards[steps] = 0 if outputs.rewards is None else outputs.rewards
            for flags in (outputs.terminated, outputs.diverged):
                ended[steps] |= False if flags is None else flags
            if self._contract.ends_at_success:
                success[steps] = self._true.using(SuccessTest).succeeds(path, contexts.goal)
            self._keep_frames(contexts, outputs.frames, success[steps][:, 0])
            contexts = self._advance(contexts, actions[:, part], path[:, 0])
        return contexts, Futures(states=states, success=success, rewards=rewards, terminated=ended)

    def _ask(self, contexts: Contexts, actions: Array) -> tuple[Array, Outputs]:
        """The predicted or read states [N,1,S,D] after `actions[N,T,A]`, and the model's answer."""
        trial, rows, length = self._trial, self.start.rows[contexts.snapshots], actions.shape[1]
        if self._contract.full_windows:
            actions = np.pad(actions, [(0, 0), (0, self.spec.horizon - length), (0, 0)], "edge")
        moment = attrs.evolve(self.start, rows=rows, contexts=contexts)
        query = moment.query(Candidates(actions[:, None], np.array(["policy"])))
        outputs = trial.model.ask(attrs.evolve(query, nfe=trial.query.nfe), one_batch=True)
        outputs = outputs.first(length // self._stride)
        if not self._reader:
            return np.asarray(outputs.states), outputs
        read = self._reader.read(Trial(trial.model, trial.chunk.select(rows)), outputs)
        return known_part(read, trial.setup, self._reader), outputs

    def _keep_frames(self, contexts: Contexts, frames: dict[str, Array], solved: Array) -> None:
        """Add to the history. For the report, keep a few frames and that of the first success."""
        for camera, clip in frames.items():
            _push(self._frames[camera], contexts.snapshots, clip[:, 0])
        if frames:
            view = thumbnail(self._trial.setup.views[0])
            steps = contexts.step + self._stride * np.arange(1, solved.shape[1] + 1)
            kept = np.isin(steps, self._kept_steps) | (solved & (solved.cumsum(axis=1) == 1))
            small = resized(frames[view.camera][:, 0][kept], view.size)
            for (row, index), frame in zip(np.argwhere(kept).tolist(), small, strict=True):
                self.films[contexts.snapshots[row]][int(steps[index])] = frame

    def _advance(self, contexts: Contexts, actions: Array, states: Array) -> Contexts:
        """The contexts after `actions[N,T,A]`, which led through `states[N,S,D]`."""
        numbers = contexts.snapshots
        if self._observations.shape[1]:
            passed = (as_imagined(self._true, contexts, s) for s in states.swapaxes(0, 1)[:-1])
            seen = np.stack([each.observation for each in (contexts, *passed)], axis=1)
            _push(self._observations, numbers, seen.repeat(self._stride, axis=1))
            _push(self._actions, numbers, actions)
        if self._trial.setup.sees_truth:
            true = self._true.using(Stepping).advance(self._true_contexts(contexts), actions)
            for position, number in enumerate(numbers):
                self._true_rows[number] = true, position
        later = as_imagined(self._true, contexts, states[:, -1])
        return attrs.evolve(later, step=contexts.step + actions.shape[1])

    def spaced_history(self, contexts: Contexts, view: View, history: int) -> Array:
        newest_first = self._frames[view.camera][:, :: -max(1, view.stride // self._stride)]
        return resized(newest_first[contexts.snapshots, history - 1 :: -1], view.size)

    def past(self, contexts: Contexts, steps: int) -> tuple[Array, Array]:
        numbers = contexts.snapshots
        return self._observations[numbers, -steps:], self._actions[numbers, -steps:]

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        """For reference models: the true motion, carried on from the imagined state."""
        true = self._true_contexts(contexts)
        futures = self._true.rollout(true, actions, views)
        drift = np.nan_to_num(contexts.state - true.state)
        return attrs.evolve(futures, states=futures.states + drift[:, None, None])

    def draw(self, contexts: Contexts, states: Array, view: View) -> Array:
        return self._true.using(Drawing).draw(self._true_contexts(contexts), states, view)

    def _true_contexts(self, contexts: Contexts) -> Contexts:
        # Batches split but never merge, so these episodes were all advanced in one batch.
        together, positions = zip(*(self._true_rows[n] for n in contexts.snapshots), strict=True)
        return together[0].select(positions)  # type: ignore[no-any-return]

    def context_ids(self, seed: int, indices: Array) -> tuple[str, ...]:
        return self._true.context_ids(seed, indices)

    def state_from_observation(self, observations: Array) -> Array:
        return self._true.state_from_observation(observations)

    def score(self, states: Array, goal: Array) -> Array:
        return self._true.using(Scoring).score(states, goal)

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        raise NotImplementedError("imagined episodes begin in the simulator's contexts")

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        raise NotImplementedError("in imagined episodes, only policies choose actions")


def resized(frames: Array, size: tuple[int, int]) -> Array:
    """`frames[...,H,W,3]` at another (height, width)."""
    if frames.shape[-3:-1] == size:
        return frames
    from PIL import Image

    images = map(Image.fromarray, frames.reshape(-1, *frames.shape[-3:]))
    scaled = [np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)) for image in images]
    return np.reshape(scaled, (*frames.shape[:-3], *size, 3))


def _push(latest: Array, numbers: Array, new: Array) -> None:
    """Append `new[n,T,...]` to these rows of `latest[N,count,...]`, dropping the oldest steps."""
    count = latest.shape[1]
    latest[numbers] = np.concatenate([latest[numbers, new.shape[1] :], new[:, -count:]], axis=1)
