"""Writing versions out to their connector's folder, without losing anything that is there."""

import logging
import os
import re
import threading
from pathlib import Path

from django.conf import settings

from journal.errors import InvalidInputError
from pipelines.definitions import LARGEST, Text
from pipelines.models import Slot, Version, VersionState
from policy.models import Intent
from policy.signatures import Signature

logger = logging.getLogger(__name__)

PENDING, PLACES, SET_ASIDE = "_pending", "_places", "_set_aside"
SUFFIXES = (".py", ".yaml")
NOTHING = Text("", "")

# Held while a pair is read or written, so that half of a write never passes for an edit. Take it
# before a database transaction, never inside one.
lock = threading.RLock()
# The digests of pairs that are known to hold no edit, which spares most calls a query.
settled: dict[str, str] = {}


def stem_of(signature: Signature, *folders: str) -> str:
    return "/".join([signature.connector, "pipelines", signature.mode, *folders, signature.name])


def path_of(stem: str, suffix: str) -> Path:
    return Path(f"{settings.EMERGE_CONNECTOR_ROOT}/{stem}{suffix}")


def paths_of(version: Version) -> dict[str, str]:
    """Where a version stands on disk, under the names that Emerge 0.3 gave these."""
    slot = Slot.objects.filter(intent=version.intent_id, seen=version.digest).first()
    if slot is None:
        return {}
    paths = {"py_path": path_of(slot.stem, ".py"), "yaml_path": path_of(slot.stem, ".yaml")}
    return {name: str(path) for name, path in paths.items() if path.exists()}


def read(stem: str) -> Text:
    return Text(*(read_text(path_of(stem, suffix)) for suffix in SUFFIXES))


def write_out(intent: Intent) -> None:
    """Make the folder show the intent's active and pending versions."""
    with lock:
        slots = {slot.stem: slot for slot in intent.slots.all()}
        wanted = _layout(intent, slots)
        try:
            for stem, version in wanted.items():
                slot = slots.get(stem) or Slot(intent=intent, stem=stem)
                if slot.version_id != version.pk or not slot.seen:
                    _write(slot, version)
            for slot in slots.values():
                if slot.stem not in wanted and slot.version_id:
                    _clear(slot)
        except OSError:
            # The database has the version, and the next start tries again.
            logger.exception("The pipeline files of %s could not be written", intent)


def _layout(intent: Intent, slots: dict[str, Slot]) -> dict[str, Version]:
    """The first place to have a version keeps the plain file name. Others get a folder each."""
    signature = intent.parsed
    versions = list(intent.versions.current().order_by("-pk"))
    wanted: dict[str, Version] = {}
    for state, folders in ((VersionState.ACTIVE, []), (VersionState.PENDING, [PENDING])):
        plain = stem_of(signature, *folders)
        holder = slots[plain].version if plain in slots else None
        first = holder.place_key if holder else ""
        # Text that awaits approval where a person left it needs no second copy.
        elsewhere = {
            slot.seen
            for slot in slots.values()
            if folders
            and f"/{PENDING}/" not in slot.stem
            and slot.stem not in _rewritten(wanted, slots)
        }
        chosen = [v for v in versions if v.state == state and v.digest not in elsewhere]
        for version in sorted(chosen, key=lambda v: (bool(v.place_key), v.place_key != first)):
            own = stem_of(signature, *folders, PLACES, _label(version))
            wanted.setdefault(own if plain in wanted else plain, version)
    return wanted


def _rewritten(wanted: dict[str, Version], slots: dict[str, Slot]) -> set[str]:
    return {s for s, version in wanted.items() if s in slots and slots[s].version_id != version.pk}


def _label(version: Version) -> str:
    if not version.place_key:
        return "anywhere"
    name = re.sub(r"[^a-z0-9]+", "-", Path(version.folder).name.lower()).strip("-")[:40]
    return f"{name or 'project'}-{version.place_key[:6]}"


def _write(slot: Slot, version: Version) -> None:
    settled.pop(slot.stem, None)
    if _digest(slot.stem) != version.digest:
        _keep_unknown_text(slot)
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
    # Reading turns line ends into \n, so this may differ from the version's own digest.
    slot.seen, slot.version = read(slot.stem).digest, version
    slot.save()


def _clear(slot: Slot) -> None:
    settled.pop(slot.stem, None)
    _keep_unknown_text(slot)
    for suffix in SUFFIXES:
        path_of(slot.stem, suffix).unlink(missing_ok=True)
    slot.delete()


def _keep_unknown_text(slot: Slot) -> None:
    if _digest(slot.stem) != slot.seen:
        set_aside(slot.intent.parsed, slot.stem)


def set_aside(signature: Signature, stem: str) -> None:
    """Move a pair to where it is kept but no longer read."""
    settled.pop(stem, None)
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
