"""Taking secrets and personal details out of what a person typed.

Each search takes time in step with the text's length: a repeat is bounded, or possessive and
begun only where its run of characters begins.
"""

import re
from collections.abc import Iterator
from typing import Any

from journal import redaction, secret_patterns
from journal.secret_patterns import Span

_SUPABASE = re.compile(
    r"\b(?:sbp_(?:\w{1,8}_)?[A-Za-z0-9]{20,}+|sb_(?:secret|publishable)_[\w-]{16,}+)"
)
_WEBHOOK = re.compile(r"discord(?:app)?\.com/api/webhooks/(?P<secret>\d{1,24}/[\w-]{20,}+)")
_EMAIL = re.compile(
    r"(?<![\w.+%-])(?P<user>[\w.+%-]++)@(?:[\w-]{1,63}+\.){1,8}(?P<ending>[^\W\d_]{2,24}+)(?![\w-])"
)
# Such as logo@2x.png.
_FILE_ENDINGS = {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "json", "patch", "service"}
_TWO_DIGITS = re.compile(r"[0-9]\.?[0-9]")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = re.compile(rf"(?<![\w.])(?:{_OCTET}\.){{3}}{_OCTET}(?!\w|\.\d|-[A-Za-z])", re.ASCII)
_NOBODYS_ADDRESS = ("127.", "0.", "255.")
_BEFORE_VERSION = re.compile(
    r"(?:\b(?:version|ver|v|release|build|rev)\W{0,3}|[=~<>]=\s?)$", re.IGNORECASE
)
_PHONE = re.compile(
    r"(?=[+(0])(?<![\w./+#-])(?:\+[1-9]|(?<!\d[ :,])\(?0(?=0?[1-9]))"
    r"(?:(?:[ .-]|[ -]?\(|\)[ -]?)?\d){7,14}(?!\w|[.,:/-]\d)",
    re.ASCII,
)
_DATE = re.compile(r"\d\d[.-]\d\d[.-](?:19|20)\d\d\b|\d\d-\d\d \d\d|\+?\d+\.\d+$")
_FEWEST_DIGITS = 9
_PASSWORD_HINT = re.compile(r"p(?:ass[wpc]|wd?\b|in\b)")
_PROSE_PASSWORD = re.compile(
    r"\b(?P<owner>(?:my|our) (?:\w{1,20} )?)?"
    r"(?:pass(?:word|wd|phrase|code)|pwd?|(?P<pin>pin))"
    r"(?:(?: (?:for|of|on|to)(?: [^\s:]{1,60}+){1,3}?)?"
    r"(?P<link> (?:is|was)(?: now| still)?:?| to| ?[:=]))?[ \t]{1,8}+"
    r"(?:(?P<quote>['\"`])(?P<quoted>[^\n]{1,200}?)(?P=quote)|(?P<bare>\S{4,200}+))",
    re.IGNORECASE,
)
_PASSWORD_LIKE = re.compile(r"\d|[!@#$%^&*+?~]")
_CODE_LIKE = re.compile(r"[(<{\[]|^\$[A-Z_]+$|^\*+$|^(?:sha|md|argon|base|utf|pbkdf)-?\d", re.I)
# What follows "my password is" in a sentence that does not give it away.
_PLAIN_WORD = re.compile(
    r"\w+(?:ed|ing|ly)|\w+n['\u2019]t|wrong|(?:in)?correct|(?:in)?valid|empty|blank|weak|strong"
    r"|long|short|safe|secure|fine|right|still|never|always|also|just|only|very|being|different"
    r"|null|none|that|this|what|there|here|from|inside|under|kept|sent|shown|lost|gone|visible",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    if found := _secrets(text):
        text = _marked(text, found)
    return _marked(text, found) if (found := sorted(_details(text))) else text


def redact_json(value: Any) -> Any:
    """Redact each string in a JSON value, and the whole of one under a telling key."""
    if isinstance(value, dict):
        return {
            redact(name): "[REDACTED:secret]"
            if isinstance(item, str) and secret_patterns.is_secret(name, item)
            else redact_json(item)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def _marked(text: str, found: list[tuple[Span, str]]) -> str:
    pieces: list[str] = []
    position = 0
    for (start, end), kind in found:
        if start >= position:
            pieces += [text[position:start], f"[REDACTED:{kind}]"]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def _secrets(text: str) -> list[tuple[Span, str]]:
    """The journal's own marks may name a variable, which another process would not know."""
    spans = [span for span, _ in redaction.marks_for(text)]
    tokens = set(secret_patterns.by_shape(text)) if spans else set()
    return [(span, "token" if span in tokens else "secret") for span in spans]


def _details(text: str) -> Iterator[tuple[Span, str]]:
    """A pattern that opens with no fixed text is slow, so a quick test goes before it."""
    if "sbp_" in text or "sb_" in text:
        yield from ((match.span(), "token") for match in _SUPABASE.finditer(text))
    yield from ((match.span("secret"), "secret") for match in _WEBHOOK.finditer(text))
    for match in _EMAIL.finditer(text) if "@" in text else ():
        if match["user"] != "git" and match["ending"].lower() not in _FILE_ENDINGS:
            yield match.span(), "email"
    if _TWO_DIGITS.search(text):
        yield from _numbers(text)
    if _PASSWORD_HINT.search(text.lower()):
        yield from ((span, "secret") for span in _prose_passwords(text))


def _numbers(text: str) -> Iterator[tuple[Span, str]]:
    for match in _IPV4.finditer(text):
        before = text[max(0, match.start() - 12) : match.start()]
        if not match[0].startswith(_NOBODYS_ADDRESS) and not _BEFORE_VERSION.search(before):
            yield match.span(), "ip"
    for match in _PHONE.finditer(text):
        if _is_phone(match[0]):
            yield match.span(), "phone"


def _is_phone(number: str) -> bool:
    groups = re.findall(r"\d+", number)
    digits = sum(map(len, groups))
    # Many lone digits are a list or a version.
    lone = sum(len(group) == 1 for group in groups)
    return digits >= _FEWEST_DIGITS and lone <= 2 and not _DATE.match(number)


def _prose_passwords(text: str) -> Iterator[Span]:
    position = 0
    while match := _PROSE_PASSWORD.search(text, position):
        start, end = match.span("quoted" if match["quote"] else "bare")
        value = text[start:end] if match["quote"] else text[start:end].rstrip(".,;:)")
        if "[REDACTED:" not in value and _gives_it_away(match, value):
            position = end
            yield start, start + len(value)
        else:
            position = start


def _gives_it_away(match: re.Match[str], value: str) -> bool:
    link = (match["link"] or "").strip().lower()
    if match["pin"]:
        return link not in ("", "to") and value.isdigit()
    if match["quote"]:
        return bool(link) and not _CODE_LIKE.match(value)
    word = value.rstrip("?!")
    if len(value) < 4 or _CODE_LIKE.search(value):
        return False
    if _PASSWORD_LIKE.search(word):
        return bool(link) or (len(word) >= 6 and not word.isdigit())
    return bool(match["owner"]) and link not in ("", "to") and not _PLAIN_WORD.fullmatch(word)
