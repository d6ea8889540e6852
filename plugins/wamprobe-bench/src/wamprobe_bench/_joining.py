"""Several runs on one suite as one run."""

from collections.abc import Sequence

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import ModelSummary, require_same_suite
from wamprobe_core import UsageError


def join_records(records: Sequence[RunRecord], suite: str) -> RunRecord:
    """One record with the models of all these, which were run with the same settings."""
    first = records[0]
    models: dict[str, ModelSummary] = {}
    tables, examples = {}, {}
    provenance = first.typed.provenance
    for record in records:
        require_same_suite(first, record)
        for id_, model in record.typed.models.items():
            if id_ in models:
                raise UsageError(f"two models have the id {id_!r}; rename one with id=NAME")
            renamed = {}
            for kind, entry in model.examples.items():
                file = f"examples/{len(models)}-{kind}.npz"
                examples[file] = record.examples[entry.file]
                renamed[kind] = attrs.evolve(entry, file=file)
            models[id_], tables[id_] = attrs.evolve(model, examples=renamed), record.tables[id_]
        own = record.typed.provenance
        provenance = attrs.evolve(
            provenance,
            models=provenance.models | own.models,
            distributions=provenance.distributions | own.distributions,
            software=provenance.software | own.software,
            hardware=provenance.hardware | own.hardware,
            artifacts={},
        )
    cards = {name: card for record in records for name, card in record.typed.cards.items()}
    settings = attrs.evolve(first.typed.settings, other={"bench": suite})
    summary = attrs.evolve(
        first.typed, models=models, cards=cards, provenance=provenance, settings=settings
    )
    return attrs.evolve(
        first,
        summary=summary.to_dict(),
        tables=tables,
        examples=examples,
        path=None,
    )
