from importlib import import_module

from django.apps import AppConfig


class MemoryConfig(AppConfig):
    name = "memory"

    def ready(self) -> None:
        for module in (
            "evolution.demotions",
            "evolution.mirror",
            "files.copies",
            "profile.review",
            "suggestions.rerun",
            "sync.schedule",
        ):
            import_module(f"memory.{module}")
