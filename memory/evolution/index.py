"""MEMORY.md: our entries among the lines that a person added, with true counts."""

import re
from collections.abc import Collection, Mapping, Sequence

CAPS = {"user": 10, "feedback": 30, "project": 20, "reference": 50}
MOST_LINES, MOST_BYTES, LONGEST_LINE = 200, 25_000, 200

_HEADING = re.compile(rf"##[ \t]+({'|'.join(CAPS)})\b(?:[ \t]*\(\d+/\d+\))?[ \t]*", re.IGNORECASE)
_ANY_HEADING = re.compile(r"##?[ \t]")
_ENTRY = re.compile(r"[-*+][ \t]")
_LINK = re.compile(r"\]\(([^)\s]+)\)")


def merged(
    text: str, entries: Mapping[str, Sequence[str]], earlier: Collection[str]
) -> tuple[str, list[str]]:
    """The new text, and our lines in it. `entries` come best first, and `earlier` were ours."""
    start, line_end = "\ufeff" * text.startswith("\ufeff"), "\r\n" if "\r\n" in text else "\n"
    ours = {*earlier, *(line for lines in entries.values() for line in lines)}
    lines = re.split(r"\r?\n", text.removeprefix(start).rstrip("\r\n") or "# Memory")
    # Under a heading of their own, a copy of our line is the person's.
    sections = [
        (kind, [line for line in some if not (kind and line in ours)])
        for kind, some in _sections(lines)
    ]
    linked = {link for _, kept in sections for line in kept for link in _LINK.findall(line)}
    chosen = {}
    for kind, cap in CAPS.items():
        theirs = sum(_count(kept) for name, kept in sections if name == kind)
        new = [line for line in entries.get(kind, ()) if linked.isdisjoint(_LINK.findall(line))]
        chosen[kind] = new[: max(cap - theirs, 0)]
    while True:
        page = _page(sections, chosen)
        whole = start + line_end.join([*page, ""])
        size = len(whole.encode(errors="surrogateescape"))
        longest = max(chosen.values(), key=len)
        if not longest or (len(page) <= MOST_LINES and size <= MOST_BYTES):
            return whole, [line for lines in chosen.values() for line in lines]
        longest.pop()


def _sections(lines: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each kind once. A person's own sections have no kind, and keep their headings."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        heading = _HEADING.fullmatch(line)
        if heading and heading[1].lower() not in dict(sections):
            sections.append((heading[1].lower(), []))
        elif _ANY_HEADING.match(line):
            sections.append(("", [line]))
        else:
            sections[-1][1].append(line)
    return sections + [(kind, []) for kind in CAPS if kind not in dict(sections)]


def _page(sections: Sequence[tuple[str, list[str]]], chosen: Mapping[str, list[str]]) -> list[str]:
    blocks = []
    for kind, kept in sections:
        body = "\n".join(kept).strip("\n")
        if kind:
            heading = f"## {kind} ({_count(kept) + len(chosen[kind])}/{CAPS[kind]})"
            blocks += [heading, "\n".join(filter(None, [body, *chosen[kind]]))]
        else:
            blocks.append(body)
    return "\n\n".join(filter(None, blocks)).split("\n")


def _count(lines: Sequence[str]) -> int:
    return sum(bool(_ENTRY.match(line)) for line in lines)
