"""The policy, runner, pipeline and connector resources."""

import json
from typing import Any
from urllib.parse import unquote

from mcp import types

from connectors import briefs, catalog, folders
from journal.errors import InvalidInputError, NotFoundError
from pipelines import edits, versions
from pipelines.definitions import definition_of
from pipelines.models import Version
from plugin import state
from plugin.models import session_of
from policy.models import Intent
from policy.signatures import Signature
from runners import fleet
from runners.places import Caller

POLICY, RUNNERS = "policy://current", "runner://status"
_JSON, _MARKDOWN = "application/json", "text/markdown"
_PAGE = 500
_SUMMARY = {"stage", "success_rate", "verify_rate", "attempts", "description"}
_CONNECTOR_VIEWS = {
    "notes": (_MARKDOWN, "The connector's NOTES.md, and a table of its intents"),
    "intents": (_JSON, "The stage and rates of each of its intents"),
    "spans": (_JSON, "All that is known of each of its intents"),
    "synthesis": (_JSON, "The pipelines that it needs written, with samples, notes and hints"),
}

TEMPLATES = [
    types.ResourceTemplate(
        uri_template=f"{state.URI}/{{session}}",
        name="session state",
        description="A session's deltas and open risks",
        mime_type=_JSON,
    ),
    types.ResourceTemplate(
        uri_template="pipeline://{connector}/{mode}/{name}",
        name="pipeline",
        description="The active pipeline's YAML, as JSON",
        mime_type=_JSON,
    ),
    *(
        types.ResourceTemplate(
            uri_template=f"connector://{{connector}}/{view}",
            name=f"connector {view}",
            description=text,
            mime_type=kind,
        )
        for view, (kind, text) in _CONNECTOR_VIEWS.items()
    ),
]


def listing(cursor: str | None) -> types.ListResourcesResult:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise InvalidInputError("The cursor is not one that this server gave.")
    edits.take_up_all()
    every = [
        (POLICY, _JSON, "Every intent's stage, rates and pipelines, and the thresholds"),
        (state.URI, _JSON, "What your session has done, and its open risks"),
        (RUNNERS, _JSON, "Each runner's profile, tags and health"),
    ]
    for connector in folders.names():
        every += [
            (f"connector://{connector}/{view}", *about) for view, about in _CONNECTOR_VIEWS.items()
        ]
    served = Version.objects.active().order_by("intent__signature")
    for signature, description in served.values_list(
        "intent__signature", "intent__description"
    ).distinct():
        every.append((f"pipeline://{signature.replace('.', '/', 2)}", _JSON, description))
    start = int(cursor or 0)
    return types.ListResourcesResult(
        resources=[
            types.Resource(uri=uri, name=uri.partition("://")[2], description=text, mime_type=kind)
            for uri, kind, text in every[start : start + _PAGE]
        ],
        next_cursor=str(start + _PAGE) if len(every) > start + _PAGE else None,
    )


def read(uri: str, caller: Caller) -> types.TextResourceContents:
    scheme, _, path = unquote(uri).partition("://")
    body: Any
    match scheme, path.split("/", 2):
        case "policy", ["current"]:
            report = catalog.policy_report().model_dump(mode="json")
            body = report | {"intents": {entry["key"]: entry for entry in report["intents"]}}
        case "runner", ["status"]:
            body = fleet.report().model_dump(mode="json")
        case "state", ["deltas", *named]:
            session = session_of(named[0] if named else caller.session)
            body = state.state_of(session).model_dump(mode="json")
        case "pipeline", [_, _, _] as parts:
            body = _pipeline(Signature.parse(".".join(parts)), caller)
        case "connector", [connector, view] if view in _CONNECTOR_VIEWS:
            body = _connector(folders.existing(connector), view)
        case _:
            raise NotFoundError(f"There is no resource {uri[:300]!r}. resources/list names them.")
    if isinstance(body, str):
        return types.TextResourceContents(uri=uri, mime_type=_MARKDOWN, text=body)
    return types.TextResourceContents(
        uri=uri, mime_type=_JSON, text=json.dumps(body, ensure_ascii=False)
    )


def _pipeline(signature: Signature, caller: Caller) -> dict[str, Any]:
    problems = edits.take_up(signature)
    intent = Intent.objects.filter(signature=str(signature)).first()
    version = intent and (
        versions.serving(intent, caller.place().key) or intent.versions.active().first()
    )
    if not version:
        raise NotFoundError(" ".join([f"{signature} has no active pipeline.", *problems]))
    return definition_of(version).metadata


def _connector(connector: str, view: str) -> dict[str, Any] | str:
    if view == "synthesis":
        return briefs.brief_for(connector).model_dump(mode="json")
    intents = catalog.policy_report(connector=connector).intents
    if view != "notes":
        fields = _SUMMARY if view == "intents" else None
        return {entry.key: entry.model_dump(mode="json", include=fields) for entry in intents}
    rows = [
        f"| {entry.key} | {entry.stage} | {entry.successes}/{entry.attempts} | "
        + " ".join(entry.description.replace("|", r"\|").split())
        + " |"
        for entry in intents
    ]
    table = (
        ["| Intent | Stage | Successes | Description |", "|---|---|---|---|", *rows] if rows else []
    )
    return "\n\n".join(filter(None, [folders.notes_of(connector).strip(), "\n".join(table)]))
