"""Connectors' notes and panels."""

import functools
import re
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from cockpit.api.conventions import Body, Success, actor_of, gives
from connectors import folders, notes, panels
from journal.errors import InvalidInputError

router = Router(tags=["connectors"])

# The sandbox is repeated here so that it also holds for a panel that is opened by itself.
_PANEL_POLICY = (
    "sandbox allow-scripts allow-forms; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; font-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'"
)
_SDK_TAG = re.compile(
    r"<script\b[^<>]{0,500}/api/cockpit-sdk\.js[^<>]{0,500}>\s*</script\s*>", re.IGNORECASE
)


class Component(BaseModel):
    filename: str
    context: str


class Asset(BaseModel):
    notes: str
    components: list[Component]
    problems: list[str]


class Assets(Success):
    connectors: dict[str, Asset]


class NotesReply(Success):
    connector: str
    content: str
    revision: str
    path: str

    @classmethod
    def of(cls, connector: str, found: notes.Notes) -> "NotesReply":
        path = str(notes.path_of(connector))
        return cls(connector=connector, content=found.text, revision=found.revision, path=path)


class NotesEdit(Body):
    content: str
    revision: str = Field(description="As it was read. Any other is refused with 409")


class Injection(Body):
    connector: str
    html: str = Field(min_length=1)
    id: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,64}$")
    replace: bool = Field(False, description="Remove the connector's other injected panels")


class Injected(Success):
    connector: str
    filename: str


@router.get("/assets", response=Assets)
def assets(request: HttpRequest) -> Assets:
    """Every connector's notes and panels."""
    return Assets(connectors={name: _asset(name) for name in folders.names()})


@router.get("/connectors/{connector}/notes", response=NotesReply)
def read_notes(request: HttpRequest, connector: str) -> NotesReply:
    """Each secret has given way to a mark, for which saving puts it back."""
    name = folders.existing(connector)
    return NotesReply.of(name, notes.read(name))


@router.post("/connectors/{connector}/notes", response=NotesReply)
def save_notes(request: HttpRequest, connector: str, given: NotesEdit) -> NotesReply:
    name = folders.existing(connector)
    saved = notes.save(name, given.content, revision=given.revision, actor=actor_of(request))
    return NotesReply.of(name, saved)


@router.get("/components/{connector}/{filename}", openapi_extra=gives("text/html"))
def component(request: HttpRequest, connector: str, filename: str) -> HttpResponse:
    """A panel's HTML, sandboxed. It may load nothing, so `window.emerge` comes inline."""
    html = _SDK_TAG.sub("", panels.html_of(folders.existing(connector), filename))
    page = f"<!doctype html><script>{_sdk()}</script>{html}"
    return HttpResponse(page, headers={"Content-Security-Policy": _PANEL_POLICY})


@router.delete("/components/{connector}/{filename}", response=Success)
def remove_component(request: HttpRequest, connector: str, filename: str) -> Success:
    """Remove an injected panel."""
    panels.remove(folders.existing(connector), filename, actor=actor_of(request))
    return Success()


@router.post("/inject-component", response=Injected)
def inject_component(request: HttpRequest, given: Injection) -> Injected:
    """Add a panel of at most 64 KiB to a connector, or renew the one with this id."""
    name, actor = folders.existing(given.connector), actor_of(request)
    file = panels.inject(name, given.html, name=given.id or "", replace=given.replace, actor=actor)
    return Injected(connector=name, filename=file)


@router.get("/cockpit-sdk.js", openapi_extra=gives("text/javascript"))
def cockpit_sdk(request: HttpRequest) -> HttpResponse:
    """The script that gives a panel `window.emerge`."""
    return HttpResponse(_sdk(), content_type="text/javascript; charset=utf-8")


@functools.cache
def _sdk() -> str:
    return (Path(__file__).parent.parent / "static/cockpit/sdk.js").read_text(encoding="utf-8")


def _asset(connector: str) -> Asset:
    found = panels.panels_of(connector)
    problems = [panel.problem for panel in found if panel.problem]
    try:
        text = notes.read(connector).text
    except InvalidInputError as error:
        text, problems = "", [str(error), *problems]
    usable = [Component(filename=p.filename, context=p.context) for p in found if p.revision]
    return Asset(notes=text, components=usable, problems=problems)
