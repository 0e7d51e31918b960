"""Which ends each start of a graph leads to, with every step taken only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from typing import TypeVar

from pipelines.crystallizer.samples import NoPipelineError

Node = TypeVar("Node")
End = TypeVar("End")

MOST_STEPS = 250_000


def ends_of(
    starts: Set[Node], steps_from: Callable[[Node], Iterable[Node | End]], kind: type[End]
) -> Mapping[Node, Set[End]]:
    """A search from each start would grow with the cube of a script that builds up one text."""
    sources: dict[Node | End, list[Node]] = {start: [] for start in starts}
    pending, taken = list(starts), 0
    while pending:
        for step in steps_from(node := pending.pop()):
            if (taken := taken + 1) > MOST_STEPS:
                raise NoPipelineError(f"following its values takes over {MOST_STEPS:,} steps")
            leading = sources.setdefault(step, [])
            if not (leading or isinstance(step, kind) or step in starts):
                pending.append(step)  # type: ignore[arg-type]
            leading.append(node)

    reached: dict[Node, set[End]] = defaultdict(set)
    for end in (step for step in sources if isinstance(step, kind)):
        pending = list(sources[end])
        while pending:
            if end not in (known := reached[node := pending.pop()]):
                known.add(end)
                pending += sources[node]
    return reached
