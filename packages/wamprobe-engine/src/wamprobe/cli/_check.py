"""`wamprobe check`."""

import contextlib
from collections.abc import Iterable

import click

from wamprobe_core import UsageError, WAMProbeError
from wamprobe_core.plugin import CheckError, blame, check_limit

from .._base.progress import printable
from .._models.loading import load_model, load_task
from .._record.terminal import wrap
from ..testing import Check, adapter_checks, task_checks
from ._shared import current_registry, shown


@click.command()
@click.option("--task", metavar="NAME[,key=value...]", help="Check it, and the model on it.")
@click.option("--model", metavar="NAME[,key=value...]", help="Check this adapter.")
@click.option("--contexts", type=int, help="For the task's checks.  [default: a few]")
@click.option("--seed", default=0, show_default=True)
def check(task: str | None, model: str | None, contexts: int | None, seed: int) -> None:
    """Check that a task restores exactly, or that an adapter is wired as it declares.

    Without --task, a model is checked on a built-in 2-D point. A failure exits with 1.
    """
    if not task and not model:
        raise UsageError("name a --task, a --model or both")
    if contexts is not None:
        check_limit("contexts", contexts)
    registry = current_registry()
    with contextlib.ExitStack() as cleanup:
        adapter = None
        if model:
            adapter = cleanup.enter_context(contextlib.closing(load_model(model, registry)))
        if adapter and (preflight := adapter.method("preflight")):
            with blame("the model's preflight"):
                missing = preflight()
            for item in missing:
                click.echo(shown(f"MISSING  {item}"))
            if missing:
                raise CheckError("the model cannot be loaded yet")
            if not task:
                click.echo("Nothing is missing. Add --task to load the model and check it.")
                return
        loaded, checks = None, []
        if task:
            loaded = cleanup.enter_context(contextlib.closing(load_task(task, registry)))
            checks = task_checks(loaded, name=task, contexts=contexts, seed=seed, registry=registry)
        if adapter:
            checks += adapter_checks(adapter, loaded, registry=registry)
        failures = _run_all(checks)
        if loaded and loaded.spec.description:
            click.echo(shown("\n".join(["", *wrap(loaded.spec.description, 0)])))
        if failures:
            raise CheckError(f"{failures} of {len(checks)} checks failed")
        click.echo("\nNo check failed.")


def _run_all(checks: Iterable[Check]) -> int:
    causes: list[str] = []
    for case in checks:
        try:
            reason = case()
        except WAMProbeError as error:
            cause = "as above" if str(error) in causes else printable(str(error))
            click.echo(shown(f"FAIL  {case}: {cause}"))
            causes.append(str(error))
        else:
            click.echo(shown(f"skip  {case}: {reason}" if reason else f"ok    {case}"))
    return len(causes)
