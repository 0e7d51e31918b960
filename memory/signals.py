from django.dispatch import Signal

# Sent after an ingestion that stored new messages has committed them.
messages_arrived = Signal()
# Sent inside the transaction that switches the generation, or that records a person's no.
profile_changed = Signal()
# Sent when a Claude Code session has ended, outside any transaction.
session_ended = Signal()
# Sent with `project`, inside the transaction that changes its notes or tasks.
notes_changed = Signal()
