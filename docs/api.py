"""Writes the API reference from the source when the manual is built. It is a MkDocs hook."""

import re
from pathlib import Path

import griffe

SOURCES = sorted(Path(__file__).parents[1].glob("packages/*/src"))
MODULES = (
    "wamprobe",
    "wamprobe_core.plugin",
    "wamprobe.plugin",
    "wamprobe.cli",
    "wamprobe.testing",
)
MARKER = "<!-- The rest is written by api.py. -->"


def signature(function: griffe.Function) -> str:
    """The function's heading as in the source, without `self`."""
    return re.sub(r"\((self|cls)(, )?", "(", function.signature())


def words(item: griffe.Object) -> str:
    return item.docstring.value if item.docstring else ""


def members(cls: griffe.Class) -> list[str]:
    lines = []
    for name, member in cls.members.items():
        if isinstance(member, griffe.Alias) or (name.startswith("_") and name != "__init__"):
            continue
        if isinstance(member, griffe.Function):
            head = signature(member)
        elif member.annotation is not None or member.docstring:
            head = f"{name}: {member.annotation}" if member.annotation else name
            is_plain = member.value is not None and "attrs." not in str(member.value)
            head += f" = {member.value}" if is_plain and "class-attribute" in member.labels else ""
        else:
            continue
        lines.append(f"- `{head}` {' '.join(words(member).split())}".rstrip())
    return lines


def entry(name: str, item: griffe.Object) -> str:
    blocks = [f"### `{name}`"]
    if isinstance(item, griffe.Function):
        blocks.append(f"```text\n{signature(item)}\n```")
    blocks.append(words(item))
    if isinstance(item, griffe.Class):
        bases = [str(base) for base in item.bases if str(base)[0].isupper()]
        blocks += [f"It extends `{base}`." for base in bases if base != "ABC"]
        blocks.append("\n".join(members(item)))
    return "\n\n".join(filter(None, blocks))


def exports() -> dict[str, dict[str, griffe.Object]]:
    """The hooks, and each public module's exports, by name."""
    loader = griffe.GriffeLoader(search_paths=SOURCES, allow_inspection=False)
    core = loader.load("wamprobe_core")
    loader.load("wamprobe")
    hooks = core["_plugins.hookspecs"].functions
    found = {"Hooks": {name: hook for name, hook in hooks.items() if name.startswith("wamprobe_")}}
    for path in MODULES:
        module = loader.modules_collection[path]
        # A module without `__all__` exports what it imports from its own package.
        own = (
            n
            for n, m in module.members.items()
            if m.is_alias and m.target_path.startswith(f"{module.package.name}.")
        )
        names = sorted(map(str, module.exports or own), key=str.lower)
        found[f"`{path}`"] = {name: module[name].final_target for name in names}
    return found


def on_page_markdown(markdown: str, **_: object) -> str:
    sections = (
        "\n\n".join([f"## {title}", *(entry(name, item) for name, item in items.items())])
        for title, items in (exports() if MARKER in markdown else {}).items()
    )
    return markdown.replace(MARKER, "\n\n".join(sections))
