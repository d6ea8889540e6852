"""Where sessions live: in this process or in local workers. Plugins add further places."""

import contextlib
import multiprocessing
import os
import pickle
import re
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, cast

from wamprobe_core import ModelError, UsageError, WAMProbeError
from wamprobe_core.plugin import blame, check_limit

from .._base.devices import deal_gpus
from .evaluation import Evaluation
from .session import Session

Work = Callable[[Session, Any], Any]
"""A picklable function of a worker's session and one item."""

Pool = Callable[[Work, Sequence[Any]], Iterator[Any]]
"""Runs the work once per item, and yields the results in any order."""

_CLOSE_SECONDS = 10


class Executor(Protocol):
    """A place where the work of a run is done."""

    def start(self, evaluation: Evaluation) -> contextlib.AbstractContextManager[Pool]:
        """Workers that each hold one `Session(evaluation)`, and close it on exit.

        A `WAMProbeError` in a worker pickles, and is to be raised again as it is.
        """


class Local:
    """Runs in this process, or in `workers` spawned ones that divide up the visible GPUs."""

    def __init__(self, workers: int = 1) -> None:
        check_limit("workers", workers)
        self.workers = workers

    @contextlib.contextmanager
    def start(self, evaluation: Evaluation) -> Iterator[Pool]:
        if self.workers > 1:
            # An option such as device=cuda:1 counts on seeing every GPU.
            chosen = any(re.search(r"\bcuda:[1-9]", spec) for spec in evaluation.specs)
            shares = [{}] * self.workers if chosen else deal_gpus(self.workers)
            with contextlib.closing(_Processes(pickled(evaluation), shares)) as processes:
                yield processes.map
        else:
            with contextlib.closing(Session(evaluation)) as session:
                yield lambda work, items: (work(session, item) for item in items)


def pickled(evaluation: Evaluation) -> bytes:
    """The evaluation, pickled for our own workers. Files and servers are never unpickled."""
    try:
        recipe = pickle.dumps(evaluation)
        if b"__main__" in recipe and not hasattr(sys.modules["__main__"], "__file__"):
            raise TypeError("it is defined in a notebook or at a prompt")
        return recipe
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise UsageError(
            f"the model or task cannot be sent to a worker ({error}); "
            "put it in a file and name it as file.py:attr, or use one worker"
        ) from None


class Worker:
    """Does work in another process, on the session that it loads from a `pickled` evaluation."""

    def __init__(self, recipe: bytes) -> None:
        self._recipe = recipe
        self._session: Session | None = None

    def run(self, work: Work, item: Any) -> Any:
        """The work's result, or else its `WAMProbeError`, for the caller's process to raise."""
        try:
            with blame("a worker"):
                self._session = self._session or Session(pickle.loads(self._recipe))
                return work(self._session, item)
        except WAMProbeError as error:
            return error

    def close(self) -> None:
        if self._session:
            self._session.close()


class _Processes:
    def __init__(self, recipe: bytes, environments: Sequence[Mapping[str, str]]) -> None:
        context = multiprocessing.get_context("spawn")  # Forking breaks CUDA and OpenGL.
        self._workers = {}
        self._busy: set[Connection] = set()
        for variables in environments:
            ours, theirs = context.Pipe()
            self._workers[ours] = context.Process(target=_serve, args=(theirs, recipe))
            # Set before it starts, as a user's script may reach for CUDA while it is imported.
            with _environment(variables):
                self._workers[ours].start()
            theirs.close()

    def map(self, work: Work, items: Sequence[Any]) -> Iterator[Any]:
        waiting = deque(items)
        done: list[Any] = []
        while waiting or self._busy or done:
            try:
                for pipe in self._workers:
                    if waiting and pipe not in self._busy:
                        self._busy.add(pipe)
                        pipe.send((work, waiting.popleft()))
                yield from done
                done = []
                if self._busy:
                    pipe = cast(Connection, wait(self._busy)[0])  # On Windows it is no subclass.
                    result = pipe.recv()
                    self._busy.remove(pipe)
                    if isinstance(result, WAMProbeError):
                        raise result
                    done = [result]
            except (EOFError, ConnectionError):
                self._workers[pipe].join(1)
                status = self._workers[pipe].exitcode
                raise ModelError(f"a worker died (exit status {status})") from None

    def close(self) -> None:
        for pipe, process in self._workers.items():
            if pipe in self._busy:
                process.terminate()
            pipe.close()
        for process in self._workers.values():
            process.join(_CLOSE_SECONDS)
            process.kill()


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


class _Stop(BaseException):
    """Unwinds a worker, so that its answers are saved and its adapters closed."""


def _serve(pipe: Connection, recipe: bytes) -> None:
    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise _Stop

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and decides.
    signal.signal(signal.SIGTERM, stop)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Idle threads must not starve a sibling.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    ends = contextlib.suppress(_Stop, EOFError, ConnectionError)
    with ends, contextlib.closing(Worker(recipe)) as worker:
        worker.run(lambda *_: None, None)  # Load the models while another worker prepares the run.
        while True:
            pipe.send(worker.run(*pipe.recv()))


def _end_with_parent() -> None:
    """End with the parent process, since another run may then take over the run folder."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    sys.stderr.flush()
    os._exit(1)
