"""Runs the `wamprobe` command in a child process, and reports it if the child dies silently.

A model can crash the interpreter, or end it with `os._exit(0)`, which would look like success.
This lies outside the package, so that it runs before anything is imported: the fork then costs
nothing, and a Ctrl-C during the imports needs no traceback.
"""

import _thread
import contextlib
import faulthandler
import gc
import os
import signal
import sys

_MODEL_FAILED = 3
_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def launch() -> None:
    """The console script."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until there is work to save.
    # Apple's frameworks, such as Metal, may crash in a forked child.
    if not hasattr(os, "fork") or sys.platform == "darwin":
        return _command()
    stops = {getattr(signal, name) for name in _PASSED_ON}
    read_status, write_status = os.pipe()
    parent_ended, held_by_parent = os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, stops)  # Until the parent can pass them on.
    if child := os.fork():
        os._exit(_watch(child, read_status, stops))
    os.close(read_status)
    os.close(held_by_parent)
    _thread.start_new_thread(_end_with_parent, (parent_ended,))
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    with contextlib.suppress(RuntimeError):  # There is no standard error stream.
        faulthandler.enable()
    own, status = os.getpid(), 1
    try:
        return _command()
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    finally:
        if os.getpid() == own:  # A model may fork.
            with contextlib.suppress(OSError):
                os.write(write_status, bytes([status % 256]))


def _command() -> None:
    # What is imported lives to the end, so the collector need not look at it.
    gc.disable()
    from wamprobe.cli import main

    gc.freeze()
    gc.enable()
    try:
        main(prog_name="wamprobe")
    finally:
        gc.freeze()


def _watch(child: int, read_status: int, stops: set[int]) -> int:
    """The command's exit status, once the child has ended."""
    received = set()

    def pass_on(number: int, _: object) -> None:
        received.add(number)
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, number)

    for number in stops:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.set_blocking(read_status, False)
    with contextlib.suppress(BlockingIOError):
        return os.read(read_status, 1)[0]
    if -status in received:
        return 128 - status
    how = f"ended the process with the exit status {status}"
    if status < 0:
        how = f"crashed the process ({signal.strsignal(-status)})"
    cause = f"the model, the simulator or one of their libraries {how}"
    if status == -signal.SIGKILL:
        cause = "the process was killed, as happens when memory runs out"
    print(f"\nError: {cause}. The work that was saved is kept.", file=sys.stderr, flush=True)
    return _MODEL_FAILED


def _end_with_parent(parent_ended: int) -> None:
    """Killing the command must kill its work, and free its run folder."""
    if not os.read(parent_ended, 1):
        os.kill(os.getpid(), signal.SIGKILL)
