"""Whole `wamprobe run` processes against the original wamprobe 0.1.0, on Linux.

python -m tests.benchmarks.runs [--peer ENVIRONMENT] [--rounds 3] [states|frames|scaling|workers]

Without --peer, the original is installed from PyPI into a temporary environment of its own. Times
are wall times, the best of the rounds, with every process but the workers' pinned to one core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import wamprobe

STATE_MODELS = ["oracle", "noisy", "copy-last", "action-agnostic", "wrong-direction"]
FRAME_MODELS = [*STATE_MODELS, "appearance-corrupted"]
PEER_FRAME_PAIRS = 3600


class Bench:
    def __init__(self, peer, rounds):
        self.peer, self.rounds = str(peer / "bin" / "wamprobe"), rounds

    def measure(self, command, rounds=None, pinned=True):
        """The least seconds, and the peak memory in GB."""
        cores = sorted(os.sched_getaffinity(0))[: 1 if pinned else None]
        best = (float("inf"), 0)
        for _ in range(rounds or self.rounds):
            with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
                start = time.perf_counter()
                child = subprocess.Popen(
                    [*command, "--output", "out"],
                    cwd=folder,
                    stdout=log,
                    stderr=log,
                    preexec_fn=lambda: os.sched_setaffinity(0, cores),
                )
                _, status, usage = os.wait4(child.pid, 0)
                if status:
                    log.seek(0)
                    sys.exit(log.read().decode())
                best = min(best, (time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9))
        return best

    def run(self, task, models, contexts, *extra, **options):
        command = [sys.executable, "-m", "wamprobe", "run", "--task", task, *extra]
        command += [f"--contexts={contexts}", *(f"--model={model}" for model in models)]
        return self.measure(command, **options)

    def pointmass(self, contexts, **options):
        return self.run("pointmass", STATE_MODELS, contexts, "--metrics=state,ranking", **options)

    def states(self):
        peer, _ = self.measure([self.peer, "demo", "--contexts", "1200"], rounds=1)
        for contexts, target in ((1200, 15), (12_000, 60)):
            ours, _ = self.pointmass(contexts)
            ratio = peer / 1200 / (ours / contexts)
            show(
                f"pointmass, {contexts:,} contexts",
                f"{ours:.2f} s (peer: {peer:.1f} s for 1,200)",
                ratio,
                target,
            )

    def frames(self):
        peer, _ = self.measure([self.peer, "video-control-study"], rounds=1)
        spec = wamprobe.load_task("blockpush").spec
        pairs = 200 * len(FRAME_MODELS) * spec.branches * spec.horizon
        self.run("blockpush", ["oracle"], 1, rounds=1)  # Numba compiles once per install.
        ours, _ = self.run("blockpush", FRAME_MODELS, 200)
        times = f"{pairs:,} pairs in {ours:.2f} s (peer: {PEER_FRAME_PAIRS:,} in {peer:.1f} s)"
        show("blockpush with frames", times, pairs / ours / (PEER_FRAME_PAIRS / peer), 30)

    def scaling(self):
        small, _ = self.pointmass(12_000)
        large, memory = self.pointmass(120_000, rounds=1)
        times = f"{large:.1f} s against {small:.2f} s, {memory:.2f} GB (target: under 1)"
        show("120,000 contexts against 12,000", times, large / small, "at most 11")

    def workers(self):
        one, two = (
            self.run("fetch-push", ["noisy"], 500, f"--workers={count}", rounds=1, pinned=False)[0]
            for count in (1, 2)
        )
        show(
            "fetch-push, 500 contexts, two workers",
            f"{two:.1f} s against {one:.1f} s",
            one / two,
            1.7,
        )


def show(work, times, ratio, target):
    print(f"{work}: {ratio:.2f}x (target {target}); {times}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["states", "frames", "scaling", "workers"])
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        peer = options.peer or Path(folder)
        if not options.peer and {"states", "frames"} & set(options.parts):
            venv.create(peer, with_pip=True)
            subprocess.run([peer / "bin" / "pip", "install", "-q", "wamprobe==0.1.0"], check=True)
        bench = Bench(peer.resolve(), options.rounds)
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
