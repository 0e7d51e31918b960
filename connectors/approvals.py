"""What waits for a person in one connector, and deciding about exactly what they were shown."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from connectors import folders, held, watching
from journal.errors import ConflictError, EmergeError
from journal.redaction import redact
from pipelines import edits, files, mcp_servers, versions
from pipelines.models import ANYWHERE, Version
from pipelines.yaml_text import LARGEST
from policy.signatures import Signature

# These start the other files, which should be in place by then.
_STARTERS = (watching.FILE, mcp_servers.FILE)


@dataclass(frozen=True)
class Item:
    """A pending version, or else a held file."""

    connector: str
    # The intent's signature, or the file's path in the connector.
    name: str
    digest: str
    version_id: int | None = None
    place_key: str = ANYWHERE
    origin: str = ""
    team_warning: str = ""
    findings: Sequence[str] = ()

    @property
    def key(self) -> str:
        """It stands for this exact text. The part before the dash stands for its name."""
        name = hashlib.sha256(self.name.encode()).hexdigest()[:8]
        return f"{name}-{self.version_id or self.digest}"


@dataclass(frozen=True)
class FileTexts:
    # None if it is not UTF-8 text of at most 1 MiB.
    new: str | None
    # Of the file that it would replace, with its secrets taken out.
    old: str | None
    replaces: bool
    size: int


class Finding(BaseModel):
    text: str
    # The intents of whose versions it was said.
    names: list[str]


class Outcome(BaseModel):
    versions: list[str] = []
    files: list[str] = []
    # About the versions that were approved.
    findings: list[Finding] = []
    # Why some that were shown still wait.
    problems: list[str] = []
    # How many that were shown had been decided or replaced meanwhile.
    gone: int = 0
    # How many were not shown, and still wait.
    unseen: int = 0


def waiting(connector: str) -> list[Item]:
    """Held files first. A suspended version is never among them."""
    pending = Version.objects.pending().filter(intent__connector=connector)
    rows = pending.order_by("intent__signature", "pk").values_list(
        "intent__signature", "digest", "pk", "place_key", "origin", "team_warning", "findings"
    )
    return [
        *(Item(connector, file.name, file.digest) for file in held.waiting(connector)),
        *(Item(connector, *row) for row in rows),
    ]


def findings_about(items: Sequence[Item]) -> list[Finding]:
    """Each once. Teammates' warnings lead, and what is said of all comes last."""
    names = defaultdict(list)
    for item in items:
        for text in filter(None, [item.team_warning, *item.findings]):
            names[text].append(item.name)
    warnings = {item.team_warning for item in items}
    ranked = sorted(names, key=lambda text: (text not in warnings, len(names[text])))
    return [Finding(text=text, names=names[text]) for text in ranked]


def stamp_of(items: Sequence[Item]) -> str:
    shown = [(item.key, item.team_warning) for item in items]
    return hashlib.sha256(ascii(shown).encode()).hexdigest()[:32]


def texts_of(item: Item, *, exact: bool) -> FileTexts:
    """Only who may approve it needs its exact text, secrets and all."""
    file, target = held.named(item.connector, item.name), folders.folder_of(item.connector)
    if file.digest != item.digest:
        raise ConflictError(f"{item.name} has just changed. Look again.")
    target /= item.name
    try:
        old = held.text_in(target.read_bytes()) if target.stat().st_size <= LARGEST else None
    except OSError:
        old = None
    new = held.text_in(file.data) if file.size <= LARGEST else None
    if new and not exact:
        new = redact(new)
    return FileTexts(new, old and redact(old), target.is_file(), file.size)


def decide(connector: str, key: str, *, approve: bool, actor: str) -> Item:
    item = next((item for item in waiting(connector) if item.key == key), None)
    if item is None:
        raise ConflictError("Nothing was done: it was decided or replaced since it was shown.")
    _decide(item, approve=approve, actor=actor)
    return item


def approve_all(connector: str, shown: Collection[str], *, actor: str) -> Outcome:
    """Approve those with these keys, one at a time, so that calls are not held up meanwhile."""
    items, keys = waiting(connector), set(shown)
    chosen = [item for item in items if item.key in keys]
    contested = _contested(chosen)
    outcome = Outcome(
        problems=[f"{name} has several versions waiting. Choose one." for name in contested],
        gone=len(keys) - len(chosen),
        unseen=len(items) - len(chosen),
    )
    approved = []
    for item in sorted(chosen, key=lambda item: (bool(item.version_id), item.name in _STARTERS)):
        if item.version_id and item.name in contested:
            continue
        try:
            _decide(item, approve=True, actor=actor)
        except EmergeError as error:
            outcome.problems.append(str(error))
        else:
            (outcome.versions if item.version_id else outcome.files).append(item.name)
            approved.append(item)
    outcome.findings = findings_about(approved)
    return outcome


def _contested(items: Sequence[Item]) -> list[str]:
    """The intents of which one waiting version would push another out."""
    places = defaultdict(list)
    for item in items:
        if item.version_id:
            places[item.name].append(item.place_key)
    return [
        name
        for name, keys in places.items()
        if len(keys) > 1 and (ANYWHERE in keys or len(set(keys)) < len(keys))
    ]


def _decide(item: Item, *, approve: bool, actor: str) -> None:
    if item.version_id is None:
        held.decide(item.connector, item.name, item.digest, approve=approve, actor=actor)
        return
    with files.lock:
        edits.take_up(Signature.parse(item.name))
        found = Version.objects.pending().select_related("intent").filter(pk=item.version_id)
        if (version := found.first()) is None:
            raise ConflictError(f"{item.name} has changed since it was shown. Look at it again.")
        intent, place = version.intent, version.place
        if approve:
            versions.approve(intent, place, version=item.digest, only_pending=True, actor=actor)
        else:
            versions.reject(intent, place, version=item.digest, actor=actor)
