"""Taking secrets out of text before it is stored.

A secret gives way to a mark, and nothing around it changes, so redacted code still parses. A
secret that is the value of an environment variable gets a mark that names the variable, from
which the crystallizer can write an environment reference.
"""

import functools
import os
import re
from typing import Any

from django.conf import settings

MARK = re.compile(r"\[REDACTED:[\w:-]+\]")
ENVIRONMENT_MARK = re.compile(r"\[REDACTED:env:(\w+)\]")

_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|secret|token|credentials?|authorization"
    r"|(?:api|access|secret|private|license|signing)[_-]?key)"
)
_SECRET_NAME = re.compile(rf"(?:{_SECRET_WORD}|[_-](?:pass|pwd))$", re.IGNORECASE)
_HINT = re.compile(rf"{_SECRET_WORD}|bearer|basic|://|auth", re.IGNORECASE)
_SHORTEST_VARIABLE = 8

_TOKEN = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w+/=\s:,]|\\[nr]|-(?!-))*"
    r"(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|sk-(?=[\w-]{0,200}\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}"
    r"|xox[abeprs]-[\w-]{10,}|AIza[\w-]{35}|npm_\w{36}|pypi-[\w-]{50,}|hf_[A-Za-z]{30,}"
    r"|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]*)"
)
# In each of these, the group named `secret` is what goes.
_IN_CONTEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://[^\s/:@'\"]{0,200}:(?P<secret>[^\s/@'\"{}$]+)@",
        r"\b(?:bearer|basic|token) (?P<secret>(?=[\w.~+/-]{0,200}[\d=])[\w.~+/-]{8,}=*)",
        r"\bauth\s*=\s*\(\s*['\"][^'\"\n]*['\"]\s*,\s*['\"](?P<secret>[^'\"\n]+)['\"]",
        # A quoted value under a telling name, in code, JSON or YAML.
        rf"{_SECRET_WORD}(?:['\"]\]?)?(?:\s*:\s*str)?\s*[:=]\s*b?(?P<quote>['\"])"
        r"(?!(?:bearer|basic|token) |[\s+,)]|\{\w*\}|\$\{?\w|%s)"
        r"(?P<secret>(?:\\.|(?!(?P=quote))[^\\\n]){4,})(?P=quote)",
        # A bare value: in a query string, after a flag, or in an env file or connection string.
        rf"(?:[?&;]\w{{0,40}}|--[\w-]{{0,40}}){_SECRET_WORD}=(?P<secret>[^\s&;'\"{{}}$%\\]{{4,}})",
        rf"{_SECRET_WORD}(?:=|: )(?P<secret>(?=[\w+/!@#-]{{0,200}}\d)[\w+/!@#-]{{6,}}+=*)"
        r"(?![.(\[,)])",
    )
]


def redact(text: str) -> str:
    for secret, mark in _known_secrets():
        text = text.replace(secret, mark)
    text = _TOKEN.sub("[REDACTED:token]", text)
    if _HINT.search(text):
        for pattern in _IN_CONTEXT:
            text = pattern.sub(_mark_secret, text)
    return text


def redact_json(value: Any) -> Any:
    """Redact each string in a JSON value, and the whole of one under a telling key."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact(key): _redact_field(key, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_json(item) for item in value]
    return value


def holds_secret(text: str) -> bool:
    """Whether the text has a secret in it, or the mark of one."""
    return bool(MARK.search(redact(text)))


def _redact_field(key: str, value: Any) -> Any:
    redacted = redact_json(value)
    if isinstance(value, str) and value and _SECRET_NAME.search(key) and not MARK.search(redacted):
        return "[REDACTED:secret]"
    return redacted


def _mark_secret(match: re.Match[str]) -> str:
    if "REDACTED" in match[0]:
        return match[0]
    start, end = match.span("secret")
    return (
        f"{match.string[match.start() : start]}[REDACTED:secret]{match.string[end : match.end()]}"
    )


@functools.cache
def _known_secrets() -> list[tuple[str, str]]:
    """The daemon's own secrets and those in its environment, longest first."""
    marks = dict.fromkeys(settings.EMERGE_SECRETS, "[REDACTED:token]")
    for name, value in os.environ.items():
        telling = _SECRET_NAME.search(name) or name.upper().endswith("_KEY")
        if telling and len(value) >= _SHORTEST_VARIABLE and not value.startswith("/"):
            marks[value] = f"[REDACTED:env:{name}]"
    return sorted(marks.items(), key=lambda pair: -len(pair[0]))
