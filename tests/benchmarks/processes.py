"""What whole processes cost, start-up included. Linux only."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))
ROOT = Path(__file__).parents[2]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def start(arguments, folder, cores=1, **options):
    """A process on so many cores, which finds `tests.benchmarks`."""
    pinned = ["taskset", "-c", ",".join(map(str, CORES[:cores]))]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An install has its byte code.
    return subprocess.Popen([*pinned, *map(str, arguments)], cwd=folder, env=environment, **options)


def measure(arguments, folder=None, cores=1):
    """The cost of a command with its children. It runs in `folder`, or else in a temporary one."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        child = start(arguments, folder or empty, cores, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            sys.exit(log.read())
        wall = time.perf_counter() - began
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * 1024 / 1e6)


def command(text):
    """The arguments of `wamprobe TEXT`."""
    return [sys.executable, "-m", "wamprobe", *shlex.split(text)]


def least_cpu(arguments, rounds=3):
    """The first round may also compile and fill caches."""
    return min(measure(arguments).cpu for _ in range(rounds))


def over(first, second):
    """A ratio of two times, with both."""
    return f"{first / second:.2f}× ({first:.2f} s over {second:.2f} s)"
