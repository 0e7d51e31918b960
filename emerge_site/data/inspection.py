"""Reading a large SQLite file through while the daemon serves, and stopping if it is damaged."""

import logging
import signal
import sqlite3
import threading

from django.conf import settings
from django.db import connection
from django.dispatch import receiver

from emerge_site.data import damage
from emerge_site.home import Home
from journal.signals import daemon_starting

logger = logging.getLogger(__name__)


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    home = Home(settings.EMERGE_HOME)
    if connection.vendor == "sqlite" and damage.is_large(home):
        threading.Thread(target=_inspect, args=[home], name="inspection", daemon=True).start()


def _inspect(home: Home) -> None:
    try:
        damage.read_through(home)
    except damage.DamagedError as error:
        # A damaged table may have lost the key that stops a write from running twice.
        logger.error("%s Emerge is stopping.", error)
        signal.raise_signal(signal.SIGTERM)
    except (sqlite3.Error, OSError) as error:
        logger.warning("%s could not be checked: %s", home.database, error)
