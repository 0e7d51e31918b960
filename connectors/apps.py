from importlib import import_module

from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "connectors"

    def ready(self) -> None:
        for module in ("hub.schedule", "index", "triggers", "watching"):
            import_module(f"connectors.{module}")
