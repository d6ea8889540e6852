"""`python docs/cards.py` writes the installed plugins' cards into metrics.md."""

from pathlib import Path

from wamprobe import MetricCard, Registry
from wamprobe_closedloop import CARDS

PAGE = Path(__file__).with_name("metrics.md")
MARKER = "<!-- The rest is written by cards.py. -->"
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


def page() -> str:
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
    introduction = PAGE.read_text("utf-8").partition(MARKER)[0]
    return "\n".join([f"{introduction}{MARKER}\n", *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
