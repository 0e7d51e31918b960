"""What waits for a person, among all intents."""

from dataclasses import dataclass

from pipelines import files
from pipelines.models import Run, RunOutcome, Version

MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class Waiting:
    version: Version
    path: str


@dataclass(frozen=True)
class Needs:
    unknown_writes: list[Run]
    versions: list[Waiting]
    not_shown: int

    def __bool__(self) -> bool:
        return bool(self.unknown_writes or self.versions)


def needs() -> Needs:
    lost = Run.objects.filter(outcome=RunOutcome.UNKNOWN).exclude(intent=None)
    held = Version.objects.waiting()
    runs = list(lost.select_related("intent").order_by("-pk")[:MOST_OF_A_KIND])
    versions = held.select_related("intent").order_by("state", "-pk")[:MOST_OF_A_KIND]
    waiting = [Waiting(v, next(iter(files.paths_of(v).values()), "")) for v in versions]
    return Needs(runs, waiting, lost.count() + held.count() - len(runs) - len(waiting))
