"""Taking up the pipelines that a person wrote or edited in a connector's folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from django.conf import settings

from journal import cluster
from journal.errors import InvalidInputError
from pipelines import arrivals, definitions, files, flaws, versions
from pipelines.definitions import Definition, Text
from pipelines.models import Origin, Slot, Version, VersionState
from policy import registry
from policy.models import Intent, Setting
from policy.signatures import Mode, Signature

# The digests of the pairs that Emerge 0.3 left, noted at the first start in its home.
_LEGACY_SEEN = "legacy_files_seen"
_LEGACY_MARKS = {"synthesized_at", "span_approved"}


def take_up(signature: Signature) -> list[str]:
    """Bring one intent up to date with its files. Give what is wrong with any of them."""
    plain = files.stem_of(signature)
    stems = [files.stem_of(signature, files.PENDING), *_place_stems(signature), plain]
    return [problem for stem in stems if (problem := _take_up(signature, stem))]


def take_up_all() -> list[str]:
    """The same for every file under the connector root."""
    problems = []
    for stem in stems_in(settings.EMERGE_CONNECTOR_ROOT):
        try:
            signature = signature_of(stem)
        except InvalidInputError as error:
            problems.append(f"{files.path_of(stem, '.*')} is not used: {error}")
        else:
            problems.append(_take_up(signature, stem))
    return [problem for problem in problems if problem]


def take_up_at_start() -> list[str]:
    if is_first_start_after_0_3():
        digests = []
        for stem in stems_in(settings.EMERGE_CONNECTOR_ROOT):
            with contextlib.suppress(InvalidInputError):
                digests.append(files.read(stem).digest)
        Setting.objects.create(key=_LEGACY_SEEN, value={"digests": digests})
    return take_up_all()


def is_first_start_after_0_3() -> bool:
    was_its_home = any((settings.EMERGE_HOME / "state/registry").glob("intents.*"))
    return was_its_home and not Setting.objects.filter(key=_LEGACY_SEEN).exists()


def _left_by_0_3(text: Text, definition: Definition) -> bool:
    """A pair that was refused has no slot, and must not pass for a person's at a later look."""
    seen = Setting.objects.filter(key=_LEGACY_SEEN).values_list("value", flat=True).first()
    if not seen:
        return False
    noted = seen["digests"] if isinstance(seen, dict) else []
    return text.digest in noted or not _LEGACY_MARKS.isdisjoint(definition.metadata)


def refuse_if_unsound(signature: Signature, text: Text) -> None:
    try:
        arrivals.inspect(signature, text)
    except InvalidInputError as error:
        raise InvalidInputError(f"{error} Write it, or delete the files.") from None


def _take_up(signature: Signature, stem: str) -> str:
    try:
        # Most calls find nothing new, and need not wait for the lock to know it.
        if _is_new(stem, files.read(stem)):
            with files.lock:
                if _is_new(stem, text := files.read(stem)):
                    if text == files.NOTHING:
                        return _about_removal(signature, stem)
                    _submit(signature, stem, text)
                    if files.read(stem) == text:
                        files.settled[stem] = text.digest
    except InvalidInputError as error:
        return f"{files.path_of(stem, '.*')} is not used: {error}"
    return ""


def _is_new(stem: str, text: Text) -> bool:
    settled = files.settled.get(stem)
    if text == files.NOTHING:
        return settled is not None and settled != text.digest
    return settled != text.digest or not cluster.hears_all()


def _about_removal(signature: Signature, stem: str) -> str:
    slot = Slot.objects.filter(stem=stem, version__state=VersionState.ACTIVE).first()
    if slot is None:
        return ""
    return (
        f"{files.path_of(stem, '.*')} is gone, but version {slot.version} still serves. "
        f"`emerge rollback {signature}` withdraws it."
    )


def _submit(signature: Signature, stem: str, text: Text) -> None:
    slot = Slot.objects.filter(stem=stem).first()
    if slot and slot.seen in (text.digest, ""):
        return
    if slot and slot.version and text.source == "" != slot.version.source:
        raise InvalidInputError("Its .py is missing. Put it back, or run `emerge rollback`.")
    definition = definitions.load(signature, text)
    # Emerge 0.3 marked the stubs that it made from spans.
    if definition.metadata.get("span_approved") and (stubs := flaws.stubs_in(text)):
        raise InvalidInputError(f"{' '.join(stubs)} Write it, or delete the files.")
    if legacy := not slot and _left_by_0_3(text, definition):
        refuse_if_unsound(signature, text)
    intent = registry.register(signature, description=definition.description)
    if intent.composite:
        raise InvalidInputError(f"{intent} is a composite, which runs only its children.")
    origin = Origin.AGENT if f"/{files.PENDING}/" in stem else Origin.PERSON
    origin = Origin.LEGACY if legacy else origin
    # An edit stays in its place: the code may name that project's files, servers and packages.
    edited = slot.version if slot else None
    place = edited.place if edited and edited.place_key and not definition.portable else None
    template = edited.template if edited else ""
    findings = flaws.doubts_about(text, definition)
    candidate = versions.Candidate(text, origin, place, template, findings=findings)
    with versions.changing(intent):
        slot = slot or Slot(intent=intent, stem=stem)
        intent.versions.pending().filter(digest=slot.seen).update(state=VersionState.RETIRED)
        files.unsettle.tell_others(stem)
        slot.seen = text.digest
        slot.save()
        versions.submit(intent, candidate, trusted=origin is Origin.PERSON, actor="file")


def _place_stems(signature: Signature) -> list[str]:
    folder = f"{signature.connector}/pipelines/{signature.mode}/{files.PLACES}"
    try:
        labels = sorted(path.name for path in files.path_of(folder, "").iterdir())
    except OSError:
        return []
    return [files.stem_of(signature, files.PLACES, label) for label in labels]


def stems_in(root: Path) -> list[str]:
    """Of every pair under a connector root, those in `_pending` first."""
    return sorted(set(_stems(root)), key=lambda stem: (f"/{files.PENDING}/" not in stem, stem))


def _stems(root: Path) -> Iterator[str]:
    for mode in Mode:
        for folder in root.glob(f"*/pipelines/{mode}"):
            for path in folder.rglob("*"):
                parts = path.relative_to(root).parts
                hidden = any(
                    part.startswith((".", "__")) or part == files.SET_ASIDE for part in parts
                )
                if path.suffix in (*files.SUFFIXES, ".yml") and not hidden:
                    yield "/".join(parts).removesuffix(path.suffix)


def signature_of(stem: str) -> Signature:
    """Of the pair at `<connector>/pipelines/<mode>/<name>`."""
    connector, _, mode, *name = PurePosixPath(stem).parts
    name = name[1:] if name and name[0] == files.PENDING else name
    name = name[2:] if name and name[0] == files.PLACES else name
    written = f"{connector}.{mode}.{'/'.join(name)}"
    signature = Signature.parse(written)
    if str(signature) != written:
        raise InvalidInputError("Its folders and name must be in lower case.")
    return signature


def write_out_unfinished() -> None:
    """Finish the writing that a crash or a full disk cut short, and put back what was removed."""
    slots = Slot.objects.exclude(seen="").exclude(version=None).values_list("stem", "version")
    written = {version for stem, version in slots if stem in files.settled}
    unwritten = {
        intent
        for version, intent in Version.objects.current().values_list("pk", "intent")
        if version not in written
    }
    for intent in unwritten:
        files.write_out(Intent.objects.get(pk=intent))
