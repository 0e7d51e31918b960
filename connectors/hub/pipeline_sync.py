"""Keeping a connector's pipelines in step with the hub's. A .py and its .yaml move as one."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath

from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from connectors.hub.exchange import ACTOR, Exchange, Offer
from connectors.hub.snapshot import path_of
from connectors.hub.warning_sync import Spans, doubt_about
from connectors.models import Conflict, Hub, Shared
from journal import presence
from journal.errors import InvalidInputError
from pipelines import arrivals, edits, files, flaws, versions
from pipelines.definitions import Text
from pipelines.models import ANYWHERE, Origin, Version, VersionState
from policy import registry
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature


class Move(Enum):
    NONE = auto()
    AGREE = auto()
    PUSH = auto()
    # Ours has changed, and is not proven yet.
    WAIT = auto()
    RECEIVE = auto()
    DISPUTE = auto()


@dataclass(frozen=True)
class Ours:
    """This side of one pipeline."""

    # Blank where nothing serves.
    digest: str = ""
    proven: bool = False
    learned: bool = False
    portable: bool = False
    # Its intent is gone, as opposed to a version that was only withdrawn.
    deleted: bool = False


def move_for(shared: Shared, ours: Ours, theirs: str) -> Move:
    if ours.digest == theirs:
        return Move.NONE if shared.base == theirs else Move.AGREE
    changed = ours.digest != shared.base and bool(ours.digest or ours.deleted)
    if theirs == shared.base:
        ready = ours.proven or ours.deleted or ours.digest == shared.chosen
        return (Move.PUSH if ready else Move.WAIT) if changed else Move.NONE
    # What Emerge has learned by itself and not yet proved is nobody's work.
    if not theirs or (changed and (ours.proven or not ours.learned)):
        return Move.DISPUTE
    return Move.NONE if shared.received == theirs and not ours.deleted else Move.RECEIVE


def reconcile(exchange: Exchange, spans: Spans | None) -> dict[str, str]:
    """Give the digest of each pipeline that the hub will hold, by signature."""
    connector, snapshot = exchange.connector, exchange.snapshot
    rows = Shared.objects.filter(connector=connector, name__startswith=f"{connector}/pipelines/")
    known = {shared.name: shared for shared in rows}
    sides = _sides(Intent.objects.filter(connector=connector))
    disputed = set(Conflict.objects.undecided().values_list("name", flat=True))
    on_the_hub = {}
    for stem in sorted({*snapshot.stems_of(connector), *known, *filter(sides.get, sides)}):
        with exchange.alone(stem):
            signature, theirs = signature_of(stem), snapshot.pipeline(stem)
            digest, shared = digest_of(theirs), known.get(stem) or Shared()
            move = move_for(shared, _side(sides.get(stem), shared, digest), digest)
            on_the_hub[str(signature)] = digest
            stale = stem in disputed or shared.received not in ("", digest)
            if stale or move not in (Move.NONE, Move.WAIT):
                doubt = doubt_about(spans, str(signature), digest)
                presence.give_way()
                move = _reconcile(exchange, signature, theirs, doubt)
            if move is Move.WAIT and (shared.base or digest):
                exchange.remarks.unshared.append(
                    f"{signature} has changed here, and is pushed once it is stable."
                )
    pushed = {offer.label: offer.base for offer in exchange.offers if offer.label != offer.name}
    return {signature: digest for signature, digest in (on_the_hub | pushed).items() if digest}


def _reconcile(exchange: Exchange, signature: Signature, theirs: Text, doubt: str) -> Move:
    """Look again, now with hand edits taken up and with nothing able to change meanwhile."""
    stem, digest = files.stem_of(signature), digest_of(theirs)
    with files.lock:
        shared = Shared.of(stem)
        ours = _ours(signature, shared, digest)
        if shared.received not in ("", digest):
            _withdraw_received(signature, shared)
        move, text = move_for(shared, ours, digest), _text(signature, ours)
        joining = move is Move.DISPUTE and not shared.pk and digest
        if joining and exchange.snapshot.once_held(_by_path(stem, text)):
            shared.base, move = ours.digest, Move.RECEIVE
        if move is Move.DISPUTE:
            conflict = _conflict(signature, text, theirs)
            conflict.theirs_warning = doubt
            exchange.dispute(conflict, list(_by_path(stem, theirs)))
            return move
        Conflict.objects.filter(name=stem).supersede()
        if move is Move.AGREE:
            shared.received = shared.chosen = ""
            shared.advance(digest)
        elif move is Move.PUSH:
            exchange.offer(Offer(stem, str(signature), ours.digest), _by_path(stem, text))
        elif move is Move.RECEIVE:
            trusted = exchange.hub.auto_approve and not doubt
            change = exchange.snapshot.last_change(_by_path(stem, theirs))
            _receive(shared, theirs, change.author if change else "", trusted=trusted, actor=ACTOR)
            exchange.moved.pulled.append(str(signature))
    return move


def resolve(
    conflict: Conflict, side: str, *, edited: Text | None, trusted: bool, actor: str
) -> None:
    signature, shared = signature_of(conflict.name), Shared.of(conflict.name)
    if edited is None and side == "theirs":
        if conflict.theirs_digest:
            # As if ours were the ancestor, so that it serves until theirs is approved.
            shared.base, theirs = conflict.ours_digest, text_in(conflict.name, conflict.theirs)
            _receive(
                shared, theirs, conflict.theirs_author, trusted=trusted, actor=actor, anew=True
            )
        else:
            versions.withdraw(Intent.objects.named(signature), actor=actor)
            shared.advance("")
        return
    if edited:
        intent = registry.register(
            signature, description=arrivals.inspect(signature, edited).description
        )
        with versions.changing(intent):
            candidate = versions.Candidate(
                edited, Origin.PERSON, None, findings=flaws.flaws_of(edited)
            )
            version = versions.submit(intent, candidate, trusted=True, actor=actor)
        if version.state == VersionState.PENDING:
            versions.approve(intent, version.place, version=version.digest, actor=actor)
    _withdraw_received(signature, shared)
    shared.chosen = edited.digest if edited else conflict.ours_digest
    shared.advance(conflict.theirs_digest)


def is_on_the_hub(signature: Signature) -> bool:
    """Then deleting its intent here deletes it there."""
    agreed = Shared.objects.filter(name=files.stem_of(signature)).exclude(base="")
    shared = Hub.objects.values_list("connectors", flat=True).first() or []
    return signature.connector in shared and agreed.exists()


def overlook_deletions(connector: str) -> None:
    present = _sides(Intent.objects.filter(connector=connector))
    rows = Shared.objects.filter(name__startswith=f"{connector}/pipelines/")
    rows.filter(name__in=set(rows.values_list("name", flat=True)) - present.keys()).delete()


def serves_theirs(conflict: Conflict) -> bool:
    chosen = _versions(signature_of(conflict.name), conflict.theirs_digest)
    return chosen.filter(state=VersionState.ACTIVE).exists()


def is_current(conflict: Conflict) -> bool:
    ours = _ours(signature_of(conflict.name), Shared.of(conflict.name), conflict.theirs_digest)
    return ours.digest == conflict.ours_digest


def signature_of(stem: str) -> Signature:
    """Only a pipeline's plain name is shared, and none under `_pending` or `_places`."""
    if stem.count("/") < 3 or files.stem_of(signature := edits.signature_of(stem)) != stem:
        raise InvalidInputError("It is not named <connector>/pipelines/<mode>/<name>.")
    return signature


def digest_of(text: Text) -> str:
    return "" if text == files.NOTHING else text.digest


def by_file_name(stem: str, text: Text) -> dict[str, str]:
    return {PurePosixPath(path).name: part for path, part in _by_path(stem, text).items()}


def text_in(stem: str, by_name: Mapping[str, str]) -> Text:
    return Text(*(by_name.get(name, "") for name in by_file_name(stem, files.NOTHING)))


def _by_path(stem: str, text: Text) -> dict[str, str]:
    return {path_of(stem, ".py"): text.source, path_of(stem, ".yaml"): text.metadata_text}


def _sides(intents: QuerySet[Intent]) -> dict[str, list[Ours]]:
    """Each intent's active versions by its stem, the newest first."""
    sides: dict[str, list[Ours]] = {}
    by_id = {}
    for pk, signature, stage in intents.values_list("pk", "signature", "stage"):
        by_id[pk] = stage, sides.setdefault(files.stem_of(Signature.parse(signature)), [])
    active = Version.objects.active().filter(intent__in=intents).order_by("-pk")
    fields = ("intent", "digest", "origin", "place_key", "suspended_reason")
    for pk, digest, origin, place, suspended in active.values_list(*fields):
        stage, found = by_id.get(pk, ("", []))
        proven = stage == Stage.STABLE and not suspended
        found.append(Ours(digest, proven, origin == Origin.CRYSTALLIZED, place == ANYWHERE))
    return sides


def _side(active: list[Ours] | None, shared: Shared, theirs: str) -> Ours:
    """The hub has room for one version: a fix of the portable one, else the one that it has."""
    if not active:
        return Ours(deleted=active is None)
    if any(ours.portable for ours in active):
        newer = itertools.takewhile(lambda ours: not ours.portable, active)
        active = [ours for ours in newer if not ours.learned] or active
    return min(active, key=lambda ours: (ours.digest != theirs, ours.digest != shared.base))


def _ours(signature: Signature, shared: Shared, theirs: str) -> Ours:
    edits.take_up(signature)
    sides = _sides(Intent.objects.filter(signature=str(signature)))
    return _side(sides.get(files.stem_of(signature)), shared, theirs)


def _versions(signature: Signature, digest: str) -> QuerySet[Version]:
    return Version.objects.filter(intent__signature=str(signature), digest=digest)


def _text(signature: Signature, ours: Ours) -> Text:
    version = _versions(signature, ours.digest).first()
    return Text.of(version) if version else files.NOTHING


def _receive(
    shared: Shared, text: Text, author: str, *, trusted: bool, actor: str, anew: bool = False
) -> None:
    signature = signature_of(shared.name)
    intent = registry.register(signature, description=arrivals.inspect(signature, text).description)
    with versions.changing(intent):
        shared.received, shared.chosen = text.digest, ""
        shared.save()
        if anew:
            turned_down = _versions(signature, text.digest).filter(state=VersionState.REJECTED)
            turned_down.update(state=VersionState.RETIRED)
        remarks = [f"Pushed to the hub by {author or 'a teammate'}. It was not run here."]
        arrivals.receive(signature, text, Origin.HUB, remarks=remarks, trusted=trusted, actor=actor)


def _withdraw_received(signature: Signature, shared: Shared) -> None:
    """The hub no longer offers what waits here."""
    waiting = _versions(signature, shared.received).filter(state=VersionState.PENDING)
    if version := waiting.filter(origin=Origin.HUB).first():
        versions.withdraw(version.intent, only=version, actor=ACTOR)
    shared.received = ""
    shared.save()


def _conflict(signature: Signature, ours: Text, theirs: Text) -> Conflict:
    stem = files.stem_of(signature)
    version = _versions(signature, ours.digest).first()
    return Conflict(
        name=stem,
        file=path_of(stem, ".py" if ours.source or theirs.source else ".yaml"),
        ours=by_file_name(stem, ours) if version else {},
        ours_digest=digest_of(ours),
        ours_at=version.created_at if version else timezone.now(),
        theirs=by_file_name(stem, theirs) if digest_of(theirs) else {},
        theirs_digest=digest_of(theirs),
    )


@receiver(versions.state_changed)
def _follow_approval(version: Version, event: str, **kwargs: object) -> None:
    """Approving the hub's version makes it the ancestor of later edits. Going back to an older
    one undoes that, so that a teammate's work is never pushed away by what was here before."""
    if event not in ("version_activated", "version_rolled_back"):
        return
    shared = Shared.of(files.stem_of(version.intent.parsed))
    teammates = version.intent.versions.filter(digest=shared.base, origin=Origin.HUB)
    if event == "version_rolled_back":
        if version not in teammates:
            return
        before = version.replaced.filter(state=VersionState.RETIRED).order_by("pk").last()
        shared.base, shared.received = before.digest if before else "", shared.base
    elif shared.received == version.digest:
        shared.base, shared.received = version.digest, ""
    elif teammates.filter(pk__gt=version.pk).exists():
        shared.base, shared.received = version.digest, shared.base
    else:
        return
    shared.save(update_fields=["base", "received"])
