"""The globs and regular expressions that mean the same here as they do to ripgrep."""

from __future__ import annotations

import contextlib
import re

_ESCAPE = r"\\[wWdDsSt!-/:;=?@\[-`{-~]"
_CLASS = rf"\[\^?(?:{_ESCAPE}|(?!&&|--|~~|\|\|)[^\\\[\]\n])+\]"
_ATOM = rf"(?:{_ESCAPE}|{_CLASS}|[^\\\[(){{}}*+?|^$\n]|\))"
_REPEAT = r"(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??"
_SHARED_REGEX = re.compile(rf"(?:{_ATOM}(?:{_REPEAT})?|\((?:\?:)?|\\[bB]|[|^$])+")
_GLOB_PART = re.compile(r"(?:^|(?<=/))\*\*(?:/|$)|\[!?[\w.-]+\]|.", re.DOTALL)
_GLOB_MARKS = {"**/": "(?:.*/)?", "**": ".+", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}


class InexactError(Exception):
    """The answer might differ from the one that the agent's own tool would give."""


def regex(pattern: str, *, ignore_case: bool = False) -> re.Pattern[str]:
    if _SHARED_REGEX.fullmatch(pattern):
        with contextlib.suppress(re.error):
            return re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    raise InexactError(
        f"the pattern {pattern!r} uses more than plain characters, classes, groups, anchors and "
        "repeats, so another engine might read it differently"
    )


def glob(pattern: str) -> re.Pattern[str]:
    """Matches a path below the folder searched. With no `/`, it matches a name at any depth."""
    relative = pattern.removeprefix("./")
    unusual = r"^[!#/~]|[/\s]$|^$|\\|//|(?:^|/)\.\.?/|[^/]\*\*|\*\*[^/]|\{[^}]*[{/]|[{,][,}]"
    parts, depth = [], 0
    for part in _GLOB_PART.findall(relative):
        depth += (part == "{") - (part == "}")
        if part.startswith("["):
            parts.append(part.replace("[!", "[^/"))
        else:
            parts.append("|" if depth and part == "," else _GLOB_MARKS.get(part, re.escape(part)))
    anchored = "/" in relative
    if not re.search(unusual, relative) and "[" not in parts and (anchored or relative == pattern):
        with contextlib.suppress(re.error):
            return re.compile(("" if anchored else "(?:.*/)?") + "".join(parts), re.DOTALL)
    raise InexactError(
        f"the glob {pattern!r} uses more than *, **/, ?, [a-z] and {{a,b}} below one folder"
    )
