"""What waits for a person, among all intents."""

from dataclasses import dataclass

from django.db.models import CharField, Func, IntegerField, Model, QuerySet, Value
from django.db.models.functions import Concat

from cockpit import file_scan
from connectors.held import names_by_connector
from connectors.models import Conflict, Hub
from journal.models import Job, JobState
from memory.models.profile import Profile, Rule
from memory.models.suggestions import Suggestion
from memory.profile.reports import problem_with
from memory.sync import reports as sync_reports
from pipelines.models import Run, RunOutcome, Version
from plugin.models import Risk
from policy import settings_file
from policy.models import Transition
from runners.models.operators import Pattern
from runners.models.questions import Question

MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class Needs:
    """The newest few of each kind."""

    questions: list[Question]
    unknown_writes: list[Run]
    risks: list[Risk]
    versions: list[Version]
    # Each connector that has held files, with their names.
    held_files: list[tuple[str, list[str]]]
    conflicts: list[Conflict]
    failing_hubs: list[Hub]
    candidates: list[Rule]
    # Why the profile is not served.
    altered_profile: str
    profile_sync: sync_reports.Status
    demotions: list[Transition]
    patterns: list[Pattern]
    dead_jobs: list[Job]
    # Files with a mistake.
    problems: list[str]
    # How many wait. Together they are one item.
    suggestions: int
    # How many there are of each kind.
    counts: dict[str, int]

    @property
    def count(self) -> int:
        return sum(self.counts.values())

    @property
    def more(self) -> dict[str, int]:
        return {kind: max(count - MOST_OF_A_KIND, 0) for kind, count in self.counts.items()}


def needs() -> Needs:
    lost = Run.objects.filter(outcome=RunOutcome.UNKNOWN).exclude(intent=None)
    # An unknown write is listed already, and resolving it handles its risk.
    causes = lost.values(cause=Concat(Value("run:"), "pk", output_field=CharField()))
    risks = Risk.objects.open().exclude(cause__in=causes)
    held = Version.objects.waiting()
    # A suspended version is listed already, with the same cause.
    suspended = held.exclude(suspended_reason="").values("intent")
    demoted = Transition.objects.filter(unseen=True).exclude(intent__in=suspended)
    asked, new = Question.objects.for_cockpit(), Pattern.objects.undecided().whole()
    dead = Job.objects.filter(state=JobState.DEAD)
    problems = [*filter(None, [settings_file.take_up()]), *file_scan.latest().problems]
    files = list(names_by_connector().items())
    conflicts, hubs = Conflict.objects.open(), list(Hub.objects.exclude(error=""))
    listed = {"held_files": len(files), "failing_hubs": len(hubs), "problems": len(problems)}
    candidates, sync = Rule.objects.pending(), sync_reports.status()
    altered = problem_with(Profile.read().current)
    listed["profile"] = sum(map(bool, (altered, sync.conflict, sync.error)))
    kinds: dict[str, QuerySet[Model]] = {
        "questions": asked,
        "unknown_writes": lost,
        "risks": risks,
        "versions": held,
        "conflicts": conflicts,
        "candidates": candidates,
        "demotions": demoted,
        "patterns": new,
        "dead_jobs": dead,
        "suggestions": Suggestion.objects.waiting(),
    }
    counts = _counts(kinds)
    listed["suggestions"] = min(counts["suggestions"], 1)
    return Needs(
        list(asked.most_pressing()[:MOST_OF_A_KIND]),
        list(lost.select_related("intent").order_by("-pk")[:MOST_OF_A_KIND]),
        list(risks.order_by("-pk")[:MOST_OF_A_KIND]),
        list(held.select_related("intent").order_by("-pk")[:MOST_OF_A_KIND]),
        files[:MOST_OF_A_KIND],
        list(conflicts.without_texts().order_by("-pk")[:MOST_OF_A_KIND]),
        hubs,
        list(candidates.select_related("replaces").order_by("-pk")[:MOST_OF_A_KIND]),
        altered,
        sync,
        list(demoted.select_related("intent").order_by("-pk")[:MOST_OF_A_KIND]),
        list(new.defer("evidence").order_by("-pk")[:MOST_OF_A_KIND]),
        list(dead.order_by("-pk")[:MOST_OF_A_KIND]),
        problems[:MOST_OF_A_KIND],
        counts["suggestions"],
        counts | listed,
    )


def _counts(kinds: dict[str, QuerySet[Model]]) -> dict[str, int]:
    """In one query."""
    count = Func("pk", function="COUNT", output_field=IntegerField())
    first, *others = (rows.order_by().values_list(Value(k), count) for k, rows in kinds.items())
    return dict(first.union(*others, all=True))
