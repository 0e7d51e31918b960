"""Taking up the pipelines that a person wrote or edited in a connector's folder."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from django.conf import settings

from journal.errors import InvalidInputError
from pipelines import definitions, files, versions
from pipelines.definitions import Text
from pipelines.models import Origin, Slot, Version
from policy import registry
from policy.models import Intent
from policy.signatures import Mode, Signature


def take_up(signature: Signature) -> list[str]:
    """Bring one intent up to date with its files. Give what is wrong with any of them."""
    plain = files.stem_of(signature)
    stems = [files.stem_of(signature, files.PENDING), *_place_stems(signature), plain]
    return [problem for stem in stems if (problem := _take_up(signature, stem))]


def take_up_all(*, at_start: bool = False) -> list[str]:
    """The same for every file under the connector root."""
    from_0_3 = at_start and (settings.EMERGE_HOME / "state/registry/intents.json").exists()
    problems = []
    for stem in sorted(set(_stems()), key=lambda stem: (f"/{files.PENDING}/" not in stem, stem)):
        try:
            signature = _signature_of(stem)
        except InvalidInputError as error:
            problems.append(f"{files.path_of(stem, '.*')} is not used: {error}")
        else:
            problems.append(_take_up(signature, stem, from_0_3=from_0_3))
    return [problem for problem in problems if problem]


def _take_up(signature: Signature, stem: str, *, from_0_3: bool = False) -> str:
    try:
        # Most calls find nothing new, and need not wait for the lock to know it.
        if _is_new(stem, files.read(stem)):
            with files.lock:
                if _is_new(stem, text := files.read(stem)):
                    _submit(signature, stem, text, from_0_3=from_0_3)
                    if files.read(stem) == text:
                        files.settled[stem] = text.digest
    except InvalidInputError as error:
        return f"{files.path_of(stem, '.*')} is not used: {error}"
    return ""


def _is_new(stem: str, text: Text) -> bool:
    return text != files.NOTHING and files.settled.get(stem) != text.digest


def _submit(signature: Signature, stem: str, text: Text, *, from_0_3: bool) -> None:
    slot = Slot.objects.filter(stem=stem).first()
    if slot and slot.seen in (text.digest, ""):
        return
    if slot and slot.version and text.source == "" != slot.version.source:
        raise InvalidInputError("Its .py is missing. Put it back, or run `emerge rollback`.")
    intent = registry.register(signature, description=definitions.load(signature, text).description)
    if intent.composite:
        raise InvalidInputError(f"{intent} is a composite, which runs only its children.")
    waits = f"/{files.PENDING}/" in stem
    origin = Origin.LEGACY if from_0_3 and not slot else Origin.AGENT if waits else Origin.PERSON
    bound = slot.version if slot and f"/{files.PLACES}/" in stem else None
    place = bound.place if bound and bound.place_key else None
    with versions.changing(intent):
        slot = slot or Slot(intent=intent, stem=stem)
        slot.seen = text.digest
        slot.save()
        candidate = versions.Candidate(text, origin, place)
        versions.submit(intent, candidate, trusted=origin is Origin.PERSON, actor="file")


def _place_stems(signature: Signature) -> list[str]:
    folder = f"{signature.connector}/pipelines/{signature.mode}/{files.PLACES}"
    try:
        labels = sorted(path.name for path in files.path_of(folder, "").iterdir())
    except OSError:
        return []
    return [files.stem_of(signature, files.PLACES, label) for label in labels]


def _stems() -> Iterator[str]:
    root = settings.EMERGE_CONNECTOR_ROOT
    for mode in Mode:
        for folder in root.glob(f"*/pipelines/{mode}"):
            for path in folder.rglob("*"):
                parts = path.relative_to(root).parts
                hidden = any(
                    part.startswith((".", "__")) or part == files.SET_ASIDE for part in parts
                )
                if path.suffix in files.SUFFIXES and not hidden:
                    yield "/".join(parts).removesuffix(path.suffix)


def _signature_of(stem: str) -> Signature:
    connector, _, mode, *name = PurePosixPath(stem).parts
    name = name[1:] if name[0] == files.PENDING else name
    name = name[2:] if name and name[0] == files.PLACES else name
    written = f"{connector}.{mode}.{'/'.join(name)}"
    signature = Signature.parse(written)
    if str(signature) != written:
        raise InvalidInputError("Its folders and name must be in lower case.")
    return signature


def write_out_unfinished() -> None:
    """Finish the writing that a crash or a full disk cut short."""
    written = Slot.objects.exclude(seen="").exclude(version=None).values("version")
    unwritten = Version.objects.active().exclude(pk__in=written)
    for intent in Intent.objects.filter(pk__in=unwritten.values("intent")):
        files.write_out(intent)
