"""Laying one text of each span over the others, and finding the source of all that differs."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pipelines.crystallizer.command_values import placed
from pipelines.crystallizer.pieces import Kind, Piece, Token
from pipelines.span_crystallizer import bash_lines
from pipelines.span_crystallizer.line_values import LineValues
from pipelines.span_crystallizer.sources import Origin, Source, without_lead

Positions = tuple[int, ...]


@dataclass(frozen=True)
class Spot:
    """A stretch of a text where another value would not change what the text does."""

    start: int
    end: int
    kind: Kind
    label: str


@dataclass(frozen=True)
class Use:
    """A source's place in the first span's text."""

    source: Source
    start: int
    end: int
    kind: Kind
    # Whether it fills a whole spot, and is not just some of a longer word.
    whole: bool


class Text:
    def __init__(self, text: str, tokens: Iterable[Token], *, shell: bool = False) -> None:
        self.text, self._shell = text, shell
        # Each of these may have been copied from somewhere, even if it may not vary.
        self.words = self.spots = _spots(placed(text, tokens))
        self._verbs: frozenset[int] = frozenset()
        if shell:
            values = LineValues.of(text)
            self.spots, self._verbs = _spots(values.pieces.items()), values.verbs

    def is_a_verb(self, use: Use) -> bool:
        return use.start in self._verbs

    def use(self, source: Source, value: str, start: int) -> Use | None:
        """The use of this value here, if it stands here and might be another."""
        text, end = self.text, start + len(value)
        if not text.startswith(value, start) or _joins(text, start) or _joins(text, end):
            return None
        if source.origin is Origin.PROJECT:
            before, after = text[start - 1 : start] if start else "", text[end : end + 1]
            longer = re.match(r"[\w.~})-]", before) or re.match(r"[\w.-]", after)
            return None if longer else Use(source, start, end, Kind.PATH, True)
        first = end - len(without_lead(value))
        index = bisect_right(self.spots, first, key=lambda spot: spot.start) - 1
        if index < 0 or end > (spot := self.spots[index]).end:
            return None
        if spot.kind is Kind.FREE and source.origin is Origin.ARGUMENT and start >= spot.start:
            return Use(source, start, end, Kind.FREE, (start, end) == (spot.start, spot.end))
        if not source.texts:
            return None
        if self._shell and bash_lines.is_expanded_again(text, start, end):
            return None
        kind = Kind.NUMBER if spot.kind in (Kind.NUMBER, Kind.NUMBERS) else Kind.TEXT
        return Use(source, start, end, kind, (first, end) == (spot.start, spot.end))


def _spots(pieces: Iterable[tuple[int, Piece]]) -> list[Spot]:
    return [Spot(at, at + len(piece.written), piece.kind, piece.label) for at, piece in pieces]


def _joins(text: str, position: int) -> bool:
    """Whether a word or a number runs across this position. `v2` is a word and a number."""
    pair = text[position - 1 : position + 1] if position else ""
    return len(pair) == 2 and (pair.isalpha() or pair.isdigit())


def explain(texts: Sequence[Text], sources: Sequence[Source]) -> list[Use] | int:
    """The uses that make all these one template, or else how far into the first it could get."""
    by_first: dict[str, list[Source]] = {}
    usable = [source for source in sources if source.prose]
    for source in sorted(usable, key=lambda s: (-sum(map(len, s.prose or [])), s.origin)):
        assert source.prose
        by_first.setdefault(source.prose[0][0], []).append(source)

    def moves(at: Positions) -> Iterator[tuple[Positions, Use | None]]:
        chars = {
            text.text[position : position + 1] for text, position in zip(texts, at, strict=True)
        }
        for source in by_first.get(texts[0].text[at[0] : at[0] + 1], []):
            found = zip(texts, source.prose or [], at, strict=True)
            uses = [use for text, value, start in found if (use := text.use(source, value, start))]
            if len(uses) < len(texts) or _chooses(texts, uses):
                continue
            if source.varies or _stands_apart(texts[0].text, uses[0]):
                yield tuple(use.end for use in uses), uses[0]
        if len(chars) == 1 and chars != {""}:
            yield tuple(position + 1 for position in at), None

    start, end = (0,) * len(texts), tuple(len(text.text) for text in texts)
    seen, furthest = {start}, 0
    trail: list[tuple[Positions, Use | None, Iterator[tuple[Positions, Use | None]]]]
    trail = [(start, None, moves(start))]
    while trail:
        at, _, options = trail[-1]
        if at == end:
            return [use for _, use, _ in trail if use]
        furthest = max(furthest, at[0])
        if move := next((move for move in options if move[0] not in seen), None):
            seen.add(move[0])
            trail.append((*move, moves(move[0])))
        else:
            trail.pop()
    return furthest


def _chooses(texts: Sequence[Text], uses: Sequence[Use]) -> bool:
    """One value may happen to be a verb. Where most are, they are a program's subcommands."""
    return 2 * sum(map(Text.is_a_verb, texts, uses)) > len(texts)


def _stands_apart(text: str, use: Use) -> bool:
    """A value that never varied has shown nothing, so it must at least be a word of its own."""
    return not any(text[at : at + 1].isalnum() for at in (use.start - 1, use.end) if at >= 0)
