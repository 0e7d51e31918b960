"""The marked block of a file. The file stays bytes, so that the rest of it cannot change."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass

from markdown_it import MarkdownIt

from journal.errors import ConflictError
from memory import marks

_START, _END = marks.BLOCK_START.encode(), marks.BLOCK_END.encode()
# Four spaces before it would make it a sample of code.
_MARKER = re.compile(rb" {0,3}(%s|%s)\s*" % (re.escape(_START), re.escape(_END)))
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("inline")


@dataclass(frozen=True)
class Marked:
    """A file in three parts. The block runs from one marker to the other, and holds both."""

    before: bytes
    block: bytes
    after: bytes

    def holding(self, block: bytes) -> bytes:
        return self.before + block + self.after

    def without_block(self, gap: int) -> bytes:
        """Also without the line end after it, and the `gap` that `append` put before it."""
        end = line_end_of(self.block)
        before, after = self.before, self.after.removeprefix(end)
        for _ in range(gap):
            before = before.removesuffix(end)
        # What the person has added since must not run on from their last line.
        joined = after and not is_empty(before) and not before.endswith(b"\n")
        return before + (end if joined else b"") + after


def find(data: bytes, name: object) -> Marked | None:
    """Markers count on a line of their own, outside code fences. `name` is for a refusal."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data:
        raise ConflictError(f"{name} is UTF-16 or is not text. Save it as UTF-8.")
    text = data.removeprefix(BOM_UTF8)
    fenced = {number for fence in _fences(text) for number in fence}
    offset, spans, opened = len(data) - len(text), list[int](), 0
    for number, line in enumerate(text.splitlines(keepends=True), 1):
        if number not in fenced and (marker := _MARKER.fullmatch(line)):
            starts = marker[1] == _START
            if len(spans) != (0 if starts else 1):
                which = f"a second {'start' if starts else 'end'} marker"
                raise _broken(name, number, which if spans else "an end marker with no start")
            spans.append(offset + (marker.start(1) if starts else marker.end(1)))
            opened = number
        offset += len(line)
    if len(spans) == 1:
        raise _broken(name, opened, "a start marker with no end")
    return Marked(data[: spans[0]], data[spans[0] : spans[1]], data[spans[1] :]) if spans else None


def append(data: bytes, text: str, name: object) -> tuple[bytes, int]:
    """The file with a block at its end, and how many line ends were put before that."""
    end = line_end_of(data)
    gap = 0 if is_empty(data) else 1 if data.endswith(b"\n") else 2
    longer = data + end * gap + block_of(text, end) + end
    if not find(longer, name):
        line = _fences(data.removeprefix(BOM_UTF8))[-1].start
        raise ConflictError(
            f"{name}, line {line}: this code fence is never closed, and would swallow the "
            "profile. Close it."
        )
    return longer, gap


def block_of(text: str, line_end: bytes = b"\n") -> bytes:
    # With the blank lines that a Markdown formatter would add.
    return (b"%s\n\n%s\n%s" % (_START, text.encode(), _END)).replace(b"\n", line_end)


def digest_of(block: bytes) -> str:
    """Git may have changed its line ends, which is no edit."""
    return marks.digest_of(with_lf(block).decode("latin-1"))[:32]


def line_end_of(data: bytes) -> bytes:
    return b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def is_empty(data: bytes) -> bool:
    return data in (b"", BOM_UTF8)


def _fences(text: bytes) -> list[range]:
    """The line numbers of each. Latin-1 takes any byte, and a fence is ASCII."""
    tokens = _MARKDOWN.parse(text.decode("latin-1"))
    return [range(t.map[0] + 1, t.map[1] + 1) for t in tokens if t.type == "fence" and t.map]


def _broken(name: object, line: int, what: str) -> ConflictError:
    return ConflictError(f"{name}, line {line}: {what}. Leave one pair of markers, or none.")
