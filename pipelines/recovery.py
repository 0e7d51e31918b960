"""Putting things in order when the daemon starts, and when another has gone."""

import logging

from django.dispatch import receiver

from journal.signals import daemon_gone, daemon_starting

# Imported for its job handler and its receiver.
from pipelines import edits, learning, span_log, writes  # noqa: F401

logger = logging.getLogger(__name__)


@receiver(daemon_starting)
def _recover(**kwargs: object) -> None:
    writes.give_up_unfinished()
    # Even beside other daemons, which may have only just started too.
    span_log.note_restart()
    for problem in edits.take_up_at_start():
        logger.warning("%s", problem)
    edits.write_out_unfinished()


@receiver(daemon_gone)
def _take_over(**kwargs: object) -> None:
    writes.give_up_unfinished()
    span_log.note_restart()
    edits.take_up_all()
    edits.write_out_unfinished()
