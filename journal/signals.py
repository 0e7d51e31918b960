"""The daemon's life, announced to the packages that keep threads or processes."""

from django.dispatch import Signal

# Sent once the database is migrated, before the first request. Receivers may block.
daemon_starting = Signal()
# Sent on a clean stop. Receivers may block.
daemon_stopping = Signal()

# Where several daemons serve as one. `lead_changed` is sent at a lone daemon's start too.
# Another has stopped or died. It is sent again if a receiver fails with the database.
daemon_gone = Signal()
# This one has taken or lost the lead.
lead_changed = Signal()
# A daemon has come or fallen silent, or messages were lost: forget what may be out of date, and
# say again what the others have to know.
catching_up = Signal()
