from importlib import import_module

from django.apps import AppConfig


class MemoryConfig(AppConfig):
    name = "memory"

    def ready(self) -> None:
        for module in ("files.copies", "profile.review", "sync.schedule"):
            import_module(f"memory.{module}")
