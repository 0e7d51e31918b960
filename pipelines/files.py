"""Writing versions out to their connector's folder, without losing anything that is there."""

import functools
import logging
import os
import re
from pathlib import Path

from django.conf import settings
from django.dispatch import receiver

from journal import cluster
from journal.errors import InvalidInputError
from journal.signals import catching_up
from pipelines.definitions import Text
from pipelines.models import Origin, Slot, Version, VersionState
from pipelines.yaml_text import LARGEST
from policy.models import Intent
from policy.signatures import Signature

logger = logging.getLogger(__name__)

PENDING, PLACES, SET_ASIDE = "_pending", "_places", "_set_aside"
SUFFIXES = (".py", ".yaml")
NOTHING = Text("", "")
_BY_HAND = (Origin.PERSON, Origin.LEGACY)

# Held while a pair is read or written, so that half of a write never passes for an edit. Take it
# before a database transaction, never inside one.
lock = cluster.Lock("pipeline files")
# The digests of pairs that are known to hold no edit, which spares most calls a query.
settled: dict[str, str] = {}
# Every call looks at the same few, and a Path is slow to make.
_path = functools.lru_cache(maxsize=4096)(Path)


@cluster.shared
def unsettle(stem: str) -> None:
    settled.pop(stem, None)


@receiver(catching_up)
def _unsettle_all(**kwargs: object) -> None:
    # A missing file is still told from one that never was.
    settled.update(dict.fromkeys(settled.copy(), ""))


def stem_of(signature: Signature, *folders: str) -> str:
    return "/".join([signature.connector, "pipelines", signature.mode, *folders, signature.name])


def path_of(stem: str, suffix: str) -> Path:
    return _path(f"{settings.EMERGE_CONNECTOR_ROOT}/{stem}{suffix}")


def paths_of(version: Version) -> dict[str, str]:
    """Where a version stands on disk, under the names that Emerge 0.3 gave these."""
    slot = Slot.objects.filter(intent=version.intent_id, seen=version.digest).first()
    if slot is None:
        return {}
    paths = {"py_path": path_of(slot.stem, ".py"), "yaml_path": path_of(slot.stem, ".yaml")}
    return {name: str(path) for name, path in paths.items() if path.exists()}


def read(stem: str) -> Text:
    text = Text(*(read_text(path_of(stem, suffix)) for suffix in SUFFIXES))
    if not text.metadata_text and f"/{PENDING}/" not in stem:
        if path_of(stem, ".yml").exists():
            raise InvalidInputError("Its YAML ends in .yml. Rename that to .yaml.")
        if not text.source and path_of(stem, ".yaml").exists():
            raise InvalidInputError("Its .yaml is empty. List `steps` there, or write the .py.")
    return text


def write_out(intent: Intent) -> None:
    """Make the folder show the intent's active and pending versions."""
    with lock:
        slots = {slot.stem: slot for slot in intent.slots.all()}
        versions = list(intent.versions.current().order_by("-pk"))
        waiting = {v.digest for v in versions if v.state == VersionState.PENDING}
        wanted = _layout(intent.parsed, versions, slots, waiting)
        try:
            for stem, version in wanted.items():
                slot = slots.get(stem) or Slot(intent=intent, stem=stem)
                if slot.version_id != version.pk or not slot.seen or _is_gone(stem):
                    _write(slot, version)
            for stem in slots.keys() - wanted.keys():
                if not _is_held(stem, slots[stem], waiting):
                    _clear(slots[stem])
        except OSError:
            # The database has the version, and the next start tries again.
            logger.exception("The pipeline files of %s could not be written", intent)


def _layout(
    signature: Signature, versions: list[Version], slots: dict[str, Slot], waiting: set[str]
) -> dict[str, Version]:
    """The first place to have a version keeps the plain file name. Others get a folder each."""
    wanted: dict[str, Version] = {}

    def is_free(stem: str, version: Version) -> bool:
        slot = slots.get(stem)
        its_own = (slot and slot.version_id == version.pk) or _digest(stem) == version.digest
        return stem not in wanted and bool(its_own or not _is_held(stem, slot, waiting))

    # Text that awaits approval where a person left it needs no second copy.
    in_sight = {_digest(stem) for stem in slots if f"/{PENDING}/" not in stem} & waiting
    for state, folders in ((VersionState.ACTIVE, []), (VersionState.PENDING, [PENDING])):
        plain = stem_of(signature, *folders)
        holder = slots[plain].version if plain in slots else None
        first = holder.place_key if holder else ""
        chosen = [
            v for v in versions if v.state == state and v.digest not in (folders and in_sight)
        ]
        for version in sorted(chosen, key=lambda v: (bool(v.place_key), v.place_key != first)):
            stems = (plain, stem_of(signature, *folders, PLACES, _label(version)))
            if stem := next((stem for stem in stems if is_free(stem, version)), None):
                wanted[stem] = version
    return wanted


def _is_held(stem: str, slot: Slot | None, waiting: set[str]) -> bool:
    """Whether a person's text stands here that is unfinished, or awaits approval."""
    digest = _digest(stem)
    if digest == NOTHING.digest or (slot and not slot.seen):
        return False
    return not slot or digest != slot.seen or (digest in waiting and f"/{PENDING}/" not in stem)


def _is_gone(stem: str) -> bool:
    return _digest(stem) == NOTHING.digest


def _label(version: Version) -> str:
    if not version.place_key:
        return "anywhere"
    home = version.profile if version.on_runner else Path(version.folder).name
    name = re.sub(r"[^a-z0-9]+", "-", home.lower()).strip("-")[:40]
    return f"{name or 'project'}-{version.place_key[:6]}"


def _write(slot: Slot, version: Version) -> None:
    unsettle.everywhere(slot.stem)
    if _digest(slot.stem) != version.digest:
        _keep_what_a_person_wrote(slot)
        slot.seen = ""
        slot.save()
        for suffix, text in zip(SUFFIXES, (version.source, version.metadata_text), strict=True):
            path = path_of(slot.stem, suffix)
            if not text:
                path.unlink(missing_ok=True)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.part")
            draft.write_text(text, encoding="utf-8", newline="")
            draft.replace(path)
    slot.seen, slot.version = version.digest, version
    slot.save()
    settled[slot.stem] = version.digest


def _clear(slot: Slot) -> None:
    unsettle.everywhere(slot.stem)
    _keep_what_a_person_wrote(slot)
    for suffix in SUFFIXES:
        path_of(slot.stem, suffix).unlink(missing_ok=True)
    slot.delete()


def _keep_what_a_person_wrote(slot: Slot) -> None:
    by_hand = Version.objects.filter(intent=slot.intent, digest=slot.seen, origin__in=_BY_HAND)
    withdrawn = by_hand.exists() and not by_hand.current().exists()
    if withdrawn or _digest(slot.stem) != slot.seen:
        set_aside(slot.intent.parsed, slot.stem)


def set_aside(signature: Signature, stem: str) -> None:
    """Move a pair to where it is kept but no longer read."""
    unsettle.everywhere(stem)
    kept = f"{stem_of(signature, SET_ASIDE)}.{os.urandom(4).hex()}"
    for suffix in SUFFIXES:
        if (path := path_of(stem, suffix)).exists():
            path_of(kept, suffix).parent.mkdir(parents=True, exist_ok=True)
            path.replace(path_of(kept, suffix))


def _digest(stem: str) -> str | None:
    try:
        return read(stem).digest
    except InvalidInputError:
        return None


def read_text(path: Path) -> str:
    """A file that is not there is empty."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(LARGEST + 1)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInputError(f"{path.name} cannot be read: {error.strerror}.") from None
