"""Recognises credentials by their name or a well-known prefix, and removes them from text."""

import functools
import os
import re
from collections.abc import Iterable

from .specs import OPTION_START

REDACTED = "<redacted>"

_SHORTEST = 6
"""A shorter value would be found in harmless text by chance."""
_CREDENTIAL = re.compile(
    r"secret|passw|passphrase|credential|apikey|authorization|connection_string"
    r"|(^|_)(pwd|auth|jwt|cookies?|dsn)$|^(db_)?pass$"
    r"|(api|access|private|auth|licen[cs]e|ssh|account|wandb|openai|hf|aws)_keys?(_id)?$"
)
_NO_ACCESS_TOKEN = re.compile(r"[-\d.]+|[<\[].*[>\]]|true|false|none", re.IGNORECASE)
"""Networks have tokens too, as in `n_token=256` and `pad_token=<pad>`."""
_NAMED = re.compile(
    r"""(?<![\w.-])(?:(?P<flag>--?[A-Za-z][\w.-]*)[ \t]+(?!-)"""
    r"""|(?P<name>[\w.-]+)\\?["']?[ \t]*[=:][ \t]*)"""
    r"""(?=(?P<value>(?:(?i:bearer|basic|token|api-key)[ ])?"""
    r"""(?:"[^"\n]*"|'[^'\n]*'|\\"[^"\n]*"|[^\s"',;&]+)))"""
)
"""`--name value`, `name=value` or `name: value`, with or without quotes."""
_WELL_KNOWN = re.compile(
    r"\b(?:hf_(?![a-z]+_)|sk-|gh[pousr]_|github_pat_|glpat-|xox\w-|AKIA|ASIA|AIza|eyJ)[\w.-]{12,}"
    r"|(?<=\b[Bb]earer )[\w.~+/=-]{6,}|(?<=\blogin )[0-9a-f]{40}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"
    r"|(?<![\w.%+-])[\w.%+-]+:(?!//)[^\s@]+(?=@[\w\[])"  # The user and password before a host.
)


def is_credential(name: str, value: object) -> bool:
    """Whether a value under this name gives access to something."""
    is_token, is_secret = _kind_of(name)
    return not _NO_ACCESS_TOKEN.fullmatch(str(value)) if is_token else is_secret


def known_credentials(specs: Iterable[str] = (), more: Iterable[str] = ()) -> list[str]:
    """The credentials in the environment and in `NAME,key=value` texts, longest first."""
    options = [part.partition("=")[::2] for spec in specs for part in OPTION_START.split(spec)]
    named = [*options, *(item for item in os.environ.items() if item[0] != "PWD")]
    values = {value.strip() for name, value in named if is_credential(name, value)}
    return sorted((v for v in {*values, *more} if len(v) >= _SHORTEST), key=len, reverse=True)


def conceal(text: str, known: Iterable[str]) -> str:
    """`text` without the `known` values, and without what is named or prefixed as a credential."""
    for value in known:
        text = text.replace(value, REDACTED)
    kept, position = [], 0
    for match in _NAMED.finditer(text):
        name, value = match["flag"] or match["name"], match["value"]
        if match.start() >= position and is_credential(name, value.strip("\\\"'")):
            kept += [text[position : match.end()], REDACTED]
            position = match.end("value")
    return _WELL_KNOWN.sub(REDACTED, "".join(kept) + text[position:])


@functools.lru_cache(maxsize=4096)
def _kind_of(name: str) -> tuple[bool, bool]:
    """Whether the name is that of a token, and whether it is that of another credential."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.strip())
    name = re.sub(r"[\W_]+", "_", spaced).strip("_").lower()
    return bool(re.search(r"token(_?\d*)$", name)), bool(_CREDENTIAL.search(name))
