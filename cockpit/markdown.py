"""Markdown from a file that anyone may have written: no raw HTML, no scripts, nothing loaded."""

import functools
import re
from itertools import pairwise
from typing import TYPE_CHECKING

from django.utils.safestring import SafeString

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_LINKABLE = re.compile(r"https?://|mailto:|[^:]*(?:[/?#]|$)", re.IGNORECASE)
# The page's own headings come first.
_HEADING_SHIFT = 2


@functools.lru_cache(maxsize=16)
def render(text: str) -> SafeString:
    parser = _parser()
    tokens = parser.parse(text)
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) + _HEADING_SHIFT, 6)}"
        # The content security policy allows no style attribute.
        if alignment := token.attrs.pop("style", None):
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
        if token.children:
            token.children = _without_images(token.children)
    return SafeString(parser.renderer.render(tokens, parser.options, {}))


@functools.lru_cache(maxsize=256)
def first_words(text: str) -> str:
    """The first paragraph, else the first words of any kind, without their markup."""
    tokens = _parser().parse(text)
    pairs = [(before, token) for before, token in pairwise(tokens) if token.children]
    pairs.sort(key=lambda pair: pair[0].type != "paragraph_open")
    parts = (pairs[0][1].children or []) if pairs else []
    return "".join(" " if part.type.endswith("break") else part.content for part in parts)


def _without_images(tokens: list["Token"]) -> list["Token"]:
    """An image becomes a link to it, or mere words where it already stands in a link."""
    from markdown_it.token import Token

    kept: list[Token] = []
    depth = 0
    for token in tokens:
        depth += token.nesting if token.tag == "a" else 0
        if token.type != "image":
            kept.append(token)
            continue
        words = Token("text", "", 0, content=f"Image: {token.content or token.attrs['src']}")
        opening = Token("link_open", "a", 1, attrs={"href": token.attrs["src"]})
        kept += [words] if depth else [opening, words, Token("link_close", "a", -1)]
    return kept


@functools.cache
def _parser() -> "MarkdownIt":
    # A daemon that nobody looks at is spared the memory.
    from markdown_it import MarkdownIt

    class Careful(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_LINKABLE.match(url.strip()))

    return Careful("commonmark", {"html": False}).enable(["table", "strikethrough"])
