"""MkDocs hook: fills the page of metric cards from the installed plugins."""

from wamprobe import MetricCard, Registry
from wamprobe_closedloop import CARDS

MARKER = "<!-- cards -->"
BETTER = {"higher": "higher", "lower": "lower", "one": "nearer to 1", "none": "not ranked"}


def render(card: MetricCard) -> str:
    low, high = card.range
    unit = "that of the task's positions" if card.unit == "position" else card.unit or "none"
    facts = {
        "Requires": ", ".join(card.requires) or "nothing",
        "Unit": unit,
        "Range": f"{'-∞' if low is None else low} to {'∞' if high is None else high}",
        "Better": BETTER[card.direction],
        "Aggregate": card.aggregation,
        "Can mislead": card.misleads,
        "Reference order": ", ".join(f"`{claim}`" for claim in card.reference_order) or "none",
    }
    lines = [f"- **{label}:** {text}" for label, text in facts.items()]
    return "\n".join([f"### `{card.name}`", "", card.definition, "", *lines, ""])


def on_page_markdown(markdown: str, **_: object) -> str:
    if MARKER not in markdown:
        return markdown
    registry = Registry()
    packs = {
        plugin.distribution: [
            registry.create("metrics", factory.name).card for factory in factories
        ]
        for plugin in registry.plugins
        if (factories := plugin.factories.get("metrics"))
    }
    packs["wamprobe-closedloop"] = list(CARDS)
    sections = ("\n".join([f"## {name}\n", *map(render, cards)]) for name, cards in packs.items())
    return markdown.replace(MARKER, "\n".join(sections))
