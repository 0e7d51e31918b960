"""Packing a connector for someone else, and saying what stays behind."""

import codecs
import itertools
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from django.conf import settings

from connectors import folders, held, limits
from connectors.packages import layout, paths, required_keys
from connectors.packages.archive import Member
from connectors.packages.reports import ExportReport, Remark
from journal import events
from journal.errors import ConflictError, InvalidInputError
from journal.redaction import holds_secret, lines_with_secrets, redact
from pipelines import arrivals, edits, files
from pipelines.definitions import Text
from pipelines.models import Slot, Version
from policy.models import Intent

_MOST_LINES = 10
# Reading these does not show their secrets.
_KEY_STORES = (".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".ppk", ".keytab")


@dataclass
class _Packing:
    report: ExportReport
    members: dict[str, Member] = field(default_factory=dict)
    entries: dict[str, layout.Entry] = field(default_factory=dict)
    taken: paths.Taken = field(default_factory=paths.Taken)

    def leave_out(self, name: str, why: str) -> None:
        shown = name if name.isprintable() else ascii(name)[1:-1]
        self.report.left_out.append(Remark(name=shown, why=why))

    def warn(self, name: str, why: str) -> None:
        self.report.warnings.append(Remark(name=name, why=why))


def export(connector: str, *, actor: str) -> tuple[bytes, ExportReport]:
    connector = folders.existing(connector)
    packing = _Packing(report := ExportReport(connector=connector))
    edits.take_up_all()
    try:
        found = dict(_walk(packing, folders.folder_of(connector), ""))
        loose = {name: path for name, path in found.items() if not held.passes_for_pipeline(name)}
        size = sum(path.stat().st_size for path in loose.values())
        limits.check_size(f"The connector {connector}", files=len(loose), size=size)
        _add_pipelines(packing, {name for name in found if name not in loose})
        for name, path in loose.items():
            _add_file(packing, name, path)
    except OSError as error:
        raise ConflictError(f"{error.filename} cannot be read: {error.strerror}.") from None
    _add_composites(packing)
    report.left_out.sort(key=lambda remark: remark.name)
    if not packing.members:
        reasons = [f"{remark.name}: {remark.why}" for remark in report.left_out[:3]]
        raise ConflictError(" ".join([f"{connector} has nothing to export.", *reasons]))
    data = layout.write(connector, packing.entries, packing.members)
    report.size = len(data)
    events.record(
        "connector_exported",
        subject=report.connector,
        actor=actor,
        pipelines=len(report.pipelines),
        files=len(report.files),
        left_out=len(report.left_out),
    )
    return data, report


def _walk(packing: _Packing, folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        name, mode = prefix + path.name, path.lstat().st_mode
        shown = f"{name}/" if stat.S_ISDIR(mode) else name
        if stat.S_ISDIR(mode) and not any(each.is_file() for each in path.rglob("*")):
            continue
        if path.name == files.PLACES and name.startswith("pipelines/"):
            # The database has these versions, and each is judged there.
            continue
        if holds_secret(name):
            packing.leave_out(redact(shown), "Its name holds a secret.")
        elif why := paths.why_it_stays(name):
            packing.leave_out(shown, why)
        elif paths.is_litter(name):
            packing.leave_out(shown, "It is a cache.")
        elif fault := paths.fault_in(name):
            packing.leave_out(shown, f"It {fault}.")
        elif stat.S_ISDIR(mode):
            yield from _walk(packing, path, shown)
        elif stat.S_ISREG(mode):
            yield name, path
        else:
            packing.leave_out(name, "It is a link." if stat.S_ISLNK(mode) else "It is no file.")


def _add_file(packing: _Packing, name: str, path: Path) -> None:
    data = path.read_bytes()
    # Windows PowerShell redirects output to UTF-16.
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if name.lower().endswith(_KEY_STORES):
        packing.leave_out(name, "It is a store of keys or passwords.")
    elif secret := _secret_in(name, data.decode("utf-16" if is_wide else "utf-8-sig", "replace")):
        packing.leave_out(name, secret)
    elif rival := packing.taken.add(name):
        packing.leave_out(name, f"On macOS or Windows it would take the place of {rival}.")
    else:
        packing.members[name] = Member(data, held.is_executable(path))
        packing.report.files.append(name)


def _add_pipelines(packing: _Packing, on_disk: set[str]) -> None:
    """The active versions, whatever unfinished edit stands in their files."""
    connector = packing.report.connector
    active = Version.objects.active().filter(intent__connector=connector).select_related("intent")
    # One that works, then one for any project, then the newest.
    ranked = active.order_by("intent__signature", "suspended_reason", "-pk")
    judged = set()
    for _, group in itertools.groupby(ranked, key=lambda version: version.intent_id):
        best, *others = sorted(group, key=lambda v: (bool(v.suspended_reason), bool(v.place_key)))
        stem = files.stem_of(best.intent.parsed).removeprefix(f"{connector}/")
        judged.add(stem)
        if why := _add_version(packing, best, stem):
            for name in _files_of(stem, Text.of(best)):
                packing.leave_out(name, why)
        for other in others:
            packing.leave_out(
                other.intent.signature,
                f"Its version {other}, for {other.where or 'any project'}: a package holds only "
                "one version of an intent.",
            )
    slots = Slot.objects.filter(intent__connector=connector, version__in=active)
    in_use = dict(slots.values_list("stem", "version__digest"))
    for name in sorted(on_disk):
        stem = name.removesuffix(PurePosixPath(name).suffix)
        if stem not in judged:
            packing.leave_out(name, "It is no active pipeline: it does not load, or is unapproved.")
        elif _digest_at(f"{connector}/{stem}") != in_use.get(f"{connector}/{stem}"):
            packing.warn(name, "Its latest edit is not active, and is not in the package.")


def _add_version(packing: _Packing, version: Version, stem: str) -> str:
    """Add it, or say why not."""
    signature, text = version.intent.parsed, Text.of(version)
    if version.suspended_reason:
        return "It is suspended here, because it failed."
    if any(files.path_of(files.stem_of(signature), end).is_symlink() for end in files.SUFFIXES):
        return "One of its files is a link."
    if secrets := [found for pair in _files_of(stem, text).items() if (found := _secret_in(*pair))]:
        return " ".join(secrets)
    try:
        definition = arrivals.inspect(signature, text)
    except InvalidInputError as error:
        return str(error)
    complete = required_keys.added(signature, text)
    parts = _files_of(stem, complete or text)
    for name, part in parts.items():
        packing.taken.add(name)
        packing.members[name] = Member(part.encode())
    packing.entries[str(signature)] = _entry(version.intent, version.folder)
    packing.report.pipelines.append(str(signature))
    if folder := _local_folder_in(text.source + text.metadata_text, version.folder):
        packing.warn(str(signature), f"It names {folder}, a folder of this machine.")
    if complete is None:
        packing.warn(str(signature), "Emerge 0.3 cannot read its YAML. Write one key on each line.")
    if text.source and definition.acts and "verify_write" not in definition.functions:
        packing.warn(str(signature), "Emerge 0.3 runs no write without a verify_write.")
    return ""


def _add_composites(packing: _Packing) -> None:
    found = Intent.objects.filter(connector=packing.report.connector, composite=True)
    left = {intent: [child.signature for child in intent.children()] for intent in found}
    while ready := [intent for intent in left if packing.entries.keys() >= set(left[intent])]:
        for intent in ready:
            packing.entries[intent.signature] = _entry(intent, "", left.pop(intent))
            packing.report.composites.append(intent.signature)
    for intent, children in left.items():
        absent = next(child for child in children if child not in packing.entries)
        packing.leave_out(intent.signature, f"It runs {absent}, which is not in the package.")


def _entry(intent: Intent, project: str, children: list[str] | None = None) -> layout.Entry:
    is_local = _local_folder_in(intent.description, project)
    description = "" if is_local else redact(intent.description)
    return layout.Entry(description=description, composed_from=children or [])


def _local_folder_in(text: str, project: str) -> str:
    local = (project, settings.EMERGE_DEFAULT_PROJECT, settings.EMERGE_HOME, Path.home())
    return next((name for name in map(str, local) if len(name) > 1 and name in text), "")


def _files_of(stem: str, text: Text) -> dict[str, str]:
    parts = zip(files.SUFFIXES, (text.source, text.metadata_text), strict=True)
    return {stem + suffix: part for suffix, part in parts if part}


def _digest_at(stem: str) -> str:
    try:
        return files.read(stem).digest
    except InvalidInputError:
        return ""


def _secret_in(name: str, text: str) -> str:
    if not (lines := lines_with_secrets(text)):
        return ""
    listed = ", ".join(map(str, lines[:_MOST_LINES])) + " and more" * (len(lines) > _MOST_LINES)
    return f"{name} holds a secret on line{'s' * (len(lines) > 1)} {listed}."
