from importlib import import_module

from django.apps import AppConfig


class CockpitConfig(AppConfig):
    name = "cockpit"

    def ready(self) -> None:
        import_module("cockpit.session_list")
