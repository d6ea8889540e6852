"""A small truth set, ways to save it, and metrics that show exactly what was read."""

from pathlib import Path

import av
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import wamprobe
import wamprobe_files
from wamprobe import Factory, Metric, MetricCard, Registry, Values
from wamprobe.cli import main
from wamprobe.testing import DotTask


def _metric(name, requires, compute):
    card = MetricCard(
        name=name,
        definition=name,
        requires=requires,
        unit="",
        range=(0, None),
        direction="lower",
        misleads="it is made for tests",
        reference_order=(),
        interval="none",
    )
    return Factory(name, Metric(card, compute))


def _gap(ours, theirs):
    return np.abs(ours.astype(float) - theirs).reshape(len(ours), -1)


def _frame_gap(trial):
    pairs = trial.predicted.frames.items()
    return np.hstack([_gap(clip, trial.true_frames[camera]) for camera, clip in pairs])


def _regret(trial):
    returns = trial.chunk.truth.returns
    return Values(returns.max(1) - returns[np.arange(len(returns)), trial.scores.argmax(1)])


class Plugin:
    @wamprobe.hookimpl
    def wamprobe_tasks(self):
        return [Factory("dot", DotTask)]

    @wamprobe.hookimpl
    def wamprobe_metrics(self):
        return [
            _metric(
                "states",
                ("states",),
                lambda t: Values(np.nanmax(_gap(t.predicted.states, t.true_states), axis=1)),
            ),
            _metric("frames", ("frames",), lambda t: Values(_frame_gap(t).max(1))),
            _metric("mean_frames", ("frames",), lambda t: Values(_frame_gap(t).mean(1))),
            _metric(
                "latents",
                ("latents",),
                lambda t: Values(_gap(t.predicted.latents, t.true_latents).max(1)),
            ),
            _metric("regret", ("ranking",), _regret),
        ]


class Bench:
    """Saves files in the current folder, and scores them."""

    def __init__(self):
        self.registry = Registry([wamprobe_files, Plugin()])
        rng = np.random.default_rng(0)
        self.states = rng.normal(size=(3, 2, 4, 3))
        self.frames = rng.integers(0, 256, (3, 2, 4, 9, 11, 3), dtype=np.uint8)
        self.truth()

    def truth(self, **changes):
        arrays = {"states": self.states, "frames": self.frames, **changes}
        return self.npz("truth.npz", **{k: a for k, a in arrays.items() if a is not None})

    def npz(self, name="model.npz", save=np.savez, **arrays):
        with Path(name).open("wb") as file:
            save(file, **arrays)
        return name

    def images(self, frames, name="{c}/{k}/frame_{t}.png", first=0, root="model", convert=None):
        for c, k, t in np.ndindex(frames.shape[:3]):
            path = Path(root, name.format(c=c, k=k, t=t + first))
            path.parent.mkdir(parents=True, exist_ok=True)
            image = Image.fromarray(frames[c, k, t])
            (convert(image) if convert else image).save(path)
        return root

    def videos(self, frames, name="{c}/{k}.mp4", root="model", **encoding):
        for c, k in np.ndindex(frames.shape[:2]):
            self.video(Path(root, name.format(c=c, k=k)), frames[c, k], **encoding)
        return root

    def video(self, path, clip, codec="libx264rgb", pixels="rgb24", qp=0, tags=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as container:
            stream = container.add_stream(codec, rate=10, options={"qp": str(qp)})
            stream.height, stream.width, stream.pix_fmt = *clip.shape[1:3], pixels
            for key, value in (tags or {}).items():
                setattr(stream.codec_context, key, value)
            for frame in map(np.ascontiguousarray, clip):
                given = pixels if tags else "rgb24"
                planes = frame.transpose(2, 0, 1).copy() if tags else frame
                frame = av.VideoFrame.from_ndarray(planes, format=given)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())

    def export(self, task="dot", output="suite", contexts=5, **options):
        return wamprobe_files.export(task, output, contexts, registry=self.registry, **options)

    def score(self, predictions, suite="truth.npz", **options):
        return wamprobe_files.score(suite, predictions, registry=self.registry, **options)

    def error(self, metric, predictions, suite="truth.npz", **options):
        """The largest value over the contexts."""
        (table,) = self.score(predictions, suite, **options).tables.values()
        return table.values[metric].max()

    def refusal(self, predictions, suite="truth.npz", **options):
        with pytest.raises(wamprobe.UsageError) as caught:
            self.score(predictions, suite, **options)
        return str(caught.value)

    def cli(self, *arguments):
        return CliRunner().invoke(main, arguments, obj=self.registry)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench()
