from memory.models import logs, messages, mining, profile

__all__ = ["logs", "messages", "mining", "profile"]
