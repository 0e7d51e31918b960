"""Storing the new messages of the agents' logs. It happens only when a person asks."""

import functools
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone
from pydantic import BaseModel

from journal import cluster, events, presence
from journal.errors import ConflictError
from journal.signals import daemon_stopping
from memory import marks, projects, signals
from memory.logs import history
from memory.logs.places import Places
from memory.logs.reader import Reader
from memory.logs.records import Prompt, Skipped
from memory.logs.typed import storable
from memory.models.logs import LastIngestion, Log, UntypedTurn
from memory.models.messages import Forgotten, Message

_BATCH, _MOST_NAMED = 200, 100


class Unreadable(BaseModel):
    path: str
    cause: str


class Ingested(BaseModel):
    """The lines that are counted are those of the logs that were read this time."""

    logs_found: int = 0
    logs_read: int = 0
    logs_unchanged: int = 0
    logs_unreadable: int = 0
    new_messages: int = 0
    broken_lines: int = 0
    long_lines: int = 0
    # The first hundred.
    unreadable: list[Unreadable] = []
    finished_at: datetime | None = None


class Progress(BaseModel):
    running: bool = False
    # Of the logs that have to be read.
    done: int = 0
    total: int = 0
    last: Ingested | None = None


_turn, _stopping = cluster.Lock("ingestion"), threading.Event()
# Replaced whole, since other threads read it. It is not stored, so it ends with the process.
_now = Progress()


def ingest(
    *,
    home: Path | None = None,
    environment: Mapping[str, str] | None = None,
    again: bool = False,
    actor: str,
) -> Ingested:
    """Waits for an ingestion that is under way. A `home` alone has no overrides."""
    global _now
    if environment is None:
        environment = {} if home else settings.EMERGE_USER_ENVIRONMENT
    places = Places.of(home, environment)
    with _turn:
        try:
            _now = Progress(running=True)
            if again:
                with transaction.atomic():
                    Forgotten.objects.all().delete()
                    Log.objects.all().delete()
            result = _read_changed(places)
            _record(result, again, actor)
        finally:
            _now = Progress()
    if result.new_messages:
        transaction.on_commit(lambda: signals.messages_arrived.send(sender=Message))
    return result


def progress() -> Progress:
    now = next((there for there in _progress_here.at_others() if there.running), _now)
    last = LastIngestion.objects.first()
    return now.model_copy(update={"last": last and Ingested.model_validate(last.result)})


@cluster.shared
def _progress_here() -> Progress:
    return _now


def _read_changed(places: Places) -> Ingested:
    global _now
    result, skipped = Ingested(), Skipped()
    known = dict(Log.objects.values_list("name", "stamp"))
    changed: dict[Reader, dict[Path, str]] = {}
    for reader in history.readers(places):
        stamps = {log: _stamp(reader.files_of(log)) for log in reader.find(skipped)}
        changed[reader] = {log: at for log, at in stamps.items() if known.get(_name(log)) != at}
        result.logs_found += len(stamps)
    total = sum(map(len, changed.values()))
    result.logs_unchanged = result.logs_found - total
    _now = Progress(running=True, total=total)
    project_of = functools.cache(projects.project_of)
    for reader, stamps in changed.items():
        for log in reader.originals_first([*stamps]):
            failures = len(skipped.unreadable)
            prompts = reader.prompts(log, skipped)
            while batch := [*islice(prompts, _BATCH)]:
                result.new_messages += _store(batch, project_of)
                _pause()
            # One that failed is tried again, as mending it need not change its stamp.
            if len(skipped.unreadable) == failures:
                Log.objects.update_or_create(name=_name(log), defaults={"stamp": stamps[log]})
                result.logs_read += 1
            _now = Progress(running=True, done=_now.done + 1, total=total)
            _pause()
    result.broken_lines, result.long_lines = skipped.broken_lines, skipped.long_lines
    result.logs_unreadable = len(skipped.unreadable)
    named = islice(skipped.unreadable.items(), _MOST_NAMED)
    result.unreadable = [Unreadable(path=path, cause=cause) for path, cause in named]
    result.finished_at = timezone.now()
    return result


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()


def _pause() -> None:
    if _stopping.is_set():
        raise ConflictError("Emerge is stopping. The next ingestion carries on from here.")
    presence.give_way()


def _name(log: Path) -> str:
    return marks.digest_of(str(log))


def _stamp(paths: Iterable[Path]) -> str:
    facts = []
    for path in paths:
        with suppress(OSError, ValueError):
            status = path.stat()
            facts.append(f"{status.st_size} {status.st_mtime_ns} {status.st_ino}")
    return marks.digest_of(",".join(facts))


def _store(batch: list[Prompt], project_of: Callable[[str], str]) -> int:
    """How many were new. All are of one host."""
    messages: dict[str, Message] = {}
    for prompt in batch:
        message = Message(
            host=prompt.host,
            session=prompt.session,
            key=prompt.key,
            mark=marks.mark_of(prompt.host, prompt.session, prompt.date, prompt.text),
            date=prompt.time.date(),
            project=storable(project_of(prompt.folder)),
            text=prompt.text,
        )
        messages.setdefault(prompt.key, message)
    with transaction.atomic():
        held = Message.objects.filter(host=batch[0].host, key__in=messages)
        untyped = UntypedTurn.objects.filter(key__in=messages)
        known = {*held.values_list("key", flat=True), *untyped.values_list("key", flat=True)}
        new = [message for key, message in messages.items() if key not in known]
        names = [name for message in new for name in (message.key, message.mark)]
        forgotten = set(Forgotten.objects.filter(name__in=names).values_list("name", flat=True))
        # A fork's copy has another mark, so only the key can keep that one out.
        by_mark = [Forgotten(name=message.key) for message in new if message.mark in forgotten]
        Forgotten.objects.bulk_create(by_mark, ignore_conflicts=True)
        blank = [UntypedTurn(key=message.key) for message in new if not message.text]
        UntypedTurn.objects.bulk_create(blank, ignore_conflicts=True)
        typed = [m for m in new if m.text and forgotten.isdisjoint((m.key, m.mark))]
        return len(Message.objects.bulk_create(typed, ignore_conflicts=True))


def _record(result: Ingested, again: bool, actor: str) -> None:
    counts = result.model_dump(exclude={"unreadable", "finished_at"})
    with transaction.atomic():
        LastIngestion(pk=1, result=result.model_dump(mode="json")).save()
        events.record("logs_ingested", actor=actor, again=again, **counts)
