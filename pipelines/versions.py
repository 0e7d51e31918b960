"""Every change to a version's state: storing, activating, approving, rejecting, rolling back."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.dispatch import Signal

from journal import events, rows
from journal.errors import ConflictError, InvalidInputError, NotFoundError
from journal.redaction import redact_json
from pipelines import files, savings, synthesis
from pipelines.arguments import digest_of
from pipelines.definitions import Text, trigger_of
from pipelines.models import (
    ANYWHERE,
    Origin,
    Run,
    RunOutcome,
    Slot,
    Version,
    VersionQuerySet,
    VersionState,
)
from policy import approval, registry
from policy.models import Intent
from runners.places import Place

# Sent with `version` and `event`, inside the transaction that changed its state.
state_changed = Signal()


@dataclass(frozen=True)
class Candidate:
    text: Text
    origin: Origin
    # None for anywhere.
    place: Place | None
    template: str = ""
    # The arguments of each run that it was proved on, by run id.
    cases: Mapping[int, dict[str, Any]] = field(default_factory=dict)
    findings: Sequence[str] = ()
    # A change that those runs made.
    observed_change: str = ""
    # The file that they all came from, and the digest of its text.
    script: tuple[str, str] = ("", "")
    # The spans that it was proved on, by id, and whether each found nothing.
    span_cases: Mapping[int, bool] = field(default_factory=dict)


@contextlib.contextmanager
def changing(intent: Intent) -> Iterator[None]:
    """One transaction, after which the connector's folder is brought up to date."""
    with files.lock:
        with transaction.atomic():
            Intent.objects.named(intent.parsed, lock=True)
            yield
        files.write_out(intent)


def serving(intent: Intent, place_key: str) -> Version | None:
    """The active version for callers in this place, suspended or not."""
    where = "intent_id = %s AND state = 'active' AND place_key IN (%s, %s) ORDER BY place_key DESC"
    if version := rows.first(Version, where, intent.pk, place_key, ANYWHERE):
        version.intent = intent
    return version


def intents_served_in(place_key: str) -> QuerySet[Intent]:
    """Those with a version that serves there, and all composites, whose children may have none."""
    active = Version.objects.active_in(place_key).filter(intent=OuterRef("pk"), suspended_reason="")
    return Intent.objects.filter(Q(Exists(active)) | Q(composite=True))


def submit(intent: Intent, candidate: Candidate, *, trusted: bool, actor: str) -> Version:
    """Store a version, and activate it if its gate trusts it. Call this inside `changing`."""
    version = _stored(intent, candidate)
    if version.state == VersionState.ACTIVE:
        return version
    _link_cases(version, candidate.cases)
    if trusted and not approval.is_required():
        _activate(version, actor)
    elif version.state != VersionState.PENDING:
        rivals = intent.versions.pending().filter(
            place_key=version.place_key, origin=version.origin
        )
        rivals.exclude(pk=version.pk).update(state=VersionState.RETIRED)
        _set_state(version, VersionState.PENDING, "version_pending", actor)
        synthesis.withdraw(intent)
    return version


def turn_down(intent: Intent, candidate: Candidate, *, actor: str) -> Version:
    """Keep a version that failed its gate, for the sake of its findings."""
    with changing(intent):
        version = _stored(intent, candidate)
        if version.state not in (VersionState.ACTIVE, VersionState.REJECTED):
            _set_state(version, VersionState.FAILED, "version_failed_gate", actor)
    return version


def approve(
    intent: Intent, place: Place, *, version: str = "", only_pending: bool = False, actor: str
) -> Version:
    """Activate the newest pending version, else bring back a suspended one, or the one named."""
    with changing(intent):
        if only_pending:
            waiting = intent.versions.pending()
        else:
            waiting = intent.versions.all() if version else intent.versions.waiting()
        chosen = _choose(waiting, place, version, f"{intent} has no version that awaits approval.")
        if chosen.state == VersionState.ACTIVE:
            _reinstate(chosen)
            _set_state(chosen, VersionState.ACTIVE, "version_reinstated", actor)
        else:
            _activate(chosen, actor)
    return chosen


def next_pending(intent: Intent, place: Place) -> Version:
    """The pending version that an approval from this place would activate."""
    absent = f"{intent} has no version that awaits approval."
    return _choose(intent.versions.pending(), place, "", absent)


def reject(intent: Intent, place: Place, *, version: str = "", actor: str) -> Version:
    with changing(intent):
        absent = f"{intent} has no pending version."
        chosen = _choose(intent.versions.pending(), place, version, absent)
        _set_state(chosen, VersionState.REJECTED, "version_rejected", actor)
        # A rejected edit gives the file back to the version that is serving.
        Slot.objects.filter(intent=intent, seen=chosen.digest).exclude(version=chosen).update(
            seen=""
        )
    return chosen


def roll_back(intent: Intent, place: Place, *, actor: str) -> tuple[Version, list[Version]]:
    """Withdraw the active version. Give it, and the ones that serve again in its stead."""
    with changing(intent):
        absent = f"{intent} has no active version to roll back."
        current = _choose(intent.versions.active(), place, "", absent)
        _set_state(current, VersionState.REJECTED, "version_rolled_back", actor)
        taken = set(intent.versions.active().values_list("place_key", flat=True))
        earlier = [
            version
            for version in current.replaced.filter(state=VersionState.RETIRED)
            if version.place_key not in taken
        ]
        for version in earlier:
            version.replaced_by, version.judged_after = None, Run.objects.last_id()
            _set_state(version, VersionState.ACTIVE, "version_activated", actor)
    return current, earlier


def withdraw(intent: Intent, *, only: Version | None = None, actor: str) -> None:
    """Retire one version, or all that serve, with no verdict on them and nothing in their stead."""
    with changing(intent):
        for version in [only] if only else intent.versions.active():
            _set_state(version, VersionState.RETIRED, "version_withdrawn", actor)


def make_portable(intent: Intent, place: Place, *, actor: str) -> Version:
    """Let a place's active version serve every project that has none of its own."""
    with changing(intent):
        absent = f"{intent} has no active version that belongs to one project."
        version = _choose(intent.versions.active().exclude(place_key=ANYWHERE), place, "", absent)
        anywhere = intent.versions.filter(place_key=ANYWHERE)
        if twin := anywhere.filter(digest=version.digest).first():
            raise ConflictError(f"{intent} has this text as a portable version: approve {twin}.")
        anywhere.active().update(state=VersionState.RETIRED, replaced_by=version)
        version.place_key = version.folder = version.python = version.profile = ANYWHERE
        _set_state(version, VersionState.ACTIVE, "version_made_portable", actor)
    return version


def delete_intent(intent: Intent, *, actor: str) -> None:
    """Forget an intent and its versions. Its files are set aside, not removed."""
    with files.lock, transaction.atomic():
        if intent.runs.filter(outcome=RunOutcome.RUNNING).exists():
            raise ConflictError(f"{intent} is in the middle of a write. Delete it afterwards.")
        stems = {files.stem_of(intent.parsed), *intent.slots.values_list("stem", flat=True)}
        registry.delete(intent.parsed, actor=actor)
        synthesis.withdraw(intent)
        try:
            for stem in stems:
                files.set_aside(intent.parsed, stem)
        except OSError as error:
            raise ConflictError(f"The files of {intent} cannot be moved: {error}.") from error


def _stored(intent: Intent, candidate: Candidate) -> Version:
    place_key = candidate.place.key if candidate.place else ANYWHERE
    found = intent.versions.filter(place_key=place_key, digest=candidate.text.digest).first()
    version = found or Version(
        intent=intent,
        digest=candidate.text.digest,
        source=candidate.text.source,
        metadata_text=candidate.text.metadata_text,
        origin=candidate.origin,
        state=VersionState.RETIRED,
    )
    if candidate.place and not found:
        version.place = candidate.place
    version.template = candidate.template or version.template
    version.cases = sorted(candidate.cases) or version.cases
    spans = {str(number): empty for number, empty in candidate.span_cases.items()}
    version.span_cases = spans or version.span_cases
    version.observed_change = version.observed_change or candidate.observed_change
    if candidate.cases:
        version.script, version.script_digest = candidate.script
    version.findings = list(candidate.findings) or version.findings
    version.save()
    return version


def _link_cases(version: Version, cases: Mapping[int, dict[str, Any]]) -> None:
    """Let the runs that a version was proved on say what those arguments used to give."""
    signature = version.intent.signature
    Run.objects.bulk_update(
        [
            Run(
                pk=pk,
                version=version,
                args=redact_json(args),
                args_digest=digest_of(signature, args),
            )
            for pk, args in cases.items()
        ],
        ["version", "args", "args_digest"],
    )


def _activate(version: Version, actor: str) -> None:
    intent = version.intent
    others = intent.versions.active()
    displaced = list(others.filter(place_key=version.place_key) if version.place_key else others)
    before = [serving(intent, version.place_key)] if version.place_key else displaced
    # With a trigger it runs with nobody watching, so an operator is to see it work first.
    unproved = version.origin == Origin.PERSON or trigger_of(version) is not None
    changed = unproved or any(older and not _widens(version, older) for older in before)
    for older in displaced:
        older.state, older.replaced_by = VersionState.RETIRED, version
        older.save(update_fields=["state", "replaced_by"])
        # An edit of a crystallized file still tells which arguments a piece of code stands for.
        if not version.span_cases:
            version.template = version.template or older.template
    _reinstate(version)
    savings.measure_long_way(version)
    _set_state(version, VersionState.ACTIVE, "version_activated", actor)
    if changed:
        detail = f"Version {version} ({version.origin}) took over."
        registry.drop_to_canary(intent, reason="pipeline_changed", detail=detail, actor=actor)


def _widens(version: Version, older: Version) -> bool:
    crystallized = version.origin == older.origin == Origin.CRYSTALLIZED
    covers_spans = version.span_cases.keys() >= older.span_cases.keys()
    return crystallized and covers_spans and set(version.cases) >= set(older.cases)


def _reinstate(version: Version) -> None:
    if version.suspended_reason or version.replaced_by_id:
        version.judged_after, version.columns = Run.objects.last_id(), None
    version.suspended_reason, version.replaced_by = "", None
    version.failures_in_a_row = version.shadow_passes = 0
    synthesis.withdraw(version.intent)


def _set_state(version: Version, state: VersionState, event: str, actor: str) -> None:
    version.state = state
    version.save()
    events.record(
        event,
        subject=version.intent.signature,
        actor=actor,
        version=str(version),
        origin=version.origin,
        folder=version.where,
    )
    state_changed.send(Version, version=version, event=event)


def _choose(versions: VersionQuerySet, place: Place, prefix: str, absent: str) -> Version:
    """The newest that is meant: the one named, else the caller's, else the only place's."""
    named = versions.filter(digest__startswith=prefix.lower())
    found = sorted(named, key=lambda v: (v.state != VersionState.PENDING, -v.pk))
    if not found:
        raise (
            NotFoundError(f"There is no such version as {prefix!r} here.")
            if prefix
            else ConflictError(absent)
        )
    if prefix and len({version.digest for version in found}) > 1:
        raise InvalidInputError(f"Several versions start with {prefix!r}. Give more of the hash.")
    if own := [version for version in found if version.place_key in (place.key, ANYWHERE)]:
        # Of two that are active, the place's own is the one that serves it.
        return max(own, key=lambda v: v.state == own[0].state == "active" and bool(v.place_key))
    if len(places := {version.where for version in found}) > 1:
        raise ConflictError(
            f"There is one for each of {', '.join(sorted(places))}. Run this from that folder, or "
            "with that --target-profile."
        )
    return found[0]
