"""What importing a package would do here. A preview shows the plan; an import carries it out."""

import codecs
import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from connectors import folders, held
from connectors.packages import layout, paths, required_keys
from connectors.packages.archive import Member
from connectors.packages.layout import Package
from connectors.packages.reports import Arrival, ImportReport, Remark
from journal.errors import ConflictError, InvalidInputError
from pipelines import arrivals, edits, files, flaws
from pipelines.definitions import Text
from pipelines.models import Origin, Version, VersionState
from pipelines.yaml_text import LARGEST
from policy.models import Intent
from policy.signatures import Mode, Signature

# Data files and Windows scripts keep their bytes, since there a line end or a BOM may be meant.
_PLAIN_TEXT = (".md", ".yaml", ".yml", ".json", ".html", ".py", ".sh")
_KNOWN = {
    VersionState.ACTIVE: "This very text is active here.",
    VersionState.PENDING: "This very text waits for approval already.",
    VersionState.REJECTED: "This very text was turned down here, and stays so.",
}
# Making a composite takes queries for each child, while the database is locked.
_MOST_RUNS = 100


@dataclass
class Plan:
    package: Package
    report: ImportReport
    pipelines: dict[Signature, Text] = field(default_factory=dict)
    # Children come before the composites that run them.
    composites: dict[Signature, list[Signature]] = field(default_factory=dict)
    # By the paths that they belong at. Those that need approval are written to `_pending/`.
    files: dict[str, Member] = field(default_factory=dict)
    # The digests of whatever here it would displace.
    displaced: list[str] = field(default_factory=list)

    def leave_out(self, name: str, why: str) -> None:
        self.report.left_out.append(Remark(name=name, why=why))


def plan_for(data: bytes) -> Plan:
    package = layout.read(data)
    connector = package.connector
    report = ImportReport(
        connector=connector,
        emerge_version=package.emerge_version,
        exists=connector in folders.names(),
    )
    plan, pairs = Plan(package, report), defaultdict[str, dict[str, bytes]](dict)
    for name, member in sorted(package.files.items()):
        if why := paths.why_it_stays(name):
            plan.leave_out(name, why)
        elif held.has_wrong_shape(name):
            plan.leave_out(name, "It would block the connector's own files.")
        elif held.passes_for_pipeline(name):
            suffix = PurePosixPath(name).suffix
            pairs[name.removesuffix(suffix)][suffix] = member.data
        else:
            _add_file(plan, name, member)
    for stem, pair in pairs.items():
        try:
            _add_pipeline(plan, stem, pair)
        except InvalidInputError as error:
            for suffix in pair:
                plan.leave_out(stem + suffix, str(error))
    _add_composites(plan)
    for name in package.strays:
        plan.leave_out(name, f"It lies outside connectors/{connector}/.")
    report.left_out.sort(key=lambda remark: remark.name)
    parts = [hashlib.sha256(data).hexdigest(), repr(report), *plan.displaced]
    report.stamp = hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
    return plan


def destination(connector: str, name: str) -> Path:
    if held.needs_approval(name):
        return held.path_of(connector, name)
    return folders.folder_of(connector) / name


def _add_file(plan: Plan, name: str, member: Member) -> None:
    connector, data = plan.package.connector, _cleaned(name, member.data)
    is_held = held.needs_approval(name)
    if not is_held and (len(data) > LARGEST or held.text_in(data) is None):
        plan.leave_out(name, "It is not UTF-8 text of at most 1 MiB.")
        return
    in_use = _contents(folders.folder_of(connector) / name)
    waiting = _contents(held.path_of(connector, name)) if is_held else None
    arrival = Arrival(name=name, kind="file", outcome="held" if is_held else "added")
    plan.report.arrivals.append(arrival)
    if data in (in_use, waiting):
        arrival.outcome = "unchanged"
        arrival.detail = "" if data == in_use else _KNOWN[VersionState.PENDING]
        return
    _check_the_way(connector, destination(connector, name))
    plan.files[name] = replace(member, data=data)
    plan.displaced += [hashlib.sha256(old).hexdigest() for old in (in_use, waiting) if old]
    if in_use is not None and not is_held:
        arrival.outcome, arrival.detail = "replaced", "Yours is kept in _set_aside/."
    elif waiting is not None:
        arrival.detail = "The one that waited before it is kept in _set_aside/."
    elif in_use is not None:
        arrival.detail = "Yours stays in use until you approve this one."


def _add_pipeline(plan: Plan, stem: str, pair: dict[str, bytes]) -> None:
    connector = plan.package.connector
    if ".yml" in pair:
        raise InvalidInputError("Its YAML ends in .yml. Rename that to .yaml.")
    placed = stem.startswith(tuple(f"pipelines/{mode}/" for mode in Mode))
    if not placed or not pair.keys() <= set(files.SUFFIXES):
        raise InvalidInputError("Its folders and name must be in lower case.")
    signature = edits.signature_of(f"{connector}/{stem}")
    source, metadata = (held.text_in(pair.get(suffix, b"")) for suffix in files.SUFFIXES)
    if source is None or metadata is None:
        raise InvalidInputError("It is not UTF-8 text. Save it as UTF-8.")
    text = required_keys.removed(signature, Text.sent(source, metadata))
    definition = arrivals.inspect(signature, text)
    arrival = Arrival(name=str(signature), kind="pipeline", outcome="pending")
    arrival.findings = flaws.doubts_about(text, definition)
    plan.report.arrivals.append(arrival)
    here: list[tuple[str, str, str]] = []
    if plan.report.exists:
        edits.take_up(signature)
        known = Version.objects.filter(intent__signature=str(signature), state__in=list(_KNOWN))
        here = sorted(known.values_list("state", "digest", "origin"))
    if state := next((state for state, digest, _ in here if digest == text.digest), None):
        arrival.outcome, arrival.detail = "unchanged", _KNOWN[VersionState(state)]
        return
    _check_the_way(connector, files.path_of(files.stem_of(signature, files.PENDING), ".yaml"))
    plan.pipelines[signature] = text
    remarks = ["It makes changes." if definition.change else "It appears only to read."]
    if definition.trigger:
        remarks.append("It has a trigger, so it can come to run by itself.")
    for state, digest, origin in here:
        if state == VersionState.ACTIVE:
            remarks.append(f"Version {digest[:12]} stays active until you approve this one.")
        elif state == VersionState.PENDING and origin == Origin.PACKAGE:
            remarks.append(f"It waits in place of version {digest[:12]}.")
    arrival.detail = " ".join(remarks)


def _add_composites(plan: Plan) -> None:
    """One has no text to approve, so it comes only where nothing that it runs is approved yet."""
    listed = plan.package.intents.items()
    wanted = {name: entry.composed_from for name, entry in listed if entry.composed_from}
    intents = Intent.objects.filter(connector=plan.package.connector)
    here = {intent.signature: intent for intent in intents} if wanted else {}
    arriving = {str(signature) for signature in plan.pipelines}
    active = Version.objects.active().filter(intent__connector=plan.package.connector)
    idle = arriving - set(active.values_list("intent__signature", flat=True))
    taken, runs = {*here, *arriving}, dict[str, int]()
    while ready := [
        name
        for name, children in wanted.items()
        if name not in taken and len(children) > 1 and idle >= {*children} and _is_own(plan, name)
    ]:
        for name in ready:
            children = wanted.pop(name)
            runs[name] = sum(runs.get(child, 1) for child in children)
            if runs[name] > _MOST_RUNS:
                plan.leave_out(name, f"It runs more than {_MOST_RUNS} pipelines in all.")
                continue
            plan.composites[Signature.parse(name)] = [*map(Signature.parse, children)]
            idle.add(name)
            detail = f"It runs {', '.join(children)}, once those are approved."
            arrival = Arrival(name=name, kind="composite", outcome="added", detail=detail)
            plan.report.arrivals.append(arrival)
    for name, children in wanted.items():
        if name in here and [child.signature for child in here[name].children()] == children:
            plan.report.arrivals.append(Arrival(name=name, kind="composite", outcome="unchanged"))
        else:
            plan.leave_out(
                ascii(name)[1:-1][:200],
                "A composite comes only under a new name, with pipelines that are all new here. "
                f"icc_compose can make it, from {ascii(children)[:1000]}.",
            )


def _is_own(plan: Plan, name: str) -> bool:
    try:
        signature = Signature.parse(name)
    except InvalidInputError:
        return False
    return str(signature) == name and signature.connector == plan.package.connector


def _check_the_way(connector: str, path: Path) -> None:
    top = folders.folder_of(connector)
    for folder in path.parents:
        if folder != top and folder.is_symlink():
            raise ConflictError(f"Nothing can be imported through the link {folder}. Move it away.")
        if folder.exists() and not folder.is_dir():
            raise ConflictError(f"The import needs a folder at {folder}. Move that file away.")
        if folder == top:
            return


def _contents(path: Path) -> bytes | None:
    try:
        return _cleaned(path.name, path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConflictError(f"{path} is in the import's way: {error.strerror}.") from None


def _cleaned(name: str, data: bytes) -> bytes:
    if name.lower().endswith(_PLAIN_TEXT) and held.text_in(data) is not None:
        return re.sub(rb"\r\n(?<!\r\r\n)", b"\n", data.removeprefix(codecs.BOM_UTF8))
    return data
