"""Finding a value that never varied, and that the agent still did not know beforehand."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from pipelines.crystallizer import NoPipelineError, today
from pipelines.span_crystallizer.sources import IDENTIFIER, occurs
from pipelines.span_crystallizer.texts import Text, Use

COUNTS = {"count", "limit", "offset", "before", "after", "head_limit", "max-count", "lines"}

_VERSION = re.compile(r"(?<![0-9.])[0-9]+(?:\.[0-9]+)+")
# A file's name. `json.load(` and `os.path.join` are none.
_FILE = re.compile(r"(?<![\w.-])\w[\w.-]*\.[A-Za-z]\w{0,7}(?![\w.(-])")
# A line of a file, as sed, tail, awk and git name it. The first two are known beforehand.
_LINE = re.compile(
    r"(?:\bsed\b[^|;&]*?[\s'\",](?=[0-9]+(?:,\S+?)?[pdq]\b)|\btail\s+(?:-n\s*)?\+|\bNR\s*[=>]=?\s*"
    r"|\bgit\b[^|;&]*\s-L\s*)([3-9]|[1-9][0-9]+)(?![0-9])"
)


@dataclass
class Knowledge:
    """What the agent had written and been shown so far."""

    days: Sequence[date | None]
    # In the first span, with its arguments.
    written: str
    # In each span.
    shown: list[str] = field(default_factory=list)
    # What it was shown while it looked around in earlier spans.
    remembered: str = ""

    def check_text(self, text: Text, uses: Sequence[Use], where: str) -> None:
        fixed = text.text
        for use in uses:
            fixed = fixed[: use.start].ljust(use.end, "\0") + fixed[use.end :]
        self.check_fixed(fixed, where)
        for line in _LINE.findall(fixed):
            self.check_line(line, where)
        for spot in text.words:
            whole, left = text.text[spot.start : spot.end], fixed[spot.start : spot.end]
            is_descriptor = re.search(r"[<>]&?\0|\0[<>]", _around(text.text, spot.start, spot.end))
            if spot.label in COUNTS or (is_descriptor and whole.isdigit()):
                continue
            for part, own in _parts(whole, left):
                if "\0" not in own:
                    self.check_value(part, where)
                elif re.search("[0-9]", own) and occurs(part, self.shown[0]):
                    self._refuse(part, where)

    def check_fixed(self, text: str, where: str) -> None:
        """For the values that can be told by their form, wherever they stand."""
        if current := today.current_in(text, self.days, months=True):
            raise NoPipelineError(
                f"{where} holds {current}, which was the date then and would go stale. Pass it in "
                "`args`, or have the command work it out."
            )
        numbers, files = IDENTIFIER.findall(text) + _VERSION.findall(text), _FILE.findall(text)
        for found in numbers:
            # It may be the short form of a hash, or follow a `v`.
            if all(found in shown for shown in self.shown):
                self._refuse(found, where)
        for found in files:
            self.check_value(found, where)
        # A name with a number in it is likely to be one of a series.
        for found in filter(re.compile("[0-9]").search, numbers + files):
            if found in self.remembered:
                self._refuse(found, where, "a call of an earlier span")

    def check_line(self, number: str, where: str) -> None:
        """A line near one that was shown is as much a choice as that line itself."""
        if all(re.search("[0-9]", shown) for shown in self.shown):
            raise NoPipelineError(
                f"{where} goes to line {number}, which the agent may have chosen by what an "
                "earlier call showed. Pass the line in `args`, or search with lines of context."
            )

    def check_value(self, value: str, where: str) -> None:
        if value.strip() and all(occurs(value, shown) for shown in self.shown):
            self._refuse(value, where)

    def _refuse(self, value: str, where: str, source: str = "an earlier call") -> None:
        if not occurs(value, self.written):
            raise NoPipelineError(
                f"{where} holds {value[:80]!r}, which {source} showed among other things. "
                "Picking it out takes judgement. Have a call in each span print only this value, "
                "or pass it in `args`."
            )


def _around(text: str, start: int, end: int) -> str:
    return f"{text[max(start - 2, 0) : start]}\0{text[end : end + 1]}"


def _parts(whole: str, left: str) -> Iterator[tuple[str, str]]:
    """A spot and each name in its path, each with what is left of it once sources are taken out."""
    yield whole, left
    for name in re.finditer(r"[^/:]+", whole):
        yield name[0], left[name.start() : name.end()]
