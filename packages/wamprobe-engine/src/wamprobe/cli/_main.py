"""The root command: finds subcommands in the registry, and turns errors into exit statuses."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import click

from wamprobe_core import Registry, UsageError, WAMProbeError

from ._shared import SAVES_WORK, command_line, show_error

_ECHO_SECONDS = 1.0
"""A signal to a process group arrives twice: directly, and passed on by the launcher."""


class _Terminated(KeyboardInterrupt):
    """SIGTERM, raised so that work is saved and adapters are closed."""


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["wamprobe.arguments"] = list(args)
        ctx.ensure_object(Registry)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(ctx.ensure_object(Registry).names("commands"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        plugin, factory = ctx.ensure_object(Registry).find("commands", cmd_name)
        try:
            command = factory.load()
        except Exception as error:
            raise UsageError(f"the plugin {plugin.distribution} is broken: {error}") from None
        if not isinstance(command, click.Command):
            raise UsageError(f"{cmd_name!r} of {plugin.distribution} is no click command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # From the factories, so that help imports no command.
        factories = ctx.ensure_object(Registry).factories("commands")
        with formatter.section("Commands"):
            formatter.write_dl(sorted((factory.name, factory.summary) for factory in factories))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _raising_on_signals():
                return super().invoke(ctx)
        except WAMProbeError as error:
            show_error(error)
            ctx.exit(error.exit_status)
        except MemoryError:
            click.echo("Error: memory ran out; try fewer contexts, models or metrics", err=True)
            ctx.exit(UsageError.exit_status)
        except KeyboardInterrupt as stop:
            how = "in place of --overwrite" if "--overwrite" in command_line() else "added"
            advice = f" To use the saved work, repeat the command with --continue {how}."
            click.echo(f"\nStopped.{advice if ctx.meta.get(SAVES_WORK) else ''}", err=True)
            ctx.exit(128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT))


@contextlib.contextmanager
def _raising_on_signals() -> Iterator[None]:
    last = -_ECHO_SECONDS

    def stop(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() - last >= _ECHO_SECONDS:
            last = time.monotonic()
            raise _Terminated if number == signal.SIGTERM else KeyboardInterrupt

    with contextlib.ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is not signal.SIG_IGN:
                    cleanup.callback(signal.signal, number, signal.signal(number, stop))
        yield


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wamprobe-engine", prog_name="wamprobe")
def main() -> None:
    """Does a robot's world model follow the action? WAMProbe tries several actions from one saved
    simulator state, and compares the model's futures with the true ones."""
