"""A person decides about the version that they were shown, and about no other."""

import difflib

from journal.errors import ConflictError, NotFoundError
from pipelines import edits, files, versions
from pipelines.models import Version, VersionState

_WORDS = {
    "pending": "waiting for approval",
    "failed": "refused by the gate",
    "retired": "withdrawn",
}


class VersionChangedError(ConflictError):
    """`successor` is the version that now stands where `shown` did, if one does."""

    def __init__(self, shown: Version, successor: Version | None) -> None:
        self.shown, self.successor = shown, successor
        now = _WORDS.get(shown.standing, shown.standing)
        instead = f", and {successor} has taken its place" if successor else ""
        self.summary = f"Nothing was done: version {shown} is {now} by now{instead}."
        lines = difflib.unified_diff(
            text_of(shown).splitlines(), text_of(successor or shown).splitlines(), lineterm=""
        )
        super().__init__("\n".join([self.summary, *list(lines)[2:200]]))


def text_of(version: Version) -> str:
    return f"{version.source}\n{version.metadata_text}".lstrip("\n")


def version_with_id(version_id: int) -> Version:
    try:
        return Version.objects.select_related("intent").get(pk=version_id)
    except Version.DoesNotExist:
        raise NotFoundError("That version is gone: its intent was deleted.") from None


def refuse_if_swapped(first_id: int, version_id: int) -> None:
    """A page showed one pending version, and then by itself the one that displaced it."""
    first = Version.objects.filter(
        pk=first_id, state=VersionState.RETIRED, replaced_by=None
    ).first()
    if first and first_id != version_id:
        raise VersionChangedError(first, version_with_id(version_id))


def decide(version_id: int, decision: str, standing: str, *, actor: str) -> Version:
    """Approve, reject, roll back or make portable, if the version still has this standing."""
    with files.lock:
        edits.take_up(version_with_id(version_id).intent.parsed)
        version = version_with_id(version_id)
        intent, place = version.intent, version.place
        if version.standing != standing:
            newer = intent.versions.current().filter(pk__gt=version.pk, place_key=place.key)
            raise VersionChangedError(version, newer.order_by("pk").last() or version.replaced_by)
        if decision == "approve":
            return versions.approve(intent, place, version=version.digest, actor=actor)
        if decision == "reject":
            return versions.reject(intent, place, version=version.digest, actor=actor)
        if version.state != VersionState.ACTIVE:
            raise ConflictError(f"Version {version} is not active.")
        if decision == "rollback":
            return versions.roll_back(intent, place, actor=actor)[0]
        if not place.key:
            raise ConflictError(f"Version {version} is portable already.")
        return versions.make_portable(intent, place, actor=actor)
