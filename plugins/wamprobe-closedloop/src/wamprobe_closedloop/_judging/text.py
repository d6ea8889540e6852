"""A run of `judge-policies` as the terminal shows it."""

import textwrap

from wamprobe import RunRecord
from wamprobe.plugin import format_estimate, format_table, printable

from . import cards


def format_judgement(record: RunRecord) -> str:
    """For each model, the outcome of every policy, how well the two agree, and the findings."""
    contract = record.typed.settings.contract
    assert contract
    by_success = contract["ends_at_success"]
    optimism_card, imagined, true = cards.of_outcome(by_success)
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
