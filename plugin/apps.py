from importlib import import_module

from django.apps import AppConfig


class PluginConfig(AppConfig):
    name = "plugin"

    def ready(self) -> None:
        import_module("plugin.deltas")
