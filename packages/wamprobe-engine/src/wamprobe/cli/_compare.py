"""`wamprobe compare`."""

import itertools
import json
import textwrap
from pathlib import Path

import attrs
import click

from wamprobe_core import UsageError
from wamprobe_core.plugin import format_number, metric_name

from .._base.progress import printable
from .._compare import comparison
from .._record.record import RunRecord
from .._record.terminal import group_by_reason
from .._record.text import format_estimate, format_table


@click.command()
@click.argument("old", type=Path)
@click.argument("new", type=Path, required=False)
@click.option(
    "--gate",
    "gates",
    multiple=True,
    metavar="METRIC:MARGIN",
    help="How much worse NEW may be, such as 5% or 0.02. Repeatable.",
)
@click.option("--old-model", metavar="ID", help="Which model of OLD.")
@click.option("--new-model", metavar="ID", help="Which model of NEW.")
@click.option("--strict", is_flag=True, help="Exit with 1 on an inconclusive gate too.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def compare(
    old: Path, new: Path | None, gates: tuple[str, ...], strict: bool, as_json: bool, **models: str
) -> None:
    """Compare the runs OLD and NEW context by context, or two models of the run OLD.

    Groups and cameras are listed where they differ. A gate that fails exits with 1.
    """
    if strict and not gates:
        raise UsageError("--strict judges gates, so name at least one --gate")
    before = after = RunRecord.load(old, examples=False)
    if new and new.resolve() != old.resolve():
        after = RunRecord.load(new, examples=False)
    result = comparison.compare(before, after, gates, **models)
    text = json.dumps(attrs.asdict(result), indent=1) if as_json else _format(result, before, after)
    click.echo(text)
    failing = ("fail", "inconclusive") if strict else ("fail",)
    if any(verdict.status in failing for verdict in result.gates):
        click.get_current_context().exit(1)


def _format(result: comparison.Comparison, before: RunRecord, after: RunRecord) -> str:
    blocks = []
    by_models = itertools.groupby(result.differences, lambda d: (d.old_model, d.new_model))
    for (old, new), differences in by_models:
        rows = [["metric", "old", "new", "new - old [95% interval]", "n", "adjusted p", ""]]
        models, fewer = (before.typed.models[old], after.typed.models[new]), []
        for d in differences:
            if "/" in d.metric and not (d.verdict or metric_name(d.metric) in result.left_out):
                continue
            numbers = [*map(format_number, (d.old, d.new)), format_estimate(d.difference)]
            rows.append([d.metric, *numbers, str(d.difference.n), f"{d.p_adjusted:.2g}", d.verdict])
            if any(model.metrics[d.metric].n > d.difference.n for model in models):
                fewer.append(d.metric)
        blocks.append(f"old: {printable(old)}, new: {printable(new)}\n{format_table(rows)}")
        if fewer:
            note = f"Only over the {before.samples} where both have a value, so unlike in the runs"
            blocks.append(textwrap.fill(f"{note}: {', '.join(fewer)}", 100))
    for reason, keys in group_by_reason(result.left_out).items():
        blocks.append(f"Left out, as {reason}: {', '.join(keys)}")
    if result.gates:
        rows = [[v.gate, v.new_model, v.status, v.reason] for v in result.gates]
        blocks.append(format_table([["gate", "model", "verdict", "why"], *rows]))
    return "\n\n".join([*blocks, textwrap.fill(printable(result.conclusion), 100)])
