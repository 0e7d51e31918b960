"""Fitting text into a budget."""

from collections.abc import Callable, Sequence


def clipped(text: str, most: int) -> str:
    """On one line, so that stored text cannot pass for a line of ours."""
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def listed(
    heading: str,
    items: Sequence[str],
    most: int,
    *,
    total: int | None = None,
    rest: Callable[[int], str] = lambda count: f"and {count:,} more",
    separator: str = "\n- ",
) -> str:
    """As many whole items as fit, then a count of the rest. Empty if there is nothing to show."""
    total = len(items) if total is None else total
    lead = separator if "\n" in separator else " "
    for count in range(len(items), -1, -1) if total else ():
        shown = [*items[:count], *([rest(total - count)] if total > count else [])]
        if len(text := heading + lead + separator.join(shown)) <= most:
            return text
    return ""
