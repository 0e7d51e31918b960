from importlib import import_module

from django.apps import AppConfig


class RunnersConfig(AppConfig):
    name = "runners"

    def ready(self) -> None:
        import_module("runners.upkeep")
