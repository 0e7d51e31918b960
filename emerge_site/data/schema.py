"""Which migrations this program has, and whether it can use a database that has had others."""

import pkgutil
from collections.abc import Collection
from importlib.metadata import version

from django.apps import apps

from journal.errors import ConflictError


def known() -> set[str]:
    """Each as `app.name`. Django's loader would import them all, which slows every start."""
    return {
        f"{app.label}.{module.name}"
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([f"{app.path}/migrations"])
    }


def refuse_if_newer(applied: Collection[str], subject: str, advice: str = "") -> None:
    if unknown := sorted(set(applied) - known()):
        raise ConflictError(
            f"{subject} is from a newer Emerge: this one ({version('emerge')}) does not know its "
            f"migration {unknown[0]}. Nothing was changed. Upgrade Emerge. {advice}".strip()
        )


def refuse_if_foreign(applied: Collection[str], subject: str) -> None:
    ours = {app.label for app in apps.get_app_configs()}
    theirs = sorted(name for name in applied if name.partition(".")[0] not in ours)
    if theirs and "journal.0001_initial" not in applied:
        raise ConflictError(
            f"{subject} belongs to another program: it has the migration {theirs[0]}. "
            "Nothing was changed. Give Emerge a database of its own."
        )
