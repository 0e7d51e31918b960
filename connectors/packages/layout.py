"""The parts of a package: manifest.json, intents.json and connectors/<name>/."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from connectors import held
from connectors.packages import archive
from connectors.packages.archive import Member
from journal.errors import InvalidInputError
from journal.json_text import parse_json
from policy.signatures import CONNECTOR, LONGEST

M = TypeVar("M", bound=BaseModel)

_MANIFEST, _INTENTS = "manifest.json", "intents.json"
# An intent that has never run, as Emerge 0.3 writes one. It would take any stage at its word.
_UNTRIED: dict[str, object] = {
    "stage": "explore",
    **dict.fromkeys(
        ["frozen", "persistent", "synthesis_ready", "is_read_only", "skeleton_generated"], False
    ),
    **dict.fromkeys(["attempts", "successes", "human_fixes", "consecutive_failures"], 0),
    **dict.fromkeys(["rollout_pct", "last_ts_ms", "updated_at_ms"], 0),
    "recent_outcomes": [],
    "transition_history": [],
    "verify_rate": None,
    "last_demotion": None,
}


class Entry(BaseModel):
    """All that is taken from an intent's entry."""

    description: str | None = Field("", max_length=2**20)
    composed_from: list[str] | None = []


class _Manifest(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    name: str = Field(max_length=LONGEST)
    emerge_version: str | None = Field("", max_length=100)


class _Intents(BaseModel):
    intents: dict[str, Entry] = {}


@dataclass(frozen=True)
class Package:
    connector: str
    emerge_version: str
    intents: dict[str, Entry]
    # By their paths in the connector's folder.
    files: dict[str, Member]
    # The paths of what lies outside that folder.
    strays: list[str]


def read(data: bytes) -> Package:
    members = archive.unpack(data)
    root = _root_of(members)
    manifest = _parsed(_Manifest, _MANIFEST, members.pop(root + _MANIFEST))
    intents = _parsed(_Intents, _INTENTS, members.pop(root + _INTENTS, Member(b"{}"))).intents
    connector = manifest.name.lower()
    if not CONNECTOR.fullmatch(connector):
        raise InvalidInputError(
            f"{_MANIFEST} gives the name {manifest.name!r}, which cannot name a connector. Start "
            "with a letter, and use only a-z, 0-9, _ and -."
        )
    files, strays = {}, []
    for path, member in members.items():
        *folders, name = path.removeprefix(root).split("/", 2)
        if path.startswith(root) and held.folded("/".join(folders)) == ["connectors", connector]:
            files[name] = member
        else:
            strays.append(path.removeprefix(root))
    if not files:
        raise InvalidInputError(
            f"The package has no file under connectors/{connector}/, which its {_MANIFEST} names."
        )
    return Package(connector, manifest.emerge_version or "", intents, files, sorted(strays))


def write(connector: str, intents: Mapping[str, Entry], files: Mapping[str, Member]) -> bytes:
    now = int(time.time() * 1000)
    manifest = {"name": connector, "emerge_version": version("emerge"), "exported_at_ms": now}
    entries = {name: _UNTRIED | entry.model_dump() for name, entry in intents.items()}
    return archive.pack(
        {
            _MANIFEST: Member(json.dumps(manifest, indent=2).encode()),
            _INTENTS: Member(json.dumps({"intents": entries}, indent=2).encode()),
            **{f"connectors/{connector}/{name}": files[name] for name in sorted(files)},
        }
    )


def _root_of(members: Mapping[str, Member]) -> str:
    """The folders that were wrapped around it when it was zipped again."""
    roots = [path.removesuffix(_MANIFEST) for path in members if path.split("/")[-1] == _MANIFEST]
    if not roots:
        raise InvalidInputError(
            f"This zip is no package: it has no {_MANIFEST}. `emerge connector-export` makes one."
        )
    first, *others = sorted(roots, key=lambda root: root.count("/"))
    if others and others[0].count("/") == first.count("/"):
        raise InvalidInputError(
            f"This zip holds several packages, such as {first} and {others[0]}. Zip each by itself."
        )
    return first


def _parsed(model: type[M], name: str, member: Member) -> M:
    document = parse_json(f"The package's {name}", member.data)
    if not isinstance(document, dict):
        raise InvalidInputError(f"The package's {name} must be a JSON object.")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise InvalidInputError.about(f"The package's {name} is not valid", error) from None
