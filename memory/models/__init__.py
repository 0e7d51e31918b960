from memory.models import installations, logs, messages, mining, notes, profile, suggestions, sync

__all__ = ["installations", "logs", "messages", "mining", "notes", "profile", "suggestions", "sync"]
