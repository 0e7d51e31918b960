from importlib import import_module

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "emerge_site"

    def ready(self) -> None:
        import_module("emerge_site.users")
        import_module("emerge_site.data.retention")
        import_module("emerge_site.monitoring.logbook")
        import_module("emerge_site.monitoring.run_counts")
