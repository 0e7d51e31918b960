"""Choosing the spans that are one piece of work, and hearing what the others say against it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from pipelines.arguments import Parameters
from pipelines.crystallizer import SMALLEST, NoPipelineError
from pipelines.span_crystallizer.actions import Action
from pipelines.span_crystallizer.sources import arguments_in, flattened, why_not_plain
from pipelines.span_crystallizer.traces import DivergedError, Ending, Trace

_HABIT = 5


@dataclass(frozen=True)
class Reading:
    trace: Trace
    actions: Sequence[Action]

    @property
    def outline(self) -> tuple[str, ...]:
        return tuple(action.outline for action in self.actions)

    @property
    def key(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.outline, tuple(sorted(self.trace.args))

    @property
    def obstacle(self) -> str:
        if self.trace.gap:
            return f"Not all that was done in its spans was seen: {self.trace.gap}."
        if not self.actions:
            return "Its spans hold no tool call. Do the work between opening and closing them."
        for number, action in enumerate(self.actions, 1):
            if action.obstacle:
                return f"Call {number} of its spans, {action}, {action.obstacle}."
        return ""


def in_one_order(readings: Sequence[Reading]) -> dict[int, Reading]:
    """By id. Calls that only read may run side by side, so the oldest span's order holds."""
    firsts: dict[tuple[tuple[str, ...], ...], Reading] = {}
    ordered = {}
    for reading in sorted(readings, key=lambda each: each.trace.id):
        ordered[reading.trace.id] = reading
        if reading.obstacle:
            continue
        outlines = tuple(tuple(sorted(a.outline for a in each)) for each in _stretches(reading))
        first, actions = firsts.setdefault(outlines, reading), []
        for model, stretch in zip(_stretches(first), _stretches(reading), strict=True):
            for wanted in model:
                alike = [action for action in stretch if action.outline == wanted.outline]
                same = (a for a in alike if _bare(a, reading.trace) == _bare(wanted, first.trace))
                actions.append(next(same, alike[0]))
                stretch.remove(actions[-1])
        ordered[reading.trace.id] = Reading(reading.trace, actions)
    return ordered


def _stretches(reading: Reading) -> Iterator[list[Action]]:
    for changes, group in groupby(reading.actions, lambda action: action.changes):
        actions = list(group)
        yield from ([action] for action in actions) if changes else [actions]


def _bare(action: Action, trace: Trace) -> str:
    """What a call asks for, without its span's values."""
    text = flattened(action.request)
    for value in sorted([trace.folder, *flattened(trace.args).split("\n")], key=len, reverse=True):
        text = text.replace(value, "")
    return text


def largest(readings: Sequence[Reading], earlier: Sequence[Reading]) -> list[Reading]:
    """`readings` come newest first, and the family oldest first. `earlier` ones have no vote."""
    successful = [reading for reading in readings if reading.trace.succeeded]
    clean = [reading for reading in successful if not reading.obstacle]
    latest = [reading.key for reading in clean[:_HABIT]]
    habit = len(latest) == _HABIT and len(set(latest)) == 1
    counts = Counter(latest if habit else [reading.key for reading in clean]).most_common(1)
    if not counts or counts[0][1] < SMALLEST:
        raise NoPipelineError(_why_not(successful, clean))
    members = {
        reading.trace.id: reading
        for reading in [*earlier, *clean]
        if reading.key == counts[0][0] and not reading.obstacle
    }
    return [members[number] for number in sorted(members)]


def seen_before(family: Sequence[Reading], readings: Sequence[Reading]) -> str:
    """What the agent was shown in earlier spans by calls that it no longer makes."""
    usual = family[0]
    earlier = (reading for reading in readings if reading.trace.id < usual.trace.id)
    looks = (a for reading in earlier for a in reading.actions if a.outline not in usual.outline)
    return flattened([action.result for action in looks])


def refuse_if_contradicted(
    family: Sequence[Reading],
    readings: Sequence[Reading],
    parameters: Parameters,
    is_held_back: Callable[[Reading], bool],
) -> None:
    """Raise if a span whose arguments the pipeline would take went another way."""
    usual = family[0]
    for other in readings:
        if other.trace.gap or parameters.problems(other.trace.args) or _agrees(other, usual):
            continue
        if set(other.outline) & set(usual.outline):
            excused = is_held_back(other)
        else:
            excused = _is_outdated(other, family)
        if not excused:
            raise DivergedError(_fork(usual, other))


def _is_outdated(other: Reading, family: Sequence[Reading]) -> bool:
    """Whether a wholly other way was given up, as opposed to being what its arguments need."""
    later = [member for member in family if member.trace.id > other.trace.id]
    if any(member.trace.args == other.trace.args for member in later):
        return True
    only_reads = not any(action.changes for action in [*other.actions, *family[0].actions])
    return only_reads and (len(later) == len(family) or not other.actions)


def _agrees(other: Reading, usual: Reading) -> bool:
    endings = [action.call.ending for action in other.actions]
    if Ending.UNSEEN in endings:
        return False
    if Ending.FAILED in endings:
        # The steps would stop at the same failure.
        reached = endings.index(Ending.FAILED) + 1
        if other.outline[:reached] == usual.outline[:reached]:
            return True
    extra = len(other.outline) - len(usual.outline)
    if extra < 0 or other.outline[extra:] != usual.outline:
        return False
    # Before it knew the way, the agent may have looked around first.
    looked = other.trace.id < usual.trace.id and not any(a.changes for a in other.actions[:extra])
    return not extra or looked


def _fork(usual: Reading, other: Reading) -> str:
    for number, (ours, theirs) in enumerate(zip_longest(usual.actions, other.actions), 1):
        if theirs and theirs.call.ending is Ending.UNSEEN:
            return f"Call {number} of one of its spans, {theirs}, {theirs.obstacle}."
        if not (ours and theirs and ours.outline == theirs.outline):
            one, another = (f"ran {action}" if action else "ended" for action in (ours, theirs))
            return (
                f"Its spans diverge at call {number}: one {one} where another {another}. The "
                "agent chose by what it saw, which fixed steps cannot. Give each way a signature "
                "of its own, or propose a pipeline with a `branch`."
            )
    raise AssertionError("Spans of one outline agree.")


def _why_not(successful: Sequence[Reading], clean: Sequence[Reading]) -> str:
    obstacles = Counter(reading.obstacle for reading in successful if reading.obstacle)
    if obstacles and (obstacles.total() >= SMALLEST or len(clean) < SMALLEST):
        return obstacles.most_common(1)[0][0]
    if len(clean) < SMALLEST:
        return f"It needs {SMALLEST} successful spans here that are alike, and has {len(clean)}."
    for reading in clean:
        asked = flattened([action.request for action in reading.actions])
        if reason := why_not_plain(arguments_in(asked, reading.trace.args)):
            return f"No {SMALLEST} of its spans are the same calls with other values. {reason}"
    for other in clean[1:]:
        if other.outline != clean[0].outline and other.outline[0] == clean[0].outline[0]:
            return _fork(clean[0], other)
    problem = (
        f"No {SMALLEST} of its last {len(successful)} successful spans are the same calls with "
        "other values"
    )
    if unlike := next((other for other in clean if other.outline != clean[0].outline), None):
        return (
            f"{problem}: one starts with {clean[0].actions[0]} and another with "
            f"{unlike.actions[0]}. A program, a subcommand, an option, a host, a script, SQL "
            "outside its literals and quotes around a `$` never hold a value, so keep those the "
            "same."
        )
    return f"{problem}. Give `args` the same names each time."
