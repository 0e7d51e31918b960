"""Matching a few words against text."""

import re
import unicodedata

_MOST = 16
_FILLER = re.compile(
    "a|an|and|are|at|be|by|can|do|for|from|how|i|in|is|it|me|my|of|on|or|our|please|that|the|this"
    "|to|we|what|which|with|about|any|as|been|but|could|did|does|had|has|have|if|into|its|just|not"
    "|should|so|some|there|these|they|those|was|were|when|where|who|why|will|would|you|your"
)
# Chinese and Japanese have no spaces between their words, so each pair of characters is one.
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
# In listOrders, but not in GitHub.
_CAMEL = re.compile(r"(?<![A-Za-z])[a-z]+[A-Z][A-Za-z]*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_DOUBLED = re.compile(r"(?<=\w{2}([a-z]))\1$")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")


def query_words(query: str) -> list[str]:
    return words_of(query)[:_MOST]


def words_of(text: str) -> list[str]:
    """Each once, in order, without case or ending, so that Queries matches query."""
    text = _CAMEL.sub(lambda word: _HUMP.sub(" ", word[0]), text)
    if not text.isascii():
        text = _UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text))
    words = re.findall(r"[^\W_]+", text.casefold())
    return list(dict.fromkeys(_stem(word) for word in words if not _FILLER.fullmatch(word)))


def hits(words: list[str], text: str) -> set[str]:
    """Those of the words that the text has."""
    # Most texts have none, and this finds that out without splitting them.
    folded = unicodedata.normalize("NFKC", text).casefold()
    possible = {word for word in words if word in folded}
    return possible and possible.intersection(words_of(text))


def _stem(word: str) -> str:
    """Two rounds take settings to sett, where one takes setting."""
    return _DOUBLED.sub("", _ENDING.sub("", _ENDING.sub("", word)))


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join(run[at : at + 2] for at in range(max(len(run) - 1, 1)))} "


# Any request to a coding agent may have these, so each counts as half a word.
EVERYDAY = frozenset(
    words_of(
        "add all build call change check code create current delete error fetch file find fix get "
        "last latest list look make new now open read remove run set show start status test update "
        "use write"
    )
)
