"""Whole commands on cheap models, beside the original wamprobe 0.1.0 and beside each other."""

import os
import subprocess
import tempfile
import venv
from unittest import mock

import wamprobe

from .processes import command, least_cpu, measure, over

STATE_MODELS = ["oracle", "noisy", "copy-last", "action-agnostic", "wrong-direction"]
FRAME_MODELS = [*STATE_MODELS, "appearance-corrupted"]
DRIFT = "tests.benchmarks.models:Drift"
PEER_CONTEXTS, PEER_FRAME_PAIRS = 1200, 3600


def run(task, models, contexts, more=""):
    return command(
        f"run --task {task} --model {' --model '.join(models)} --contexts {contexts} {more}"
    )


def peer_seconds(folder, *arguments):
    """The original is installed from PyPI, into an environment of its own."""
    tools = folder / "peer" / "bin"
    if not (tools / "wamprobe").exists():
        venv.create(tools.parent, with_pip=True)
        subprocess.run([tools / "pip", "install", "-q", "wamprobe==0.1.0"], check=True)
    return measure([tools / "wamprobe", *arguments, "--output", "out"]).cpu


def states(folder):
    def pointmass(contexts):
        return run("pointmass", STATE_MODELS, contexts, "--metrics state,ranking")

    peer = peer_seconds(folder, "demo", "--contexts", PEER_CONTEXTS)
    ours, large = least_cpu(pointmass(12_000)), measure(pointmass(120_000))
    yield (
        "the original over pointmass, per 12,000 contexts",
        over(peer * 12_000 / PEER_CONTEXTS, ours),
    )
    yield "120,000 contexts over 12,000", f"{over(large.cpu, ours)}, in {large.megabytes:.0f} MB"


def frames(folder):
    spec, peer = wamprobe.load_task("blockpush").spec, peer_seconds(folder, "video-control-study")
    pairs = 200 * len(FRAME_MODELS) * spec.branches * spec.horizon
    ours = least_cpu(run("blockpush", FRAME_MODELS, 200, "--metrics causal,pixel"), rounds=2)
    work = f"the original over blockpush, per {pairs:,} pairs of frames"
    yield work, over(peer * pairs / PEER_FRAME_PAIRS, ours)


def branches(folder):
    few, many, longer = (
        least_cpu(run(f"pointmass,branches={count}", [DRIFT], contexts), rounds)
        for count, contexts, rounds in ((50, 10, 2), (500, 10, 2), (500, 100, 1))
    )
    yield "500 branches over 50, on 10 contexts", over(many, few)
    yield "100 contexts over 10, with 500 branches", over(longer, many)


def curve(folder):
    def twice(more):
        loop = command(f"closed-loop --task fetch-push --model {DRIFT} --contexts 4 {more}")
        with tempfile.TemporaryDirectory() as new, mock.patch.dict(os.environ, WAMPROBE_CACHE=new):
            return measure(loop).cpu, measure(loop).cpu

    for when, *times in zip(("first", "second"), twice(""), twice("--curve 0"), strict=True):
        yield f"closed-loop on fetch-push over --curve 0, {when} run", over(*times)


def workers(folder):
    one, two = (
        measure(run("fetch-push", [DRIFT], 500, f"--workers {count}"), cores=count).wall
        for count in (1, 2)
    )
    yield "fetch-push, one worker over two, by wall time", over(one, two)


def commands(folder):
    runs = [folder / "runs" / f"{task}-{model}" for task in range(10) for model in range(20)]
    for number, path in enumerate(runs):
        if not (path / "summary.json").exists():
            task, model = divmod(number, 20)
            noisy = f"noisy,std={0.02 * (1 + model):.2f},id=m{model}"
            task = f"pointmass,branches={task + 3}"
            wamprobe.evaluate(noisy, task, 50, metrics="state,ranking", output=path)
    yield "table on 200 runs", f"{least_cpu([*command('table'), *runs], rounds=1):.2f} s"
    yield "--help", f"{least_cpu(command('--help')):.2f} s"
