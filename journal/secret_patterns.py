"""Finding secrets in text, by their shape or by what stands before them.

Each search takes time in step with the text's length: a repeat is bounded, or possessive and
consumed. Most run on a lower-case copy, which is several times faster than `re.IGNORECASE`.
"""

import re
from collections.abc import Iterator

from journal import command_secrets

Span = tuple[int, int]

_SHAPE = re.compile(
    r"(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|sk-(?:[a-z]{2,10}-)?(?:[a-z]{3,5}\d\d-)?(?=[\w-]{0,19}[A-Z]|\w{20})[\w-]{20,}"
    r"|sk_(?:live|test)_\w{10,}|rk_(?:live|test)_\w{10,}|whsec_\w{20,}"
    r"|xox[abeprs]-[\w-]{10,}|npm_[A-Za-z0-9]{36}|pypi-[\w-]{50,}|hf_[A-Za-z]{30,}"
    r"|eyJ[\w-]{8,}+(?:\.eyJ[\w-]++\.[\w-]*+|(?P<no_payload>)))",
    re.ASCII,
)
# A token starts a word, unless that word is the letter of an escape such as \n.
_MID_WORD = re.compile(r"(?<=[A-Za-z0-9_])(?<!\\[nrt])")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w+/=\s:,'\"]++|\\[nr]|-(?!-))*+"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{32}")
# Such as `mysqldump -uroot -pSECRET > all.sql`. It also parses as Python, as a subtraction, so a
# secret in it that was only likely would be taken for a name.
_ONLY_OPTIONS = re.compile(r"^\w++(?: ++--?\w[\w.-]*+){1,20}+ *+(?:[<>|]|$)", re.MULTILINE)
_BETWEEN_QUOTES = re.compile(r"[^'\"]+")

_NAME_END = r"(?:passw(?:or)?d|passphrase|pass|pwd|secret|token|credentials?|authorization|key)"
_PASSWORD_NAME = re.compile(
    r"(?:passw(?:or)?d|passphrase|secret|authorization|[_-]pass"
    r"|(?:api|access|secret|private|license|signing)[_-]?key)$"
)
# These name ordinary things too, so the value has to look the part.
_TOKEN_NAME = re.compile(r"(?:token|credentials?|pwd)$")
_CURSOR_NAME = re.compile(r"(?:page|next|continuation|sync|[be]os|pad|unk|sep|cls|mask)[_-]?token$")
_KEY_NAME = re.compile(r"(?:[A-Z]_KEY|AccountKey)$")
_LONGEST_NAME = 30
_PLACEHOLDER = re.compile(
    r"(?:\$\{?[A-Z_][A-Z0-9_]*\}?|%(?:\(\w+\))?s|<[^<>]*>|\*+|none|None|null|true|True|false|False)$"
    r"|.{0,200}?\{(?:[A-Za-z_][^{}]{0,80})?\}"
)
_ORDINARY = re.compile(r"[A-Za-z _-]{0,15}$|[\d.:-]{0,19}$")
_PATH = re.compile(r"[~.]{0,2}/[\w./ -]*$|[\w./-]+\.json$")

_ASSIGNED = re.compile(
    rf"(?P<name>{_NAME_END})(?:\\?['\"]\]?)?(?:: ?str)?"
    r"(?P<sign>[ \t]{0,40}+(?:=>|:=|=(?!=)|:)[ \t]{0,40}+)"
)
_QUOTED = re.compile(
    r"[rbfu]{0,2}(?:(\"\"\"|'''|\"|')(?![\s,)])((?:\\.|(?!\1)[^\\\n])*+)\1|\\\"([^\\\"\n]*+)\\\")"
)
_BARE = re.compile(r"[^\s&;,'\"\\(){}\[\]<>]++")
_SCHEME = re.compile(r"(?:bearer|basic|token) ", re.IGNORECASE)

_STRING = r"['\"](?P<secret>[^'\"\n]{1,200})['\"]"
_WORD = r"['\"]?(?P<secret>[^\s'\"\\$-][^\s'\"\\]{3,200})"
_FLAG = r"--(?:[a-z]{1,12}-)?(?:password|token|secret|api-key)"
_POSITIONED = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@'\"?]{0,200}+:(?P<secret>(?:[^\s/?@'\"]{1,200}+@){0,3}[^\s/?@'\"]{1,2000}+)@",
        r"bearer (?P<secret>(?=[\w.~+/-]{0,19}\d|[\w.~+/-]{20})[\w.~+/-]{8,}+=*)",
        r"authorization[\\'\"\]:= f]{1,10}(?:basic|token) (?P<secret>[\w.~+/-]{4,}+=*)",
        r"cookie\\?['\"]?: ['\"]?\w{1,40}=(?P<secret>[^\n'\"\\]{8,}+)",
        r"[?&](?:key|sig|signature|x-amz-signature)=(?P<secret>[\w%+/-]{20,}+)",
        r"[?&]key=(?=[a-z_-]{0,15}\d)(?P<secret>[\w-]{16,19}+)(?![\w%+/-])",
        r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,}+)",
        rf"(?:auth ?= ?|basicauth|digestauth|\.login)\([^,()\n]{{1,100}}+, ?{_STRING}",
        rf"(?:getenv|environ\.get|environ\.setdefault)\(['\"]\w{{0,40}}"
        rf"(?:password|secret|token|api_key)['\"], ?{_STRING}",
        r"(?:identified by|with password|encrypted password) '(?P<secret>[^'\"\n]{1,200})'",
        rf"{_FLAG}['\"], ?{_STRING}",
        rf"{_FLAG} (?=\S{{0,20}}\d|['\"]){_WORD}",
    )
]
# Whatever `_ASSIGNED` or `_POSITIONED` finds has one of these, and most prose has none.
_HINTS = (
    *("pass", "pwd", "secret", "token", "credential", "auth", "key", "://", "bearer ", "cookie"),
    *("sig=", "signature=", "hooks.slack", ".login(", "identified by"),
)


def by_shape(text: str) -> Iterator[Span]:
    """What is a secret wherever it stands: private keys, and the tokens of well-known services."""
    for match in _SHAPE.finditer(text):
        if match["no_payload"] is None and not _MID_WORD.match(text, match.start()):
            yield match.span()
    for match in _PRIVATE_KEY.finditer(text):
        if _KEY_MATERIAL.search(match[0]):
            # In code a key is often several literals, and the quotes between them have to stay.
            for piece in _BETWEEN_QUOTES.finditer(text, *match.span()):
                if piece[0].strip(" \t\r\n+,"):
                    yield piece.span()
    if "(" not in text and (" -p" in text or " -P" in text) and _ONLY_OPTIONS.search(text):
        yield from _in_commands(text)


def by_context(text: str) -> Iterator[Span]:
    """Values that follow a telling name, or stand where a password goes."""
    # The dotted capital I is the one character that grows in lower case, which would shift spans.
    lower = text.replace("\u0130", "i").lower()
    yield from _in_commands(text)
    if not any(map(lower.__contains__, _HINTS)):
        return
    yield from _assigned(text, lower)
    for pattern in _POSITIONED:
        for match in pattern.finditer(lower):
            start, end = match.span("secret")
            if not _PLACEHOLDER.match(text[start:end]):
                yield start, end


def is_secret(name: str, value: str) -> bool:
    """Whether this value, under this name, should be taken for a secret."""
    name = name[-_LONGEST_NAME:]
    if not value or not _is_telling(name) or _PLACEHOLDER.match(value):
        return False
    if _PASSWORD_NAME.search(name.lower()):
        return True
    if _KEY_NAME.search(name):
        return len(value) >= 16 and _is_mixed(value) and not re.search(r"[\s.:]", value)
    if _PATH.match(value):
        return False
    return name.lower().endswith("pwd") or not (len(value) < 6 or _ORDINARY.match(value))


def _in_commands(text: str) -> list[Span]:
    spans = command_secrets.passwords_in(text)
    return spans and [span for span in spans if not _PLACEHOLDER.match(text[slice(*span)])]


def _is_telling(name: str) -> bool:
    lower = name.lower()
    if _TOKEN_NAME.search(lower):
        return not _CURSOR_NAME.search(lower)
    return bool(_PASSWORD_NAME.search(lower) or _KEY_NAME.search(name))


def _assigned(text: str, lower: str) -> Iterator[Span]:
    position = 0
    while match := _ASSIGNED.search(lower, position):
        position = match.end()
        name = text[max(0, match.end("name") - _LONGEST_NAME) : match.end("name")]
        if not _is_telling(name):
            continue
        if quoted := _QUOTED.match(text, position):
            start, end = quoted.span(2 if quoted[1] else 3)
            if scheme := _SCHEME.match(text, start, end):
                start = scheme.end()
            if end - start >= 4 and is_secret(name, text[start:end]):
                position = end
                yield start, end
        elif bare := _BARE.match(text, position):
            position = bare.end()
            is_code = text.startswith(("(", "[", ")", ","), position)
            if not is_code and _could_be_bare(match["sign"], bare[0]) and is_secret(name, bare[0]):
                yield bare.span()


def _could_be_bare(sign: str, value: str) -> bool:
    """After `name: ` or `name = `, a plain word is more likely prose or a variable."""
    if sign == "=":
        return len(value) >= 4
    return _is_mixed(value) and len(value) >= (6 if ":" in sign else 20)


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
