"""Recognises credentials by their name, their form, or their value as it is known elsewhere."""

import functools
import os
import re
from collections.abc import Iterable, Iterator

from wamprobe_core._base.options import OPTION_START

REDACTED = "<redacted>"
OPTION = re.compile(r"(\s*[A-Za-z_][\w.-]*)=(.*)", re.DOTALL)

_SHORTEST = 6
"""A shorter value would be found in harmless text by chance."""
_CREDENTIAL = re.compile(
    r"secret|passw|passphrase|credential|apikey|authorization|connection_string"
    r"|(^|_)(pwd?|pat|auth|oauth|jwt|bearer|cookies?|dsn|sig|session_?id)s?$"
    r"|^((db|sql|smtp|ftp|ssh|proxy|redis|user|admin)_)?pass$|^((amz|aws|x_amz)_)?signature$"
    r"|(api|access|private|auth|licen[cs]e|ssh|app|client|master|encryption|signing|account"
    r"|subscription|service|storage|wandb|comet|openai|hf|aws)_?keys?(_id)?$"
    r"|(api|access|auth|refresh|hub|hf)_?tokens$"
)
_VOCABULARY = re.compile(
    r"(^|_)(pad|eos|bos|cls|class|mask|unk|sep|start|end|stop|null|special|action|state|image"
    r"|patch|register|per|use)_token$"
)
_PLAIN_NAME = re.compile(
    r"([A-Z]?[a-z]{1,20}\d{0,2}|\d{1,2})([_./, -]+([A-Za-z]{1,20}\d{0,2}|\d+))*"
)
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|\\"[^"\n]*"|[^\s"',;&]+)"""
_NAMED = re.compile(
    rf"""(?<![\w.-])(?:(?P<flag>--?[A-Za-z][\w.-]*)[ \t]+(?!-)"""
    r"""|(?P<name>[\w.-]+)\\?["']?[ \t]*[=:][ \t]*)"""
    rf"""(?=(?P<value>(?:(?i:bearer|basic|token|api-key)[ ])?{_VALUE}))"""
)
_BY_FORM = re.compile(
    r"\b(?:hf_(?![a-z]+_)|sk-|gh[pousr]_|github_pat_|glpat-|xox\w-|AKIA|ASIA|AIza|eyJ)[\w.-]{12,}"
    r"|(?<=\b[Bb]earer )[\w.~+/=-]{6,}|(?<=\blogin )[0-9a-f]{40}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"
    r"|(?<![\w.%+-])[\w.%+-]+:(?!//)[^\s@]+(?=@[\w\[])"
)


@functools.lru_cache(maxsize=4096)
def words(name: str) -> str:
    """A name in any style as lower-case words with underscores between them."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.strip())
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


@functools.lru_cache(maxsize=4096)
def is_credential(name: str) -> bool:
    """Whether a value under this name gives access to something, and so says nothing of a model."""
    name = words(name)
    is_token = re.search(r"token(_?\d*|_value|_str)$", name) and not _VOCABULARY.search(name)
    return bool(is_token or _CREDENTIAL.search(name))


def may_be_credential(name: str, value: object) -> bool:
    """Also any other `key`, unless its value reads as a name, as in `obs_key=agentview`."""
    if is_credential(name):
        return True
    name = words(name)
    if name == "key" and isinstance(value, str):
        return not (_PLAIN_NAME.fullmatch(value) and re.search(r"[_./]", value))
    return name.endswith("key") and isinstance(value, str) and not _PLAIN_NAME.fullmatch(value)


def known_credentials(specs: Iterable[str] = (), more: Iterable[str] = ()) -> list[str]:
    """The credentials in the environment and in `NAME,key=value` texts, longest first."""
    named = [*_options(specs), *(item for item in os.environ.items() if item[0] != "PWD")]
    values = {value.strip() for name, value in named if may_be_credential(name, value)}
    return sorted((v for v in {*values, *more} if len(v) >= _SHORTEST), key=len, reverse=True)


def conceal(text: str, known: Iterable[str]) -> str:
    """`text` without the `known` values, and without what is named or formed as a credential."""
    for value in known:
        text = text.replace(value, REDACTED)
    kept, position = [], 0
    for match in _NAMED.finditer(text):
        name, value = match["flag"] or match["name"], match["value"]
        if match.start() >= position and may_be_credential(name, value.strip("\\\"'")):
            kept += [text[position : match.end()], REDACTED]
            position = match.end("value")
    return _BY_FORM.sub(REDACTED, "".join(kept) + text[position:])


def _options(specs: Iterable[str]) -> Iterator[tuple[str, str]]:
    for spec in specs:
        matches = map(OPTION.fullmatch, OPTION_START.split(spec))
        yield from ((match[1], match[2]) for match in matches if match)
