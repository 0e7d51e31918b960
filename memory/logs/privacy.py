"""Taking secrets and personal details out of what a person typed.

Each search takes time in step with the text's length: a repeat is bounded, or possessive and
begun only where its run of characters begins.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from journal import redaction, secret_patterns
from journal.secret_patterns import Span

_SUPABASE = re.compile(
    r"\b(?:sbp_(?:\w{1,8}_)?[A-Za-z0-9]{20,}+|sb_(?:secret|publishable)_[\w-]{16,}+)", re.ASCII
)
_WEBHOOK = re.compile(r"discord(?:app)?\.com/api/webhooks/(?P<secret>\d{1,24}/[\w-]{20,}+)")
# Latin, Greek and Cyrillic. In a script with no spaces, an address would take the whole sentence.
_LETTER = r"A-Za-z\xc0-\u052f"
_EMAIL = re.compile(
    rf"(?<![{_LETTER}\d_.+%-])(?P<user>[{_LETTER}\d_.+%-]++)@(?:[{_LETTER}\d_-]{{1,63}}+\.){{1,8}}"
    rf"(?P<ending>[{_LETTER}]{{2,24}}+)(?![\d_-]|\([\d)-])"
)
# Such as logo@2x.png.
_FILE_ENDINGS = {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "json", "patch", "service"}
_TWO_DIGITS = re.compile(r"[0-9]\.?[0-9]")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = re.compile(rf"(?<![\w.])(?:{_OCTET}\.){{3}}{_OCTET}(?!\w|\.\d|-[A-Za-z])", re.ASCII)
_NOBODYS_ADDRESS = ("127.", "0.", "255.")
_BEFORE_VERSION = re.compile(
    r"(?:\b(?:version|ver|v|release|build|rev|section)\W{0,3}|[~<>]=\s?|==)$", re.IGNORECASE
)
_PHONE = re.compile(
    r"(?=[+(0])(?<![\w./+#-])(?:\+[1-9]|(?<!\d[ :,])\(?0(?=0?[1-9])(?:\d{2,4}/(?=\d{7}))?)"
    r"(?:(?:[ .-]|[ -]?\(|\)[ -]?)?\d){7,14}(?!\w|[.,:/-]\d)",
    re.ASCII,
)
_DATE = re.compile(r"\d\d[.-]\d\d[.-](?:19|20)\d\d\b|\d\d-\d\d \d\d|\d\d\.\d\d-|\+?\d+\.\d+$")
_FEWEST_DIGITS = 9
_KEY_NAMES = ("api key", "access key", "secret key", "license key", "secret", "token")
_AFTER_KEY_NAME = (
    r"(?: (?:is|was):?|\*{0,2} ?[:=]\*{0,2})\s{1,8}+['\"`\u201c]?([a-z0-9_+/=.-]{10,2000}+)"
)
_PROSE_KEY = re.compile(f"(?:{'|'.join(_KEY_NAMES)}){_AFTER_KEY_NAME}")
_RANDOM = re.compile(r"\d[a-z]++\d|\d{6}")
_PASSWORD_HINT = re.compile(r"p(?:ass[wpc]|wd?\b|in\b)")
_PROSE_PASSWORD = re.compile(
    r"\b(?P<owner>(?:my|our) (?:\w{1,20} )?)?"
    r"(?:pass(?:word|wd|phrase|code)|pwd?|(?P<pin>pin))"
    r"(?:(?: (?:for|of|on|to)(?: [^\s:]{1,60}+){1,3}?)?"
    r"(?P<link>(?: is| was| should be| will be|'s)(?: now| still)?:?| to| -|\*{0,2} ?[:=]\*{0,2}))?"
    r"(?:(?<=:)\r?\n[ \t]{0,8}+(?=\S{4,200}+\s{0,8}(?:\n|$))|[ \t]{1,8}+)"
    r"(?:(?:(?P<quote>['\"`])|[\u2018\u201c])(?P<quoted>[^\n]{0,200}?)"
    r"(?(quote)(?P=quote)|[\u2019\u201d])|(?P<bare>\S{4,200}+)(?P<last>(?=[ \t\r]{0,8}(?:\n|$)))?)",
    re.IGNORECASE,
)
_PASSWORD_LIKE = re.compile(r"\d|[!@#$%^&*+?~]")
_CODE_LIKE = re.compile(
    r"[\w.$]*+[(<{\[](?!\w++\][!#$%*]$)|\$[A-Z_]+$|\*+$|(?:null|none|undefined)$|\d{1,3}-\d{1,3}$"
    r"|(?:sha|md|argon|base|utf|pbkdf|[bs]crypt)-?\d|[~.]{0,2}/[\w./-]++$|[a-z]:\\",
    re.IGNORECASE,
)
_NAME_LIKE = re.compile(r"[a-z]{3}[=/_]|-\w+=")
# What follows "my password is" in a sentence that does not give it away.
_PLAIN_WORD = re.compile(
    r"\w+(?:ed|ing|ly)|\w+n['\u2019]t|wrong|(?:in)?correct|(?:in)?valid|empty|blank|weak|strong"
    r"|long|short|safe|secure|fine|right|still|never|always|also|just|only|very|being|different"
    r"|null|none|that|this|what|there|here|from|inside|under|kept|sent|shown|lost|gone|visible"
    r"|plain\w*|\w*text|optional|mandatory|hidden|same|true|false|\w*pass\w*|\w*str|varchar",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    if found := _secrets(text):
        text = _marked(text, found)
    return _marked(text, found) if (found := sorted(_details(text))) else text


def redact_json(value: Any) -> Any:
    """Redact each string in a JSON value, and the whole of one under a telling key."""
    if isinstance(value, dict):
        return {redact(name): _named(name, item) for name, item in value.items()}
    if isinstance(value, list):
        # In a command's words, a flag names the next one.
        flags = (item if isinstance(item, str) and item[:2] == "--" else "" for item in value)
        return [_named(*pair) for pair in zip(chain([""], flags), value, strict=False)]
    return redact(value) if isinstance(value, str) else value


def _named(name: str, value: Any) -> Any:
    is_secret = isinstance(value, str) and secret_patterns.is_secret(name, value)
    return "[REDACTED:secret]" if is_secret else redact_json(value)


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
    # The dotted capital I grows in lower case, which would shift spans.
    lower = text.replace("\u0130", "i").lower()
    if "key" in lower or "token" in lower or "secret" in lower:
        yield from ((span, "secret") for span in _prose_keys(lower))
    if _PASSWORD_HINT.search(lower):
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
    # So are file modes, and the numbers of migrations.
    is_padded = len(groups) > 2 and all(group[0] == "0" and len(group) == 4 for group in groups)
    return digits >= _FEWEST_DIGITS and lone <= 2 and not is_padded and not _DATE.match(number)


def _prose_keys(lower: str) -> Iterator[Span]:
    for match in _PROSE_KEY.finditer(lower):
        if _RANDOM.search(key := match[1].rstrip(".")):
            yield match.start(1), match.start(1) + len(key)


def _prose_passwords(text: str) -> Iterator[Span]:
    position = 0
    while match := _PROSE_PASSWORD.search(text, position):
        start, end = match.span("bare" if match["bare"] else "quoted")
        value = match["bare"].rstrip(".,;:)") if match["bare"] else match["quoted"]
        if "[REDACTED:" not in value and _gives_it_away(match, value):
            position = end
            yield start, start + len(value)
        else:
            position = start


def _gives_it_away(match: re.Match[str], value: str) -> bool:
    link = (match["link"] or "").strip(" *").lower()
    if match["pin"]:
        return link not in ("", "to") and value.isdigit()
    if not match["bare"]:
        return bool(link and value) and not _CODE_LIKE.match(value)
    word = value.rstrip("?!")
    if len(value) < 4 or _CODE_LIKE.match(value):
        return False
    if _PASSWORD_LIKE.search(word):
        is_sure = link not in ("", "-")
        return is_sure or (len(word) >= 6 and not word.isdigit() and not _NAME_LIKE.search(word))
    is_field = link == ":" and match["last"] is not None and match["bare"].isalpha()
    is_owned = bool(match["owner"]) and link.startswith(("is", "was", ":", "="))
    return (is_field or is_owned) and not _PLAIN_WORD.fullmatch(word)
