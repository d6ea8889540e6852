"""The runs of both commands as the terminal shows them."""

import textwrap

from wamprobe import RunRecord
from wamprobe.cli import describe_run
from wamprobe.plugin import format_estimate, format_table, printable

from ._cards import LENGTH, OF_RETURN, OF_SUCCESS, RETURN, TASK_SUCCESS


def format_control(record: RunRecord) -> str:
    """The rules of the episodes, a table of how each controller did, and the verdict."""
    settings = record.typed.settings
    contract = settings.contract
    assert contract
    rows = {name: m.metrics for name, m in record.typed.models.items() if RETURN.name in m.metrics}
    played = {name: metrics[RETURN.name].notes or {} for name, metrics in rows.items()}
    steps = f"{contract['steps']} steps"
    if contract.get("ends_at_success"):
        steps = f"at most {steps}, ending at the first success"
    elif contract.get("from_reset"):
        steps = f"from the reset to the episode's end, at most {steps} (--steps)"
    if any(notes["role"] != "policy" for notes in played.values()):
        rules = (
            f"Planner {contract['planner']}: {steps}, {contract['candidates']} candidates of "
            f"{contract['horizon']} steps, {contract['prefix']} executed per round."
        )
    elif contract.get("own_interval"):
        rules = f"Policies: {steps}, each replanning at its own interval."
    else:
        rules = f"Policies: {steps}, at most {contract['prefix']} executed per answer."
    left_out = settings.other.get("left_out", {})
    remarks = [f"The row {row} is left out, as {reason}." for row, reason in left_out.items()]
    if contract.get("from_reset"):
        remarks.append("The starts named below serve only the ranking metrics and the curve.")
    remarks += [
        f"{model_id} plans by the task's scorer, on the positions that `{notes['read_by']}` finds."
        for model_id, notes in played.items()
        if "read_by" in notes
    ]
    names = [card.name for card in (RETURN, TASK_SUCCESS, LENGTH)]
    names = [name for name in names if all(name in metrics for metrics in rows.values())]
    cells = [[row, *(format_estimate(metrics[n]) for n in names)] for row, metrics in rows.items()]
    table = format_table([["controller", *names], *cells])
    return "\n".join([rules, *map(printable, remarks), "", table, "", describe_run(record)])


def format_judgement(record: RunRecord) -> str:
    """For each model, the outcome of every policy, how well the two agree, and the findings."""
    contract = record.typed.settings.contract
    assert contract
    by_success = contract["ends_at_success"]
    optimism_card, imagined, true = OF_SUCCESS if by_success else OF_RETURN
    blocks = [f"{record.heading}\nEpisodes last at most {contract['steps']} steps (--steps)."]
    for model_id, model in record.typed.models.items():
        entries = model.metrics
        rates = [["policy", *(card.name.replace("_", " ") for card in (true, imagined))]]
        for name, _, policy in (key.partition("/") for key in entries):
            if name == true.name:
                both = (entries[f"{card.name}/{policy}"] for card in (true, imagined))
                rates.append([policy, *map(format_estimate, both)])
        whole = {key: entry for key, entry in entries.items() if "/" not in key}
        agreement = [[key, format_estimate(entry), str(entry.n)] for key, entry in whole.items()]
        remarks = [f"{key} is null, as {e.reason}." for key, e in whole.items() if e.value is None]
        optimism = entries[optimism_card.name]
        if reader := (optimism.notes or {}).get("read_by"):
            remarks.append(f"It is judged on the positions that `{reader}` finds.")
        if optimism.n and optimism.undefined:
            remarks.append(f"{optimism.undefined} contexts are left out, as {optimism.reason}.")
        remarks += [f"Finding {f.id}: {f.text} {f.next}" for f in model.findings]
        if by_success and not model.findings:
            remarks.append("It is not shown to be optimistic or pessimistic.")
        blocks += [
            f"Inside {printable(model_id)}\n{format_table(rates)}",
            format_table([["metric", "value [95% interval]", "n"], *agreement]),
            "\n".join(textwrap.fill(printable(remark), 100) for remark in remarks),
        ]
    return "\n\n".join(
        [*blocks, "Intervals resample contexts, and do not cover the choice of policies."]
    )
