"""What a serving daemon tells its log: its start and stop, its events, and threads that die."""

import logging
import os
import threading
from contextlib import suppress
from functools import partial
from importlib.metadata import version

from django.conf import settings
from django.db import connection, transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from emerge_site.home import Home
from emerge_site.monitoring.log_output import LogFile, Stderr
from journal import cluster
from journal.models import PER_CALL_KINDS, Event
from journal.signals import daemon_starting, daemon_stopping
from plugin.launcher import starting

logger = logging.getLogger(__name__)

# The data of other kinds may hold what people wrote, which is for the audit trail alone.
_WITH_DATA = (
    *("stage_", "version_", "synthesis_", "write_", "job_", "runner_", "watcher_", "hub_"),
    *("thresholds_", "trigger_", "sign_in_", *PER_CALL_KINDS),
)


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    home = Home.from_environment().path
    for handler in logging.getLogger().handlers:
        if isinstance(handler, LogFile):
            handler.begin(cluster.me())
        elif isinstance(handler, Stderr):
            with suppress(OSError):
                if os.path.samestat(os.fstat(2), (home / starting.LOG).stat()):
                    handler.trim = partial(starting.trim_log, home)
    threading.excepthook = _thread_died
    post_save.connect(_event_saved, sender=Event)
    about = {"version": version("emerge"), "database": connection.vendor}
    fields = {"event": "daemon_started", "data": about | {"home": str(settings.EMERGE_HOME)}}
    logger.info("Emerge %s is starting.", about["version"], extra={"fields": fields})


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    logger.info("Emerge is stopping.", extra={"fields": {"event": "daemon_stopped"}})


def _event_saved(instance: Event, **kwargs: object) -> None:
    """Only the daemon that recorded an event logs it, and only once it is committed."""
    level = logging.DEBUG if instance.kind in PER_CALL_KINDS else logging.INFO
    if logger.isEnabledFor(level):
        transaction.on_commit(partial(_log, level, instance))


def _log(level: int, event: Event) -> None:
    fields = {
        "event": event.kind,
        "event_id": event.pk,
        "subject": event.subject,
        "actor": event.actor,
        "data": event.data if event.kind.startswith(_WITH_DATA) else {},
    }
    logger.log(level, "%s", str(event).strip(), extra={"fields": fields})


def _thread_died(death: threading.ExceptHookArgs) -> None:
    if death.exc_type is not SystemExit:
        name = death.thread.name if death.thread else ""
        logger.error("The thread %s died.", name, exc_info=death.exc_value)
