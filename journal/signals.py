"""The daemon's life, announced to the packages that keep threads or processes."""

from django.dispatch import Signal

# Sent once the database is migrated, before the first request. Receivers may block.
daemon_starting = Signal()
# Sent on a clean stop. Receivers may block.
daemon_stopping = Signal()
