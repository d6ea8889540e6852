"""The figures of the performance page: python -m tests.benchmarks [--keep FOLDER] [PART...]"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from . import interfaces, large_answers, pixel, runs, videos, worldproof_peer

PARTS = {
    "rows": interfaces.rows,
    "interfaces": interfaces.overheads,
    "videos": videos.scoring,
    "journal": large_answers.journal,
    "latents": large_answers.latents,
    "branches": runs.branches,
    "curve": runs.curve,
    "states": runs.states,
    "frames": runs.frames,
    "worldproof": worldproof_peer.beside_worldproof,
    "psnr": pixel.beside_opencv,
    "commands": runs.commands,
    "cores": videos.cores,
    "workers": runs.workers,
}
"""Each is given a folder for what is worth keeping, and yields pairs of work and figure."""


def show(part, folder):
    for work, figure in PARTS[part](folder):
        print(f"{work}: {figure}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs and the peer")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for part in options.parts or PARTS:
            # A command's peak memory counts that of the process which starts it.
            with ProcessPoolExecutor(1) as own_process:
                own_process.submit(show, part, folder).result()


if __name__ == "__main__":
    main()
