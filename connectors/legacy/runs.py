"""The rows of a WAL, as recorded runs. They are no evidence: the intents' counters hold that."""

import functools
import itertools
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db import transaction
from django.dispatch import Signal

from connectors.legacy import notebook, records
from connectors.legacy.intents import Roll
from connectors.legacy.namespace import DependentError, Namespace, Reading
from connectors.legacy.records import WalRow
from connectors.legacy.report import Report
from journal.redaction import redact, redact_copies, secrets_in
from pipelines import recording
from pipelines.changes import never_commits
from pipelines.models import Run, RunKind, RunOutcome
from pipelines.shapes import Shape
from runners.places import Place
from runners.process import TIMEOUT

# Sent with `runs`, inside the transaction. `post_save` would report each as a change just made.
stored = Signal()

_PREFIX = "0.3-"
# Other calls wait for the database while a batch is written.
_BATCH = 100
_TURN_S = 0.001
_MOST_SECRETS = 200
_ERROR_CLASS = re.compile(r"^([A-Za-z_][\w.]*(?:Error|Exception|Exit|Interrupt))\b", re.MULTILINE)


def session_here(session: str) -> str:
    return f"{_PREFIX}{session.encode(errors='replace').decode()}"[:200]


def session_in_0_3(name: str) -> str:
    return name.removeprefix(_PREFIX)


def bring_in(session: str, wal: Path, place: Place | None, roll: Roll, report: Report) -> int:
    """Add the rows that are new. Give how many rows there are."""
    name = session_here(session)
    earlier = Run.objects.imported().filter(session=name)
    known = set(earlier.values_list("legacy_key", flat=True).iterator())
    broken, keys = [], set()
    for number, row in _rows(wal):
        if row is None:
            broken.append(number)
        else:
            keys.add(_key(row))
    report.note_broken(wal, broken)
    report.runs.already_here += len(keys & known)
    if place:
        _move(list(earlier.exclude(place_key=place.key).values_list("pk", flat=True)), place)
    if keys - known:
        runs = _new_runs(wal, known, roll)
        while batch := list(itertools.islice(runs, _BATCH)):
            _store(batch, name, place)
            report.runs.added += len(batch)
    return len(keys)


def _rows(wal: Path) -> Iterator[tuple[int, WalRow | None]]:
    pause_at = 0.0
    for line in records.lines_of(wal, WalRow):
        # Or each of another call's queries would wait 5 ms for the interpreter's lock.
        if time.monotonic() > pause_at:
            time.sleep(0)
            pause_at = time.monotonic() + _TURN_S
        yield line


def _key(row: WalRow) -> str:
    """A session that was reset counts from 1 again."""
    return notebook.digest(f"{row.seq} {row.started_at_ms} {row.code}".encode())


def _new_runs(wal: Path, known: set[str], roll: Roll) -> Iterator[Run]:
    namespace, secrets = Namespace(), set[str]()
    for _, row in _rows(wal):
        if row is None:
            namespace.lose_track()
            continue
        code = redact(row.code)
        if code != row.code and len(secrets) < _MOST_SECRETS:
            secrets |= secrets_in(row.code)
        reading, finished = namespace.read(code), row.status == "success"
        if (key := _key(row)) not in known:
            known.add(key)
            run = Run(legacy_key=key, code=code.replace("\0", "\ufffd"))
            run.intent = roll.intent_named(row.metadata.intent_signature)
            _note_call(run, row, secrets)
            if finished:
                _note_result(run, row, reading, secrets)
                _note_needs(run, reading, namespace)
            yield run
        if reading:
            namespace.note(reading, finished=finished)
        elif finished:
            namespace.lose_track()


def _note_call(run: Run, row: WalRow, secrets: set[str]) -> None:
    given = row.metadata
    run.kind, run.outcome = RunKind.CODE, RunOutcome.SUCCESS
    run.at = records.moment(row.started_at_ms or row.finished_at_ms)
    run.duration_ms = max(row.finished_at_ms - row.started_at_ms, 0) if row.started_at_ms else 0
    run.script, run.replay = given.script_ref, not given.no_replay
    run.script_args = recording.storable(redact_copies(given.script_args, secrets))
    if row.status == "error":
        kind = TIMEOUT if row.timed_out else ["Error", *_ERROR_CLASS.findall(row.error)][-1]
        recording.note_failure(run, kind, redact_copies(row.error, secrets))


def _note_result(run: Run, row: WalRow, reading: Reading | None, secrets: set[str]) -> None:
    """0.3 kept a result only where the call named its variable, and never what was printed."""
    assigned = (name for name in ("__result", "__action") if reading and name in reading.bound)
    run.result_name = row.metadata.result_var_name or next(assigned, "")
    if (value := redact_copies(row.metadata.result_var_value, secrets)) is not None:
        run.result = recording.kept(json.dumps(value, ensure_ascii=False))
        run.shape = _storable(Shape.of(value))
    if run.result_name == "__action" and isinstance(value, dict) and not value.get("ok", True):
        recording.note_failure(run, "ActionFailed", "__action says that it did not succeed.")


@functools.lru_cache(maxsize=256)
def _storable(shape: Shape) -> Any:
    return recording.storable(shape.model_dump())


def _note_needs(run: Run, reading: Reading | None, namespace: Namespace) -> None:
    if reading is None:
        run.obstacle = "the Python that runs Emerge cannot read it"
    elif run.script and not Path(run.script).is_absolute():
        run.obstacle = f"it came from {run.script}, whose full path was not recorded"
    else:
        try:
            run.prelude = namespace.prelude_for(reading, run.result_name)
            run.obstacle = never_commits("\n".join([*run.prelude, run.code]))
        except DependentError as reason:
            run.obstacle = str(reason)


def _store(runs: list[Run], session: str, place: Place | None) -> None:
    for run in runs:
        run.session = session
        if place:
            run.place = place
    with transaction.atomic():
        stored.send(Run, runs=Run.objects.bulk_create(runs))


def _move(ids: list[int], place: Place) -> None:
    fields = {"folder": str(place.folder), "python": place.python, "profile": place.profile}
    for start in range(0, len(ids), 5 * _BATCH):
        Run.objects.filter(pk__in=ids[start : start + 5 * _BATCH]).update(
            place_key=place.key, **fields
        )
        # SQLite has no queue for writers, so the others need a gap to find.
        time.sleep(0.005)
