"""Keeping each connector's watcher_profile.yaml in force, here and on every runner."""

import contextlib
import logging
import os
import threading
import time
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.dispatch import receiver
from pydantic import ValidationError

from connectors import folders
from connectors.legacy import first_start
from journal import cluster, events
from journal.errors import InvalidInputError
from journal.signals import daemon_starting, daemon_stopping, lead_changed
from pipelines.yaml_text import line_of_no_break_space, parse_yaml
from policy.models import Setting
from policy.signatures import CONNECTOR
from runners import links, relays
from runners.models import Runner
from runners.operators import local, profiles
from runners.operators.profiles import WatcherProfile
from runners.places import LOCAL_PROFILE
from runners.signals import runner_connected

logger = logging.getLogger(__name__)

FILE = "watcher_profile.yaml"
# The last good ones, so that a mistake made before a restart does not stop fields being dropped.
_SAVED = "watcher_profiles"
_SHORTEST_PAUSE_S = 1.0
# However many connectors there are, looking for a change takes at most 0.2% of the time.
_SHARE = 500

_lock = threading.RLock()
_stopping = threading.Event()
_stamps: dict[str, tuple[int, int] | None] = {}
_in_force: dict[str, WatcherProfile] = {}
_problems: dict[str, str] = {}


def problems() -> list[str]:
    """What is wrong with the profiles as they are now, and with the sources followed here."""
    take_up_all()
    with _lock:
        return [*(_problems[name] for name in sorted(_problems)), *local.problems()]


def in_force() -> list[WatcherProfile]:
    with _lock:
        return [_in_force[name] for name in sorted(_in_force)]


def profile_of(connector: str) -> WatcherProfile | None:
    _take_up({connector})
    return _in_force.get(connector)


def take_up_all() -> None:
    names = {*_stamps, *_in_force}
    with contextlib.suppress(OSError):
        names.update(os.listdir(settings.EMERGE_CONNECTOR_ROOT))  # noqa: PTH208 - it runs when idle
    _take_up(names)


def _take_up(names: set[str]) -> None:
    changed = [name for name in names if CONNECTOR.fullmatch(name) and _has_changed(name)]
    if not changed:
        return
    with _lock:
        before = dict(_in_force)
        for name in changed:
            _read(name)
        if before == _in_force:
            return
        _put_in_force()
        _save(changed)
        commands: dict[str, dict[str, Any]] = {}
        for runner in Runner.objects.in_service():
            if runner.profile not in commands:
                commands[runner.profile] = _command_for(runner.profile)
            # Each daemon sees the files change, and tells the runners that are connected to it.
            if relays.holds(link := links.of(runner)):
                link.tell(commands[runner.profile])


@transaction.atomic
def _save(changed: list[str]) -> None:
    saved, _ = Setting.objects.get_or_create(key=_SAVED, defaults={"value": {}})
    for name in changed:
        now = _in_force[name].model_dump(mode="json") if name in _in_force else None
        if saved.value.pop(name, None) != now:
            kind = "changed" if now else "removed"
            events.record(f"watcher_profile_{kind}", subject=name, actor="file")
        saved.value |= {name: now} if now else {}
    saved.save()


def _has_changed(connector: str) -> bool:
    stamp = _stamp(connector)
    return stamp != _stamps.get(connector) or (stamp is None and connector in _in_force)


def _stamp(connector: str) -> tuple[int, int] | None:
    folder = f"{settings.EMERGE_CONNECTOR_ROOT}/{connector}"
    for name in (FILE, FILE.replace(".yaml", ".yml")):
        with contextlib.suppress(OSError):
            status = os.stat(f"{folder}/{name}")  # noqa: PTH116 - a Path takes twice as long
            return status.st_ctime_ns, status.st_size
    return None


def _read(connector: str) -> None:
    path, stamp = folders.folder_of(connector) / FILE, _stamp(connector)
    _problems.pop(connector, None)
    if stamp is None:
        _stamps.pop(connector, None)
        _in_force.pop(connector, None)
        return
    try:
        _in_force[connector] = _loaded(connector, path)
    except InvalidInputError as error:
        meanwhile = " The last good one stays in force." if connector in _in_force else ""
        _problems[connector] = f"{path} is not used: {error}{meanwhile}"
        logger.warning("%s", _problems[connector])
    # Before the stamp, since an event that finds the file unchanged does not wait for the lock.
    profiles.install(_in_force.values())
    _stamps[connector] = stamp


def _loaded(connector: str, path: Path) -> WatcherProfile:
    if not path.exists():
        raise InvalidInputError("Its name ends in .yml. Rename that to .yaml.")
    text = folders.text_of(path)
    # In a pattern or a path it would load, and then match nothing.
    if line := line_of_no_break_space(text):
        raise InvalidInputError(f"Line {line} holds a no-break space: retype it as a plain one.")
    document = parse_yaml(text)
    if not isinstance(document, dict):
        raise InvalidInputError(
            f"It must be a mapping, with `connector: {connector}` and `sources`."
        )
    try:
        profile = WatcherProfile.model_validate(document)
    except ValidationError as error:
        raise InvalidInputError.about("It is not valid", error) from None
    if profile.connector != connector:
        raise InvalidInputError(f"connector is {profile.connector!r}, but it must be {connector}.")
    return profile


def _put_in_force() -> None:
    profiles.install(_in_force.values())
    local.follow(_command_for(LOCAL_PROFILE)["profiles"])


def _command_for(runner_profile: str) -> dict[str, Any]:
    return {"type": "watch", "profiles": [each.sent_to(runner_profile) for each in in_force()]}


def _keep_looking() -> None:
    pause = _SHORTEST_PAUSE_S
    while not _stopping.wait(pause):
        started = time.thread_time()
        try:
            take_up_all()
            local.read_bus_files()
        except Exception:
            logger.exception("The watcher profiles or the local events could not be read")
            connection.close()
        # Taking up a change costs more than looking, and must not put the next look far off.
        pause = min(max((time.thread_time() - started) * _SHARE, _SHORTEST_PAUSE_S), pause + 1)


@receiver(profiles.needed)
def _take_up_for_event(app: str, **kwargs: object) -> None:
    _take_up({app, *(profile.connector for profile in profiles.of_app(app))})


@receiver(runner_connected)
def _send(runner: Runner, **kwargs: object) -> None:
    """Even none at all, since it may still follow one that went while it was away."""
    with _lock:
        links.of(runner).tell(_command_for(runner.profile))


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    first_start.hold_what_could_run()
    saved = Setting.objects.filter(key=_SAVED).values_list("value", flat=True).first()
    with _lock:
        for name, document in (saved or {}).items():
            with contextlib.suppress(ValidationError):
                _in_force[name] = WatcherProfile.model_validate(document)
        take_up_all()
        _put_in_force()
    threading.Thread(target=_keep_looking, name="watcher-profiles", daemon=True).start()


@receiver(lead_changed)
def _follow_as_the_lead(**kwargs: object) -> None:
    with _lock:
        local.stop()
        if cluster.leads():
            local.start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()
    local.stop()
