"""`python docs/cards.py` writes the installed plugins' cards and rules into their pages."""

from collections.abc import Iterable
from pathlib import Path
from statistics import mode

from wamprobe import FindingCard, MetricCard, Registry
from wamprobe.plugin import QUESTIONS, Rule
from wamprobe_closedloop import CARDS
from wamprobe_findings import _cards

MARKER = "<!-- The rest is written by cards.py. -->"
READERS = ("motion", "read")
BETTER = {
    "higher": "Higher is better",
    "lower": "Lower is better",
    "one": "1 is ideal",
    "none": "Not ranked",
}
FINDING_KINDS = {"where": "Where", "cause": "Causes", "task": "Faults of the task"}
USUAL = {"Aggregate": "mean over contexts", "Version": "1"}


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def fields(card: MetricCard) -> dict[str, str]:
    """The facts that the cards of a family tend to share."""
    requires = ", ".join(card.requires)
    return {"Requires": requires, "Aggregate": card.aggregation, "Version": str(card.version)}


def order(card: MetricCard) -> str:
    """The reference order, with the claims that share a side joined into one."""
    rights: dict[tuple[str, str], list[str]] = {}
    for claim in card.reference_order:
        left, relation, right = claim.split()
        rights.setdefault((left, relation), []).append(right)
    lefts: dict[str, list[str]] = {}
    for (left, relation), names in rights.items():
        lefts.setdefault(f"{relation} {', '.join(names)}", []).append(left)
    return "; ".join(f"`{', '.join(names)} {rest}`" for rest, names in lefts.items())


def labelled(facts: dict[str, str]) -> str:
    return " ".join(f"**{label}:** {text}." for label, text in facts.items() if text)


def render(card: MetricCard, variants: list[str], shared: dict[str, str]) -> str:
    """One card, without the facts that its family has already given."""
    low, high = card.range
    span = f"{'-∞' if low is None else f'{low:g}'}..{'∞' if high is None else f'{high:g}'}"
    facts = {label: text for label, text in fields(card).items() if text != shared[label]}
    facts = {"Unit": card.unit, **facts, "Order": order(card), "Also": listed(variants)}
    details = f"{BETTER[card.direction]} ({span}). {labelled(facts)}".rstrip()
    return f"### `{card.name}`\n\n{card.definition} **Beware:** {card.misleads}\n\n{details}\n"


def family_section(title: str, cards: list[MetricCard], variants: dict[str, list[str]]) -> str:
    """What most of a family's cards share is given once, at its head."""
    rows = [fields(card) for card in cards]
    shared = {label: mode(row[label] for row in rows) for label in rows[0]}
    head = labelled({label: text for label, text in shared.items() if text != USUAL.get(label)})
    texts = [render(card, variants[card.name], shared) for card in cards]
    return "\n".join([f"## {title}\n\n{head}\n", *texts])


def cards_page(registry: Registry, cards: dict[str, MetricCard]) -> str:
    """Each card under its family. The same metric on frames, latents or readings is only named."""
    prefixes = ["pixel_", "latent_", *(f"{name}_" for name in READERS)]
    variants = {name: [p + name for p in prefixes if p + name in cards] for name in cards}
    named_only = {variant for names in variants.values() for variant in names}
    families: dict[str, list[MetricCard]] = {}
    for name, card in cards.items():
        if name not in named_only:
            families.setdefault(card.family or "Other", []).append(card)
    return "\n".join(family_section(title, own, variants) for title, own in families.items())


def limits(rule: Rule, card: MetricCard) -> list[str]:
    def shown(limit: float) -> str:
        return f"{limit:.0%} of `{rule.reference}`'s" if rule.reference else f"{limit:g}"

    if card.direction == "one":
        return [f"{rule.yes:g} to {2 - rule.yes:g}", f"≤ {rule.no:g}"]
    good, bad = ("≥", "≤") if card.direction == "higher" else ("≤", "≥")
    return [f"{good} {shown(rule.yes)}", f"{bad} {shown(rule.no)}"]


def rule_row(label: str, rule: Rule, card: MetricCard) -> str:
    yes, no = limits(rule, card)
    samples = {None: "", True: ", with several samples", False: ", with one sample"}[rule.sampled]
    return f"| {label} `{rule.metric}`{samples} | {yes} | {no} |"


def rules_page(registry: Registry, cards: dict[str, MetricCard]) -> str:
    """One row for each rule. Rules of one priority share their step."""
    rules = [rule for name in registry.names("rules") for rule in registry.create("rules", name)]
    sections = []
    for question, words in QUESTIONS.items():
        known = [rule for rule in rules if rule.question == question and rule.metric in cards]
        own = [rule for rule in known if not rule.guard]
        priorities = sorted({rule.priority for rule in own}, reverse=True)
        lines = [f"| {words} | Yes | No |", "|---|---|---|"]
        for step, priority in enumerate(priorities, 1):
            for rule in (rule for rule in own if rule.priority == priority):
                lines.append(rule_row(f"{step}.", rule, cards[rule.metric]))
        lines += [rule_row("Also", rule, cards[rule.metric]) for rule in known if rule.guard]
        sections.append("\n".join(lines) + "\n")
    return "\n".join(sections)


def findings_page(*_: object) -> str:
    """One row for each finding's card, under its kind. A finding itself says what to check."""
    found = [card for card in vars(_cards).values() if isinstance(card, FindingCard)]
    sections = []
    for kind, title in FINDING_KINDS.items():
        lines = [f"## {title}\n", "| Finding | Meaning | The verdict is at best |", "|---|---|---|"]
        for card in (card for card in found if card.kind == kind):
            limits = ", ".join(f"`{question}`: {best}" for question, best in card.limits.items())
            limits = "untested" if len(card.limits) == len(QUESTIONS) else limits
            lines.append(f"| `{card.id}` | {card.means} | {limits} |")
        sections.append("\n".join(lines) + "\n")
    return "\n".join(sections)


def pages() -> dict[Path, str]:
    """The text that each generated page should have."""
    registry = Registry()
    cards = {name: registry.create("metrics", name).card for name in registry.names("metrics")}
    cards |= {card.name: card for card in CARDS}
    texts = {}
    for name, write in (
        ("metrics.md", cards_page),
        ("verdict.md", rules_page),
        ("findings.md", findings_page),
    ):
        path = Path(__file__).with_name(name)
        introduction = path.read_text("utf-8").partition(MARKER)[0]
        texts[path] = f"{introduction}{MARKER}\n\n{write(registry, cards)}"
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
