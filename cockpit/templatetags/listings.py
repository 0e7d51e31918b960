"""Tags that show code, and the difference between two texts."""

import difflib
import functools
from collections.abc import Iterator
from typing import Any

from django import template
from django.utils.safestring import SafeString, mark_safe

register = template.Library()

_LONGEST = 20_000
_MOST_DIFF_LINES = 300
_CHANGES = {"+": "added", "-": "removed", "@": "gap"}


@register.inclusion_tag("cockpit/parts/source.html")
def source(text: str, language: str = "text", label: str = "Code", most: int = _LONGEST) -> Any:
    """Highlighted, and cut after `most` characters."""
    return {"html": _highlighted(text[:most], language), "label": label, "cut": len(text) - most}


@register.inclusion_tag("cockpit/parts/diff.html")
def diff(old: str, new: str, label: str = "Differences") -> Any:
    lines = list(_changed_lines(old, new))
    return {"lines": lines[:_MOST_DIFF_LINES], "cut": len(lines) - _MOST_DIFF_LINES, "label": label}


def _changed_lines(old: str, new: str) -> Iterator[tuple[str, str]]:
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))
    # The first two name the files, and the third is the gap before the first change.
    for line in lines[3:]:
        kind = _CHANGES.get(line[0], "")
        yield kind, "⋯" if kind == "gap" else line[:500]


@functools.lru_cache(maxsize=128)
def _highlighted(text: str, language: str) -> SafeString:
    # A daemon that nobody looks at is spared the memory.
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    return mark_safe(highlight(text, get_lexer_by_name(language), HtmlFormatter(nowrap=True)))
