"""`python docs/cards.py` writes the installed plugins' cards and rules into their pages."""

from pathlib import Path

from wamprobe import MetricCard, Registry
from wamprobe.plugin import QUESTIONS, Rule
from wamprobe_closedloop import CARDS

MARKER = "<!-- The rest is written by cards.py. -->"
READERS = ("motion", "read")
BETTER = {"higher": "higher", "lower": "lower", "one": "nearer to 1", "none": "not ranked"}


def render(card: MetricCard, variants: list[str]) -> str:
    low, high = card.range
    unit = "that of the task's positions" if card.unit == "position" else card.unit
    facts = {
        "Can mislead": card.misleads.rstrip("."),
        "Better": BETTER[card.direction],
        "Range": f"{'-∞' if low is None else low} to {'∞' if high is None else high}",
        "Unit": unit,
        "Aggregate": card.aggregation if card.aggregation != "mean over contexts" else "",
        "Requires": ", ".join(card.requires),
        "Version": card.version if card.version > 1 else "",
        "Reference order": ", ".join(f"`{claim}`" for claim in card.reference_order),
        "Also": ", ".join(f"`{name}`" for name in variants),
    }
    details = " ".join(f"**{label}:** {text}." for label, text in facts.items() if text)
    return f"### `{card.name}`\n\n{card.definition}\n\n{details}\n"


def cards_page(registry: Registry, cards: dict[str, MetricCard]) -> str:
    """Each card under its family. The same metric on frames, latents or readings is only named."""
    prefixes = ["pixel_", "latent_", *(f"{name}_" for name in READERS)]
    variants = {name: [p + name for p in prefixes if p + name in cards] for name in cards}
    named_only = {variant for names in variants.values() for variant in names}
    families: dict[str, list[str]] = {}
    for name, card in cards.items():
        if name not in named_only:
            families.setdefault(card.family or "Other", []).append(render(card, variants[name]))
    return "\n".join(f"## {family}\n\n" + "\n".join(texts) for family, texts in families.items())


def limits(rule: Rule, card: MetricCard) -> list[str]:
    def shown(limit: float) -> str:
        return f"{limit:.0%} of `{rule.reference}`'s" if rule.reference else f"{limit:g}"

    if card.direction == "one":
        return [f"{rule.yes:g} to {2 - rule.yes:g}", f"at most {rule.no:g}"]
    good, bad = ("at least", "at most") if card.direction == "higher" else ("at most", "at least")
    return [f"{good} {shown(rule.yes)}", f"{bad} {shown(rule.no)}"]


def rules_page(registry: Registry, cards: dict[str, MetricCard]) -> str:
    rules = [rule for name in registry.names("rules") for rule in registry.create("rules", name)]
    sections = []
    for question, words in QUESTIONS.items():
        own = [rule for rule in rules if rule.question == question and rule.metric in cards]
        lines = [f"## {words}\n", "| Metric | Yes | No |", "|---|---|---|"]
        for priority in sorted({rule.priority for rule in own}, reverse=True):
            cells = [
                [f"`{rule.metric}`", *limits(rule, cards[rule.metric])]
                for rule in own
                if rule.priority == priority
            ]
            lines.append(f"| {' | '.join(map('; '.join, zip(*cells, strict=True)))} |")
        sections.append("\n".join(lines) + "\n")
    return "\n".join(sections)


def pages() -> dict[Path, str]:
    """The text that each generated page should have."""
    registry = Registry()
    cards = {name: registry.create("metrics", name).card for name in registry.names("metrics")}
    cards |= {card.name: card for card in CARDS}
    texts = {}
    for name, write in (("metrics.md", cards_page), ("verdict.md", rules_page)):
        path = Path(__file__).with_name(name)
        introduction = path.read_text("utf-8").partition(MARKER)[0]
        texts[path] = f"{introduction}{MARKER}\n\n{write(registry, cards)}"
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
