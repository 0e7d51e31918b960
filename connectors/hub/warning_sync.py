"""A connector's spans.json on the hub, through which what breaks for one is flagged for all.

Each home writes only its own warning, so two never clash. A warning gives the kind of failure and
never its text, which may quote the data of a run.
"""

import functools
import hashlib
import os
import time
from collections.abc import Mapping

from django.conf import settings
from django.db.models import Q
from pydantic import BaseModel, ValidationError

from connectors import folders, held
from connectors.hub.exchange import Exchange
from connectors.hub.snapshot import SPANS, path_of
from connectors.models import Shared, random_id
from journal.errors import InvalidInputError
from journal.models import Event
from pipelines import health, synthesis
from pipelines.models import RunKind, RunOutcome, Version, VersionState
from policy.lifecycle import Stage
from policy.models import Intent, Setting

_SHORT = 12
_ROLLED_BACK = "rolled_back"
_REASONS = {
    health.BROKEN: "it broke",
    health.SILENT_EMPTY: "it stopped finding rows",
    health.SCHEMA_DRIFT: "its columns changed",
    health.DIVERGED: "the agent had to do something else",
    "two_consecutive_failures": "it failed twice in a row",
    "window_failure_rate": "it failed too often",
    "human_fix_rate": "its results had to be fixed too often",
    _ROLLED_BACK: "they rolled it back",
}


class _Open(BaseModel, extra="allow"):
    """What another release wrote is passed on as it is."""


class Report(_Open):
    author: str = ""
    # Blank in what Emerge 0.3 wrote.
    version: str = ""
    reason: str = ""


class Demotion(Report):
    to_stage: str = ""


class Entry(_Open):
    intent_signature: str = ""
    stage: str = ""
    last_ts_ms: int | float | None = 0
    version: str = ""
    # That version was seen to make a change that its text does not show.
    writes: bool = False
    synthesis_skipped_reason: str | None = None
    # By machine.
    warnings: dict[str, Report] = {}
    # One of the warnings, where Emerge 0.3 looks for it.
    last_demotion: Demotion | None = None

    def warning(self, digest: str) -> str:
        reports = [report for by, report in self.warnings.items() if by != _machine()]
        if self.last_demotion and not self.last_demotion.version:
            reports.append(self.last_demotion)
        return " ".join(
            f"Flagged by {' '.join(report.author.split())[:100] or 'a teammate'}: "
            f"{_REASONS.get(report.reason, 'it lost their trust')}."
            for report in reports[:5]
            if digest.startswith(report.version)
        )


class Spans(_Open):
    spans: dict[str, Entry] = {}

    @property
    def text(self) -> str:
        return f"{self.model_dump_json(indent=2, exclude_defaults=True)}\n" if self.spans else ""


def doubt_about(spans: Spans | None, signature: str, digest: str) -> str:
    if spans is None:
        return f"The hub's {SPANS} cannot be read, so teammates' warnings are not known."
    return spans.spans.get(signature, Entry()).warning(digest)


@functools.cache
def _machine() -> str:
    """Tells this home's warnings from those of its teammates, and of a copy of it."""
    saved, _ = Setting.objects.get_or_create(key="hub_machine", defaults={"value": random_id()})
    return hashlib.sha256(os.fsencode(f"{saved.value}{settings.EMERGE_HOME}")).hexdigest()[:_SHORT]


def read(exchange: Exchange) -> Spans | None:
    """None if it cannot be used."""
    name = f"{exchange.connector}/{SPANS}"
    with exchange.alone(name):
        try:
            return Spans.model_validate_json(exchange.snapshot.text(path_of(name)) or "{}")
        except ValidationError as error:
            raise InvalidInputError.about(f"{name} on the hub is not used", error) from None
    return None


def reconcile(exchange: Exchange, spans: Spans, on_the_hub: Mapping[str, str]) -> None:
    name, before = f"{exchange.connector}/{SPANS}", spans.text
    _tell(exchange, spans, on_the_hub)
    if spans.text != before:
        exchange.outgoing[path_of(name)] = spans.text
    _flag(exchange, spans, on_the_hub)
    with exchange.alone(name):
        _keep_a_copy(name, spans.text)


def _tell(exchange: Exchange, spans: Spans, on_the_hub: Mapping[str, str]) -> None:
    hub, now = exchange.hub, int(time.time() * 1000)
    intents = Intent.objects.filter(connector=exchange.connector, composite=False)
    stages = dict(intents.values_list("signature", "stage"))
    for offer in exchange.offers:
        spans.spans.pop(offer.label, None)
        if offer.label in on_the_hub:
            facts = {"stage": stages.get(offer.label, ""), "version": offer.base[:_SHORT]}
            spans.spans[offer.label] = Entry(intent_signature=offer.label, last_ts_ms=now, **facts)
    stable = {signature for signature, stage in stages.items() if stage == Stage.STABLE}
    for signature in synthesis.waiting_reasons(stable - on_the_hub.keys() - spans.spans.keys()):
        spans.spans[signature] = Entry(
            intent_signature=signature,
            stage=Stage.STABLE,
            last_ts_ms=now,
            synthesis_skipped_reason="not_crystallized",
        )

    troubles = _troubles(exchange.connector)
    changing = Version.objects.filter(intent__in=intents).exclude(observed_change="")
    writes = set(changing.values_list("intent__signature", "digest"))
    for signature, digest in on_the_hub.items():
        entry = spans.spans.get(signature) or Entry(intent_signature=signature)
        short, reason = digest[:_SHORT], troubles.get((signature, digest))
        warnings = {by: report for by, report in entry.warnings.items() if by != _machine()}
        if reason:
            warnings[_machine()] = Report(author=hub.author, version=short, reason=reason)
        if (signature, digest) in writes and not (entry.writes and entry.version == short):
            entry.writes, entry.version = True, short
        elif warnings == entry.warnings:
            continue
        entry.warnings, entry.last_ts_ms = warnings, now
        if not entry.last_demotion or entry.last_demotion.version:
            as_in_0_3 = (dict(report) | {"to_stage": "canary"} for report in warnings.values())
            entry.last_demotion = next(map(Demotion.model_validate, as_in_0_3), None)
        spans.spans[signature] = entry


def _troubles(connector: str) -> dict[tuple[str, str], str]:
    """What has gone wrong here, by signature and digest."""
    own = Version.objects.filter(intent__connector=connector).select_related("intent")
    demoted = Q(state=VersionState.ACTIVE, intent__last_transition_reason__in=_REASONS)
    withdrawn = Q(state=VersionState.REJECTED)
    found = {}
    for version in own.filter(~Q(suspended_reason="") | demoted | withdrawn):
        signature, reason = version.intent.signature, version.suspended_reason.partition(":")[0]
        if not reason and version.state == VersionState.REJECTED:
            told = Event.objects.notable().filter(kind="version_rolled_back", subject=signature)
            rolled_back = [event.data.get("version") for event in told]
            reason = _ROLLED_BACK if str(version) in rolled_back else ""
        elif not reason and version.intent.stage != Stage.CANARY:
            # The agent's own code can cost an intent its stage too.
            reason, runs = (
                version.intent.last_transition_reason,
                version.runs.exclude(kind=RunKind.CODE),
            )
            to_blame = (
                runs if reason == "human_fix_rate" else runs.filter(outcome=RunOutcome.FAILURE)
            )
            reason = reason if to_blame.exists() else ""
        found[signature, version.digest] = reason
    return found


def _flag(exchange: Exchange, spans: Spans, on_the_hub: Mapping[str, str]) -> None:
    warnings = {}
    for signature, entry in spans.spans.items():
        digest = on_the_hub.get(signature, "")
        if digest and (warning := entry.warning(digest)):
            warnings[signature, digest] = warning
            exchange.remarks.warnings.append(f"{signature}: {warning}")
    current = Version.objects.current().filter(intent__connector=exchange.connector)
    for pk, signature, digest, shown, change in current.values_list(
        "pk", "intent__signature", "digest", "team_warning", "observed_change"
    ):
        # A warning about an older text has left the hub, and stays true of that text.
        if on_the_hub.get(signature) != digest:
            continue
        if (warning := warnings.get((signature, digest), "")) != shown:
            Version.objects.filter(pk=pk).update(team_warning=warning)
        entry = spans.spans.get(signature, Entry())
        if entry.writes and entry.version == digest[:_SHORT] and not change:
            health.note_change(Version(pk=pk), "a teammate saw it make a change")


def _keep_a_copy(name: str, text: str) -> None:
    shared = Shared.of(name)
    path = folders.folder_of(shared.connector) / SPANS
    found = path.read_bytes() if path.is_file() else b""
    if found != text.encode() and (text or shared.base):
        if found != shared.base.encode():
            held.set_aside(shared.connector, SPANS)
        folders.replace_file(path, text.encode() or b'{"spans": {}}\n')
        shared.advance(text)
