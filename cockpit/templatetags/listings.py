"""Tags that show code, and the difference between two texts."""

import difflib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

from django import template
from django.utils.safestring import SafeString, mark_safe

from cockpit.hidden_text import visible

register = template.Library()

_LONGEST = 20_000
_HEAVIEST = 50_000
_LINE_COST = 10
_CHANGES = {"+": "added", "-": "removed", "@": "gap"}


@register.inclusion_tag("cockpit/parts/source.html")
def source(text: str, language: str = "text", label: str = "Code", most: int = _LONGEST) -> Any:
    """Cut after `most` characters. Markup would multiply the weight of a long text."""
    html = shown = visible(text[:most].replace("\r\n", "\n"))
    worth_marking = language != "text" and len(shown) <= _LONGEST
    if worth_marking and len(marked := _highlighted(shown, language)) <= _HEAVIEST:
        html = marked
    return {"html": html, "label": label, "cut": len(text) - most}


@register.inclusion_tag("cockpit/parts/diff.html")
def diff(old: str, new: str, label: str = "Differences", most: int = _LONGEST) -> Any:
    """Cut after the line that takes it past `most` characters."""
    lines = list(_changed_lines(old, new, most))
    sizes = itertools.accumulate((len(line) + _LINE_COST for _, line in lines), initial=0)
    shown = [line for line, size in zip(lines, sizes, strict=False) if size < most]
    return {"lines": shown, "cut": len(lines) - len(shown), "label": label}


def _changed_lines(old: str, new: str, longest: int) -> Iterator[tuple[str, str]]:
    lines = list(difflib.unified_diff(_lines_of(old), _lines_of(new), lineterm=""))
    # The first two name the files, and the third is the gap before the first change.
    for line in lines[3:]:
        kind = _CHANGES.get(line[0], "")
        yield kind, "⋯" if kind == "gap" else line[:longest]


def _lines_of(text: str) -> list[str]:
    return visible(text.replace("\r\n", "\n")).splitlines()


@functools.lru_cache(maxsize=128)
def _highlighted(text: str, language: str) -> SafeString:
    # A daemon that nobody looks at is spared the memory.
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    return mark_safe(highlight(text, get_lexer_by_name(language), HtmlFormatter(nowrap=True)))
