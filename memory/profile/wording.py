"""A rule's words: what may not be in them, and when two wordings say the same."""

import functools
import re
import unicodedata

from connectors.words import words_of
from journal.redaction import holds_secret
from memory import marks

LONGEST = 500

_WORD = re.compile(r"[^\s.,;:!?\"'`*_()\u2018\u2019\u201c\u201d\u3002\uff0c]+")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{1,2}")
NEGATION = re.compile(
    r"\b(?:no|not|never|stop|avoid|without|dont|cannot|\w+n['\u2019]t)\b|不要|不|别", re.IGNORECASE
)
# These turn a sentence round without a "not", as in "never commit without testing".
_TURNING = re.compile(
    r"\b(?:without|unless|until|free of|remov\w+|skip\w*|omit\w*|leave out|cut|drop|hate)\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.!?;:,\n\u3002\uff0c]")
_OPENING = re.compile(r"^(?:always |(?P<no>never|do not|don t|dont) (?:ever )?)")
_ARTICLE = re.compile(r"\b(?:the|an?) ")
# They are in most rules, and so say nothing of what one is about.
_COMMON = frozenset(
    words_of(
        "always never ever no don dont t s d ll use using prefer want like make sure must need "
        "stop avoid user them their every each all only also now more before after instead than "
        "rather then first while without get keep thing rule longer anymore"
    )
)
# Scripts such as Persian, and emoji, need these two.
_JOINERS = "\u200c\u200d"
_ALIKE = 0.7


def tidy(text: str) -> str:
    """On one line, so that it cannot pass for a heading or another rule."""
    return " ".join(text.split())


def normal(text: str) -> str:
    """Without case, spacing or punctuation."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def id_of(text: str) -> str:
    return f"r-{marks.digest_of(normal(text))[:10]}"


def word_count(text: str) -> int:
    return len(_UNSPACED.sub(" x ", text).split())


@functools.lru_cache(maxsize=8192)
def key_words(text: str) -> tuple[str, ...]:
    """What it is about, in order."""
    return tuple(word for word in words_of(text) if word not in _COMMON)


def is_negative(text: str) -> bool:
    """Whether it forbids. "Use tabs, not spaces" does not."""
    return bool(NEGATION.search(" ".join(text.split()[:2])))


def negation_before(text: str, start: int) -> str:
    """The few words of the clause before this place, if they negate what follows."""
    clause = _CLAUSE_END.split(text[max(0, start - 60) : start])[-1]
    before = " ".join(clause.split()[-3:])
    return before if NEGATION.search(before) else ""


def gist(text: str) -> str:
    """Equal for wordings that differ only in articles, or in how they open."""
    said = _OPENING.sub(lambda opening: "never " if opening["no"] else "", normal(text))
    return _ARTICLE.sub("", said)


def opposed(one: str, other: str) -> bool:
    """Whether one plainly forbids what the other asks for. In doubt it does not."""
    ours, theirs = key_words(one), key_words(other)
    if not alike(set(ours), set(theirs)) or _TURNING.search(f"{one} {other}"):
        return False
    in_order = [word for word in ours if word in theirs] == [w for w in theirs if w in ours]
    return in_order and any(
        is_negative(a) and not NEGATION.search(b) for a, b in ((one, other), (other, one))
    )


def coverage(words: set[str], by: set[str]) -> float:
    return len(words & by) / len(words) if words else 0


def alike(one: set[str], other: set[str]) -> bool:
    """Whether most key words of either are among the other's. One word in common is too few."""
    enough = len(one & other) > 1 or one == other
    return enough and max(coverage(one, other), coverage(other, one)) >= _ALIKE


def flaw_in(text: str) -> str:
    """Why this text cannot be served, if it cannot."""
    if len(text) > LONGEST:
        return f"is {len(text):,} characters long, and the limit is {LONGEST}"
    for character in text:
        if (
            unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs")
            and character not in _JOINERS
        ):
            return f"has the hidden character U+{ord(character):04X}"
    if "<!--" in text or "-->" in text or marks.is_our_output(text):
        return "has an HTML comment or one of the profile's own headings"
    return "holds a secret, or the mark of one" if holds_secret(text) else ""
