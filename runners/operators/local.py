"""Operator events of the daemon's own machine: followed sources, and 0.3's bus files."""

import contextlib
import functools
import hashlib
import logging
import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DatabaseError

from journal.errors import InvalidInputError
from runners.operators import intake
from runners.remote import shaping
from runners.remote.home import Home, RunnerError
from runners.remote.sources import Sources
from runners.remote.tails import Line, Tail

logger = logging.getLogger(__name__)

_profiles: list[dict[str, Any]] = []
_sources: Sources | None = None
_bus: dict[Path, Tail] = {}


def start() -> None:
    global _sources
    home = _home()
    # What it saved last may name a source that is no longer wanted.
    shaping.profiles_file(home).unlink(missing_ok=True)
    _sources = Sources(home, _take, environment=settings.EMERGE_USER_ENVIRONMENT)
    _sources.follow(_profiles)
    # The lines that were there before Emerge ever looked are history.
    _find_bus_files(from_start=False)


def follow(profiles: list[dict[str, Any]]) -> None:
    global _profiles
    _profiles = [profile for profile in profiles if _has_own_sources(profile)]
    if _sources:
        _sources.follow(_profiles)


def problems() -> list[str]:
    return _sources.problems() if _sources else []


def stop() -> None:
    global _sources
    if _sources:
        _sources.stop()
    _sources = None
    _bus.clear()


def read_bus_files() -> None:
    """Take what has been appended to operator-events/<machine_id>/events.jsonl."""
    if _sources is None:
        return
    _find_bus_files(from_start=True)
    for path, tail in _bus.copy().items():
        with contextlib.suppress(RunnerError):
            while tail.poll(functools.partial(_take_line, path)):
                pass


def _has_own_sources(profile: dict[str, Any]) -> bool:
    return any(source["type"] != "event" for source in profile["sources"])


def _home() -> Home:
    return Home(settings.EMERGE_HOME / "followed")


def _find_bus_files(*, from_start: bool) -> None:
    for path in (settings.EMERGE_HOME / "operator-events").glob("*/events.jsonl"):
        if path not in _bus:
            name = hashlib.sha256(os.fsencode(path.parent.name)).hexdigest()[:16]
            tail = _bus[path] = Tail(path, _home().path / f"bus/{name}.json", from_start=from_start)
            with contextlib.suppress(RunnerError):
                tail.begin()


def _take_line(path: Path, line: Line) -> None:
    if (event := shaping.json_object(line.text)) is None:
        logger.warning("A line of %s is no JSON object, and was passed over.", path)
        return
    times = {} if "ts_ms" in event else {"ts_ms": line.latest_ms, "earliest_ms": line.earliest_ms}
    _take({"machine_id": path.parent.name, "message_id": line.id, **times, **event})


def _take(event: dict[str, Any]) -> None:
    try:
        intake.take(event, runner=None, origin="local")
    except InvalidInputError as refusal:
        logger.warning("%s", refusal)
    except DatabaseError as error:
        # The line is read again.
        raise RunnerError(f"An event could not be stored: {error}.") from None
