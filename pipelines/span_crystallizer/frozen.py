"""Finding a value that never varied, and that the agent still did not know beforehand."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from pipelines.crystallizer import NoPipelineError, today
from pipelines.span_crystallizer.sources import IDENTIFIER, occurs
from pipelines.span_crystallizer.texts import Text, Use

COUNTS = {"count", "limit", "offset", "before", "after", "head_limit", "max-count", "lines"}


@dataclass
class Knowledge:
    """What the agent had written and been shown so far."""

    days: Sequence[date | None]
    # In the first span, with its arguments.
    written: str
    # In each span.
    shown: list[str] = field(default_factory=list)

    def check_text(self, text: Text, uses: Sequence[Use], where: str) -> None:
        fixed = list(text.text)
        for use in uses:
            fixed[use.start : use.end] = "\0" * (use.end - use.start)
        self.check_fixed("".join(fixed), where)
        for spot in text.spots:
            whole, left = text.text[spot.start : spot.end], "".join(fixed[spot.start : spot.end])
            is_descriptor = re.search(r"[<>]&?\0|\0[<>]", _around(text.text, spot.start, spot.end))
            if spot.label in COUNTS or (is_descriptor and whole.isdigit()):
                continue
            for part, own in _parts(whole, left):
                if "\0" not in own:
                    self.check_value(part, where)
                elif re.search("[0-9]", own) and occurs(part, self.shown[0]):
                    self._refuse(part, where)

    def check_fixed(self, text: str, where: str) -> None:
        if current := today.current_in(text, self.days):
            raise NoPipelineError(
                f"{where} holds {current}, which was the date then and would go stale. Pass it in "
                "`args`, or have the command work it out."
            )
        for found in IDENTIFIER.findall(text):
            # It may be the short form of a hash.
            if all(found in shown for shown in self.shown):
                self._refuse(found, where)

    def check_value(self, value: str, where: str) -> None:
        if value.strip() and all(occurs(value, shown) for shown in self.shown):
            self._refuse(value, where)

    def _refuse(self, value: str, where: str) -> None:
        if not occurs(value, self.written):
            raise NoPipelineError(
                f"{where} holds {value[:80]!r}, which an earlier call showed among other things. "
                "Picking it out takes judgement. Make that call print only this value, or pass it "
                "in `args`."
            )


def _around(text: str, start: int, end: int) -> str:
    return f"{text[max(start - 2, 0) : start]}\0{text[end : end + 1]}"


def _parts(whole: str, left: str) -> Iterator[tuple[str, str]]:
    """A spot and each name in its path, each with what is left of it once sources are taken out."""
    yield whole, left
    for name in re.finditer(r"[^/:]+", whole):
        yield name[0], left[name.start() : name.end()]
