from importlib import import_module

from django.apps import AppConfig


class PluginConfig(AppConfig):
    name = "plugin"

    def ready(self) -> None:
        for module in ("capture", "deltas"):
            import_module(f"plugin.{module}")
