from memory.models import installations, logs, messages, mining, profile, sync

__all__ = ["installations", "logs", "messages", "mining", "profile", "sync"]
