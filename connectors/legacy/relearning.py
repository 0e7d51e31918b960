"""What an intent's imported runs teach. Every version that comes of them waits for a person."""

from dataclasses import dataclass, field

from django.db.models import Count, Max

from connectors.legacy import projects, runs
from connectors.legacy.report import counted
from pipelines import crystallizer, gate, learning, scripts, span_lessons, versions
from pipelines.crystallizer import NoPipelineError, Pattern
from pipelines.models import ANYWHERE, Origin, Run, RunKind, RunQuerySet, Version, VersionState
from pipelines.recording import sample_of
from policy.models import Intent
from runners.places import Place


class UnplacedError(NoPipelineError):
    """The runs may well teach, once a person has said which project they belong to."""

    def __init__(self, why: str) -> None:
        super().__init__(f"{why} Name the project with --project.")


@dataclass
class Lessons:
    # Each with the 0.3 session that taught it, if it is to run anywhere.
    versions: dict[Version, str] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    needs_a_project: bool = False


def is_imported(version: Version) -> bool:
    return version.origin == Origin.LEGACY or learning.FROM_0_3 in version.findings


def relearn(intent: Intent, *, actor: str) -> Lessons:
    recorded = intent.runs.imported().successful().filter(kind=RunKind.CODE)
    for waiting in _waiting(intent):
        if recorded.filter(pk__in=waiting.cases).exclude(place_key=waiting.place_key).exists():
            # Its runs have since turned out to belong to another project.
            _take_back(waiting)
    lessons = Lessons()
    keys = set(recorded.values_list("place_key", flat=True).distinct())
    for key in sorted(keys - {ANYWHERE}):
        there = _recent(recorded.filter(place_key=key))
        try:
            lessons.versions[_for_place(intent, there, actor)] = ""
        except NoPipelineError as error:
            lessons.reasons.append(f"In {there[0].folder}: {error}")
    if ANYWHERE in keys:
        try:
            version, session = _for_anywhere(intent, recorded, actor)
            lessons.versions[version] = session
        except NoPipelineError as error:
            lessons.reasons.append(str(error))
            lessons.needs_a_project = isinstance(error, UnplacedError)
            for waiting in _waiting(intent):
                if waiting.place_key == ANYWHERE:
                    _take_back(waiting)
    if not keys:
        lessons.reasons.append("The WAL has no successful run of it to learn from.")
    return lessons


def _for_place(intent: Intent, recent: list[Run], actor: str) -> Version:
    place = recent[0].place
    for version in intent.versions.current().filter(place_key__in=[place.key, ANYWHERE]):
        if not is_imported(version):
            raise NoPipelineError(f"Version {version} was made here, and stays.")
        if version.state == VersionState.ACTIVE and version.place_key:
            return version
    return _offer(intent, recent, _pattern(intent, recent), place, [], actor)


def _for_anywhere(intent: Intent, recorded: RunQuerySet, actor: str) -> tuple[Version, str]:
    """One session's runs alone teach it. The others can only speak against it."""
    by_size = recorded.values("session", "place_key").annotate(size=Count("pk"), last=Max("at"))
    local = {
        (runs.session_in_0_3(name), key): _recent(recorded.filter(session=name, place_key=key))
        for name, key in by_size.order_by("-size", "-last").values_list("session", "place_key")
        if not projects.has_profile(runs.session_in_0_3(name))
    }
    unplaced = {session: recent for (session, key), recent in local.items() if key == ANYWHERE}
    if not unplaced:
        count = counted(recorded.filter(place_key=ANYWHERE).count(), "run")
        raise UnplacedError(f"Another target profile, perhaps another machine, had {count} of it.")
    current = sorted(intent.versions.current(), key=lambda version: version.place_key)
    for version in current:
        if version.place_key:
            # Approving a version for anywhere would retire this one.
            raise UnplacedError(
                f"It has a version for {version.where}, so its runs in "
                f"{', '.join(unplaced)} teach none for every project."
            )
        if not is_imported(version):
            raise NoPipelineError(f"Version {version} was made here, and stays.")
        if version.state == VersionState.ACTIVE:
            return version, ""
    reasons = []
    for session, recent in unplaced.items():
        try:
            pattern = _pattern(intent, recent)
        except NoPipelineError as error:
            reasons.append(f"In {session}: {error}")
            continue
        rivals = [
            other
            for (other, _), theirs in local.items()
            if theirs is not recent and not _mostly_fit(pattern, theirs)
        ]
        if rivals:
            raise UnplacedError(
                f"{session} ran other code for it than {', '.join(rivals)}, so no one "
                "version suits every project."
            )
        finding = (
            f"Its runs are those of the project `{projects.name_of(session)}` (session {session}), "
            "whose folder is not known. So it runs wherever the caller is, as in Emerge 0.3."
        )
        return _offer(intent, recent, pattern, None, [finding], actor), session
    raise NoPipelineError(" ".join(reasons))


def _recent(recorded: RunQuerySet) -> list[Run]:
    newest = list(recorded.order_by("-at", "-pk").values_list("pk", flat=True)[: learning.RECENT])
    return list(Run.objects.filter(pk__in=newest).order_by("-at", "-pk"))


def _pattern(intent: Intent, recent: list[Run]) -> Pattern:
    used = span_lessons.tools_of_recent_spans(intent.signature, ANYWHERE)
    if span_lessons.do_more_than_code(used) and any("icc_exec" in tools for tools in used):
        raise NoPipelineError("Its code was only a part of what its spans did.")
    return crystallizer.generalise(intent.parsed, [sample_of(run) for run in recent])


def _offer(
    intent: Intent,
    recent: list[Run],
    pattern: Pattern,
    place: Place | None,
    remarks: list[str],
    actor: str,
) -> Version:
    key = place.key if place else ANYWHERE
    decided = intent.versions.filter(
        place_key__in=[key, ANYWHERE], state__in=[VersionState.ACTIVE, VersionState.REJECTED]
    )
    waiting = intent.versions.pending().filter(place_key=key)
    offered: list[Version] = [*decided.order_by("state"), *waiting]
    for known in offered:
        if known.template and all(learning.fits(known, sample) for sample in pattern.samples):
            return known
    crystal = pattern.crystal(description=intent.description)
    findings = gate.check_crystallized(intent.parsed, crystal, pattern.samples)
    cases = [run for run in recent if run.pk in crystal.cases]
    candidate = versions.Candidate(
        crystal.text,
        Origin.CRYSTALLIZED,
        place,
        crystal.template,
        crystal.cases,
        [learning.FROM_0_3, *remarks, *findings],
        script=scripts.shared_by(cases),
    )
    family = crystallizer.family_of(pattern.samples[0], intent.parsed)
    with versions.changing(intent):
        # So that, once it is approved, one run with a new kind of value widens it.
        Run.objects.filter(pk__in=crystal.cases).update(family=family)
        return versions.submit(intent, candidate, trusted=False, actor=actor)


def _mostly_fit(pattern: Pattern, recent: list[Run]) -> bool:
    fitting = sum(crystallizer.fit(pattern.template, sample_of(run)) is not None for run in recent)
    return fitting * 2 > len(recent)


def _waiting(intent: Intent) -> list[Version]:
    return list(filter(is_imported, intent.versions.pending().filter(origin=Origin.CRYSTALLIZED)))


def _take_back(version: Version) -> None:
    with versions.changing(version.intent):
        version.intent.versions.pending().filter(pk=version.pk).delete()
