from memory.models import messages, mining, profile

__all__ = ["messages", "mining", "profile"]
