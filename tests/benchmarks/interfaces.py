"""What a run costs beyond a model that takes 50 ms a row, through each interface."""

import functools
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import psutil

from wamprobe import Chunk, View
from wamprobe.testing import DotTask

from .models import LOG, SECONDS_A_ROW
from .processes import command, measure, start

TASK, BRANCHES = "wamprobe.testing:DotTask,horizon=8,branches=6,size=64", 6
SLOW = "tests.benchmarks.models:Slow,gives="
SIZES = 20, 400


def asked(folder):
    """The rows that the models in a folder were asked, and the CPU time of their own work."""
    return np.loadtxt(Path(folder, LOG), ndmin=2).sum(axis=0)


def run(gives, folder, contexts, more=""):
    text = f"run --task {TASK} --model {SLOW}{gives} --contexts {contexts} {more}"
    return measure(command(text), folder).cpu


def from_python(folder, contexts):
    code = f"import wamprobe; wamprobe.evaluate('{SLOW}states', '{TASK}', {contexts})"
    return measure([sys.executable, "-c", code], folder).cpu


def served(gives, folder, contexts):
    """Both sides count, but for the server's start."""
    serve = command(f"serve --model {SLOW}{gives} --port 0")
    with start(
        serve, folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            url = re.search(r"ws://\S+", server.stdout.readline())[0]
            (model,) = psutil.Process(server.pid).children()
            before = sum(model.cpu_times()[:2])
            client = measure(command(f"run --task {TASK} --model {url} --contexts {contexts}"))
            return client.cpu + sum(model.cpu_times()[:2]) - before
        finally:
            server.terminate()


def through_files(folder, contexts):
    export = measure(command(f"export --task {TASK} --contexts {contexts} --output suite"), folder)
    state, actions = (np.load(f"{folder}/suite/inputs/{key}.npy") for key in ("state", "actions"))
    np.savez(f"{folder}/model.npz", states=state[:, None, None] + 0.98 * actions.cumsum(axis=2))
    Path(folder, LOG).write_text(f"{contexts * BRANCHES} 0")
    return export.cpu + measure(command(f"score suite model.npz --task {TASK}"), folder).cpu


def bench(folder, contexts):
    Path(folder, "suite.toml").write_text(
        f"contexts = {contexts // 2}\n"
        + "".join(f'[[tasks]]\ntask = "{TASK}"\nname = "{n}"\nseed = {n}\n' for n in (0, 1))
    )
    return measure(command(f"bench suite.toml --model {SLOW}states"), folder).cpu


def on_a_log(gives, folder, contexts):
    """Episodes of `DotTask`, in which the action changes every eight steps."""
    task, view, rng = DotTask(size=64), View("top", (64, 64)), np.random.default_rng(0)
    starts = Chunk.make(task, 0, range(contexts // 2)).contexts
    actions = rng.uniform(-0.04, 0.04, (len(starts), 1, 5, 2)).repeat(8, axis=2)
    futures = task.rollout(starts, actions, [view])
    Path(folder, "log").mkdir()
    for episode, action in enumerate(actions[:, 0, 1:]):
        state, name = futures.states[episode, 0], f"{folder}/log/{episode}"
        np.savez(name, action=action, state=state, state_names=["x", "y"])
        with av.open(f"{name}.top.mp4", "w") as video:
            stream = video.add_stream("libx264", 10, {"g": "2"}, width=64, height=64)
            for frame in futures.frames[view][episode, 0]:
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            video.mux(stream.encode())
    text = f"run --task log,path=log,horizon=8 --model {SLOW}{gives} --contexts {contexts}"
    return measure(command(text), folder).cpu


def closed_loop(folder, contexts):
    text = f"closed-loop --task {TASK} --model {SLOW}states --curve 16 --contexts {contexts // 10}"
    return measure(command(text), folder).cpu


def judge_policies(folder, contexts):
    models = f"--model {SLOW}states --policy {SLOW}actions"
    text = f"judge-policies --task {TASK} {models} --contexts {contexts} --prefix 4"
    return measure(command(text), folder).cpu


CASES = {
    "states, command line": functools.partial(run, "states"),
    "states, Python": from_python,
    "states, served": functools.partial(served, "states"),
    "states, two workers": functools.partial(run, "states", more="--workers 2"),
    "states, export and score": through_files,
    "states, bench": bench,
    "states, on a log": functools.partial(on_a_log, "states"),
    "video": functools.partial(run, "frames"),
    "video, served": functools.partial(served, "frames"),
    "video, on a log": functools.partial(on_a_log, "frames"),
    "latents": functools.partial(run, "latents"),
    "a policy": functools.partial(run, "actions"),
    "closed-loop": closed_loop,
    "judge-policies": judge_policies,
}


def overhead(case, contexts):
    with tempfile.TemporaryDirectory() as folder:
        cpu = case(folder, contexts)
        rows, own = asked(folder)
    return f"{1 + (cpu - own) / (SECONDS_A_ROW * rows):.3f}× ({rows:,.0f} rows, {cpu - own:.1f} s)"


def overheads(folder):
    """The cases mostly wait, so they run side by side."""
    with ThreadPoolExecutor(len(CASES)) as pool:
        jobs = {
            name: [pool.submit(overhead, case, n) for n in SIZES] for name, case in CASES.items()
        }
        for name, results in jobs.items():
            yield f"{name}, over the model's own time", "; ".join(job.result() for job in results)


def rows(folder):
    with tempfile.TemporaryDirectory() as empty:
        run("frames", empty, 32)
        count, _ = asked(empty)
    yield (
        "rows asked of a sound video model, over contexts × branches",
        f"{count / 32 / BRANCHES:.2f}×",
    )
