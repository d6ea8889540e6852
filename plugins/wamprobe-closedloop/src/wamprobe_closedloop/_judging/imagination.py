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
        nothing = (
            np.zeros((len(chunk), 0, n)) for n in (true.observation.shape[1], self.spec.action_size)
        )
        self._observations, self._actions = (
            past[rows] for past in (chunk.past(back) if back else nothing)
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
        self._ids = dict(zip(chunk.indices.tolist(), chunk.ids, strict=True))
        self._true_rows = [(true, number) for number in range(len(rows))]
        """Each episode's true context, as a batch and a row. Only reference models need it."""

    def play(self, contexts: Contexts, actions: Array) -> tuple[Contexts, Futures]:
        parts, horizon = [], self.spec.horizon
        for first in range(0, actions.shape[1], horizon):
            contexts, part = self._imagine(contexts, actions[:, first : first + horizon])
            parts.append(part)
        path, rewards, ended = (np.concatenate(each, axis=2) for each in zip(*parts, strict=True))

        def spaced(values: Array) -> Array:
            """[N,1,T], with each of `values[N,1,T/stride]` at the last action of its stride."""
            steps = np.zeros((len(contexts), 1, actions.shape[1]), values.dtype)
            steps[..., self._stride - 1 :: self._stride] = values
            return steps

        return contexts, Futures(
            states=path.repeat(self._stride, axis=2),
            success=spaced(self._succeeds(path, contexts.goal)),
            rewards=spaced(rewards),
            terminated=spaced(ended),
        )

    def _succeeds(self, states: Array, goal: Array) -> Array:
        if not self._contract.ends_at_success:
            return np.zeros(states.shape[:3], bool)
        return np.asarray(self._true.using(SuccessTest).succeeds(states, goal), bool)

    def _imagine(self, contexts: Contexts, actions: Array) -> tuple[Contexts, list[Array]]:
        """The contexts after `actions[N,T,A]`, and the states, rewards and ends [N,1,T/stride,...].

        An episode that diverges ends there.
        """
        numbers, length = contexts.snapshots, actions.shape[1]
        outputs = self._ask(contexts, actions).first(length // self._stride)
        if self._reader:
            starts = self._trial.chunk.select(self.start.rows[numbers])
            read = self._reader.read(Trial(self._trial.model, starts), outputs)
            outputs = attrs.evolve(
                outputs, states=known_part(read, self._trial.setup, self._reader)
            )
        assert outputs.states is not None
        states = outputs.states[:, 0]
        if self._observations.shape[1]:
            seen = [
                as_imagined(self._true, contexts, state).observation
                for state in states.swapaxes(0, 1)
            ]
            path = np.stack([contexts.observation, *seen[:-1]], axis=1)
            _push(self._observations, numbers, path.repeat(self._stride, axis=1))
            _push(self._actions, numbers, actions)
        for camera, clip in outputs.frames.items():
            _push(self._frames[camera], numbers, clip[:, 0])
        if outputs.frames:
            self._film(contexts, states, outputs.frames[self._trial.setup.views[0].camera][:, 0])
        if self._trial.setup.sees_truth:
            true = self._true.using(Stepping).advance(self._true_contexts(contexts), actions)
            for position, number in enumerate(numbers):
                self._true_rows[number] = true, position
        later = as_imagined(self._true, contexts, states[:, -1])
        never = np.zeros(outputs.states.shape[:3], bool)
        ends = [never, *(f for f in (outputs.terminated, outputs.diverged) if f is not None)]
        rewards = 0.0 * never if outputs.rewards is None else outputs.rewards
        part = [outputs.states, rewards, np.any(ends, axis=0)]
        return attrs.evolve(later, step=contexts.step + length), part

    def _ask(self, contexts: Contexts, actions: Array) -> Outputs:
        if self._contract.full_windows:
            missing = self.spec.horizon - actions.shape[1]
            actions = np.pad(actions, [(0, 0), (0, missing), (0, 0)], mode="edge")
        moment = attrs.evolve(
            self.start, rows=self.start.rows[contexts.snapshots], contexts=contexts
        )
        query = moment.query(Candidates(actions[:, None], np.array(["policy"])))
        return self._trial.model.ask(attrs.evolve(query, nfe=self._trial.query.nfe), one_batch=True)

    def _film(self, contexts: Contexts, states: Array, clip: Array) -> None:
        """Keep a few of the frames `clip[N,S,H,W,3]` for the report, and those of a success."""
        size = thumbnail(self._trial.setup.views[0]).size
        steps = contexts.step + self._stride * np.arange(1, clip.shape[1] + 1)
        solved = self._succeeds(states[:, None], contexts.goal)[:, 0]
        kept = np.isin(steps, self._kept_steps) | (solved & (solved.cumsum(axis=1) == 1))
        for (row, index), frame in zip(
            np.argwhere(kept).tolist(), resized(clip[kept], size), strict=True
        ):
            self.films[contexts.snapshots[row]][int(steps[index])] = frame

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
        return tuple(self._ids[index] for index in indices.tolist())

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
