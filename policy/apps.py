from importlib import import_module

from django.apps import AppConfig


class PolicyConfig(AppConfig):
    name = "policy"

    def ready(self) -> None:
        import_module("policy.settings_file")
