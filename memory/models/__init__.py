from memory.models import logs, messages, mining, profile, sync

__all__ = ["logs", "messages", "mining", "profile", "sync"]
