"""Forgetting on one machine what was forgotten on another."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Length

from journal import events, write_ahead_log
from memory.models.messages import Forgotten, Message
from memory.models.profile import Generation, Profile, Receipt, Rule, Status
from memory.profile import forgetting
from memory.signals import profile_changed

_MARK_LENGTH, _AT_A_TIME = 32, 10_000


def marks_in(counts: Mapping[str, int]) -> set[str]:
    return {mark for mark, count in counts.items() if count % 2}


def reconcile(
    known: Mapping[str, int], arriving: Mapping[str, int], *, actor: str
) -> dict[str, int]:
    """Only news is acted on, so what `ingest --again` has let back in stays."""
    rows = Forgotten.objects.alias(length=Length("name")).filter(length=_MARK_LENGTH)
    here, before = set(rows.values_list("name", flat=True)), marks_in(known)
    held = {*Message.objects.values_list("mark", flat=True)}
    held.update(Receipt.objects.values_list("mark", flat=True))
    # Not all that `--again` has cleared: one machine's logs say nothing of another's messages.
    turned = (here - before) | ((before - here) & held)
    counts = {**known, **{mark: known.get(mark, 0) + 1 for mark in turned}}
    news = {mark: count for mark, count in arriving.items() if count > counts.get(mark, 0)}
    gone = marks_in(news)
    for some in _batches(news.keys() - gone):
        Forgotten.objects.filter(name__in=some).delete()
    for some in _batches(gone & held):
        forgot = forgetting.forget_where(Q(mark__in=some), actor=actor)
        events.record("messages_forgotten", actor=actor, **forgot.model_dump())
        transaction.on_commit(write_ahead_log.empty)
    Forgotten.objects.bulk_create((Forgotten(name=mark) for mark in gone), ignore_conflicts=True)
    return counts | news


def erase(moment: datetime, *, actor: str) -> None:
    """Another machine forgot everything then. A no stays, and so does what is newer."""
    older = Rule.objects.filter(created_at__lte=moment).exclude(decided_at__gt=moment)
    doomed = older.exclude(pk__in=Rule.objects.vetoed())
    events.record("profile_sync_erased", actor=actor, rules=doomed.count())
    doomed.delete()
    older.filter(status=Status.PENDING).update(status=Status.RETIRED, doubts=[])
    Profile.objects.update(current=None)
    Generation.objects.all().delete()
    # From `Generation` it would say that everything was forgotten here, and now.
    profile_changed.send(Forgotten)
    transaction.on_commit(write_ahead_log.empty)


def _batches(marks: set[str]) -> Iterator[list[str]]:
    listed = sorted(marks)
    return (listed[start : start + _AT_A_TIME] for start in range(0, len(listed), _AT_A_TIME))
