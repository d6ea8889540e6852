"""Sessions on Ray actors. A lost actor's item goes to another, and the actor is replaced."""

import contextlib
import logging
import math
import os
import sys
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from wamprobe.plugin import Evaluation, Pool, Work, Worker, pickled
from wamprobe_core import ModelError, UsageError, WAMProbeError
from wamprobe_core.plugin import check_limit

MAX_LOSSES = 3
"""How many workers may die on one item before the run fails."""
_CLOSE_SECONDS = 10


class RayExecutor:
    """`workers` actors with `cpus` and `gpus` each; by default as many as the cluster holds.

    Where the cluster has GPUs, a worker by default gets one, or an even share of one.
    If no worker can be placed for `wait` seconds, the run stops and can be continued.
    """

    def __init__(
        self,
        address: str = "auto",
        workers: int | None = None,
        gpus: float | None = None,
        cpus: float = 1,
        wait: float = 600,
    ) -> None:
        if workers is not None:
            check_limit("workers", workers)
        if not (cpus > 0 and (gpus or 0) >= 0 and wait > 0):
            raise UsageError("the ray executor needs cpus and wait above 0, and gpus of 0 or more")
        self.address, self.workers, self.wait = address, workers, wait
        self.cpus, self.gpus = cpus, gpus

    @contextlib.contextmanager
    def start(self, evaluation: Evaluation) -> Iterator[Pool]:
        payload = pickled(evaluation)
        with contextlib.ExitStack() as cleanup:
            if not ray.is_initialized():
                self._connect()
                cleanup.callback(ray.shutdown)
            needs, count = self.share_out(ray.cluster_resources())
            actors = cleanup.enter_context(contextlib.closing(_Actors(needs, self.wait, payload)))
            for _ in range(count):
                actors.add()
            yield actors.map

    def _connect(self) -> None:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                ray.init(self.address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise UsageError(
                f"cannot reach a Ray cluster ({error}). Start one with `ray start --head`, or "
                "name it as --executor ray,address=HOST:PORT; on one machine, --workers is enough"
            ) from None

    def share_out(self, total: Mapping[str, float]) -> tuple[dict[str, float], int]:
        """What each worker takes of the cluster's resources, and the number of workers."""
        gpus = self.gpus
        if gpus is None:
            present = total.get("GPU", 0)
            gpus = 1 / math.ceil((self.workers or 1) / present) if present else 0
        needs = {"CPU": self.cpus, "GPU": gpus}
        room = min(total.get(name, 0) / need for name, need in needs.items() if need)
        if room < 1 and not self.workers:
            raise UsageError(f"the Ray cluster has no room for a worker that needs {needs}")
        return needs, self.workers or int(room)


class _Worker(Worker):
    def __init__(self, payload: bytes, folder: str, threads: str, has_gpu: bool) -> None:
        super().__init__(payload)
        with contextlib.suppress(OSError):  # Resolve relative paths as the driver does.
            os.chdir(folder)
        # Some releases of Ray show every GPU to an actor that was given none.
        if not has_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        os.environ["OMP_NUM_THREADS"] = threads

    def placed(self) -> None:
        """Returns once the actor has a node."""


class _Actors:
    def __init__(self, needs: Mapping[str, float], wait: float, payload: bytes) -> None:
        self._needs, self._wait = needs, wait
        threads = os.environ.get("OMP_NUM_THREADS") or str(math.ceil(needs["CPU"]))
        self._arguments = (payload, str(Path.cwd()), threads, needs["GPU"] > 0)
        self._idle: list[Any] = []
        self._pending: dict[Any, tuple[Any, int | None]] = {}
        """By object reference: the actor, and its item's position, or None while it starts."""

    def add(self) -> None:
        needs = self._needs
        remote: Any = ray.remote(num_cpus=needs["CPU"], num_gpus=needs["GPU"])(_Worker)
        actor = remote.remote(*self._arguments)
        self._pending[actor.placed.remote()] = (actor, None)

    def map(self, work: Work, items: Sequence[Any]) -> Iterator[Any]:
        waiting = deque(range(len(items)))
        losses: Counter[int | None] = Counter()
        while waiting or self._working():
            while waiting and self._idle:
                actor, position = self._idle.pop(), waiting.popleft()
                self._pending[actor.run.remote(work, items[position])] = (actor, position)
            timeout = None if self._working() else self._wait
            ready, _ = ray.wait(list(self._pending), timeout=timeout)
            if not ready:
                raise ModelError(f"Ray placed no worker with {self._needs} in {timeout} s")
            actor, done = self._pending.pop(ready[0])
            try:
                result = ray.get(ready[0])
            except RayError as error:
                losses[done] += 1
                if losses[done] > MAX_LOSSES:
                    raise ModelError(f"Ray workers keep dying: {error}") from error
                print("A Ray worker was lost; another takes over its work.", file=sys.stderr)
                waiting.extendleft([] if done is None else [done])
                self.add()
                continue
            self._idle.append(actor)
            if isinstance(result, WAMProbeError):
                raise result
            if done is not None:
                yield result

    def close(self) -> None:
        working = [actor for actor, item in self._pending.values() if item is not None]
        if closing := [actor.close.remote() for actor in (*self._idle, *working)]:
            ray.wait(closing, num_returns=len(closing), timeout=_CLOSE_SECONDS)
        for actor in (*self._idle, *(actor for actor, _ in self._pending.values())):
            ray.kill(actor)

    def _working(self) -> bool:
        return any(position is not None for _, position in self._pending.values())
