"""What waits in a connector: a section of its page, and a held file's own page.

A page redraws itself as things arrive, but keeps the keys of what it first showed. Approving all
takes only those, and one that has replaced any of them is approved only at the second asking.
"""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import path, re_path
from django_htmx.http import HttpResponseClientRedirect, reswap

from cockpit.api.conventions import actor_of
from cockpit.decisions import text_of
from cockpit.pages.frame import Context, change, done, fragment, screen
from cockpit.people import person_of
from connectors import approvals, folders, held, watching
from connectors.approvals import Item
from journal.errors import EmergeError
from journal.redaction import redact
from pipelines import mcp_servers
from pipelines.definitions import definition_of, trigger_of
from pipelines.models import Version
from pipelines.yaml_text import LARGEST

_PAGE_SIZE, _MOST_FINDINGS = 10, 5
_EXCERPT, _WHOLE = 4000, 16 * LARGEST
# Comparing longer texts can take minutes.
_LONGEST_COMPARED = 100_000
_POWERS = {
    watching.FILE: "It follows files and runs commands, here and on runners.",
    mcp_servers.FILE: "It names the programs and servers that steps may start or call.",
}


@dataclass(frozen=True)
class Row:
    item: Item
    # None if it cannot be shown as text.
    text: str | None
    # What it would replace, if that can be compared with it.
    old: str | None
    version: Version | None = None
    # The active versions that would give way.
    displaced: Sequence[Version] = ()
    file: approvals.FileTexts | None = None

    @property
    def compares(self) -> bool:
        if self.text is None or self.old is None or self.old == self.text:
            return False
        return max(len(self.old), len(self.text)) <= _LONGEST_COMPARED

    @property
    def is_long(self) -> bool:
        if not self.compares:
            return len(self.text or "") > _EXCERPT
        old, new = ((text or "").splitlines() for text in (self.old, self.text))
        return sum(len(line) + 1 for line in difflib.unified_diff(old, new)) > _EXCERPT

    @property
    def change(self) -> str:
        version = self.version
        return (version.observed_change or definition_of(version).change) if version else ""

    @property
    def has_trigger(self) -> bool:
        return bool(self.version and trigger_of(self.version))

    @property
    def power(self) -> str:
        name = self.item.name
        if name.startswith("cockpit/") and name.endswith(".html"):
            return "It is a panel, whose scripts run in this page and can add to your tray."
        return _POWERS.get(name, "A pipeline, a watcher or the agent may run it or read it.")


def section(request: HttpRequest, connector: str) -> dict[str, Any] | None:
    """The context of `connector/waiting.html`."""
    if not (items := approvals.waiting(connector)):
        return None
    page = Paginator(items, _PAGE_SIZE).get_page(request.GET.get("waiting"))
    rows = _rows(list(page), exact=person_of(request).may_change)
    findings = approvals.findings_about(items)
    return {
        "page": page,
        "rows": rows,
        "keys": " ".join(item.key for item in items),
        "unread": len(items) - sum(row.text is not None and not row.is_long for row in rows),
        "findings": findings[:_MOST_FINDINGS],
        "more_findings": len(findings[_MOST_FINDINGS:]),
        "noted": sum(bool(item.findings or item.team_warning) for item in items),
        "excerpt": _EXCERPT,
        "whole": _WHOLE,
    }


@screen("cockpit/connector/held.html")
def held_file(request: HttpRequest, name: str) -> Context:
    found = held.named(folders.existing(name), request.GET.get("file", ""))
    item = Item(found.connector, found.name, found.digest)
    row = _file_row(item, exact=person_of(request).may_change)
    where = held.path_of(found.connector, found.name)
    return {"name": found.connector, "row": row, "path": where, "whole": _WHOLE}


@change
def decide(request: HttpRequest, name: str, decision: str) -> HttpResponse:
    name, key = folders.existing(name), request.POST.get("key", "")
    first = request.POST.get("first_shown", "").split()
    approve, same_name = decision == "approve", key.partition("-")[0] + "-"
    if approve and key not in first and any(old.startswith(same_name) for old in first):
        refusal = "Nothing was done: this came after you opened the page. Read it, then approve it."
        return _starting_afresh(request, refusal, HTTPStatus.CONFLICT)
    item = approvals.decide(name, key, approve=approve, actor=actor_of(request))
    if "own_page" in request.POST:
        return HttpResponseClientRedirect(f"/connectors/{name}#waiting")
    if item.version_id:
        return done(f"{item.name} {'serves now' if approve else 'is rejected'}.")
    return done(f"{item.name} is {'in use now' if approve else 'set aside'}.")


@change
def approve_all(request: HttpRequest, name: str) -> HttpResponse:
    keys = request.POST.get("first_shown", "").split()
    outcome = approvals.approve_all(folders.existing(name), keys, actor=actor_of(request))
    pipelines, files = len(outcome.versions), len(outcome.files)
    words = [
        f"Approved {pipelines:,} pipeline{pluralize(pipelines)}",
        f"and {files:,} file{pluralize(files)}.",
    ]
    if count := outcome.unseen:
        words.append(
            f"{count:,} came after you opened this page, and still wait{'s' * (count == 1)}."
        )
    words += outcome.problems[:3]
    if (more := len(outcome.problems) - 3) > 0:
        words.append(f"{more:,} more could not be approved either.")
    status = HTTPStatus.CONFLICT if outcome.problems else HTTPStatus.OK
    return _starting_afresh(request, " ".join(words), status)


def _starting_afresh(request: HttpRequest, message: str, status: int) -> HttpResponse:
    """Have the page keep the keys of what it draws next."""
    template = "cockpit/connector/first_shown.html"
    return reswap(fragment(request, template, {}, message=message, status=status), "none")


def _rows(items: list[Item], *, exact: bool) -> list[Row]:
    ids = [item.version_id for item in items if item.version_id]
    pending = Version.objects.select_related("intent").in_bulk(ids)
    intents = [version.intent_id for version in pending.values()]
    active = list(Version.objects.active().filter(intent__in=intents).order_by("place_key"))
    rows = []
    for item in items:
        if item.version_id is None:
            try:
                rows.append(_file_row(item, exact=exact))
            except EmergeError:
                # It was decided or replaced just now, which draws the page again.
                continue
        elif version := pending.get(item.version_id):
            displaced = [
                other
                for other in active
                if other.intent_id == version.intent_id
                and (not version.place_key or other.place_key in (version.place_key, ""))
            ]
            old = text_of(displaced[-1]) if displaced else None
            new = text_of(version)
            if not exact:
                new, old = redact(new), old and redact(old)
            rows.append(Row(item, new, old, version, displaced))
    return rows


def _file_row(item: Item, *, exact: bool) -> Row:
    texts = approvals.texts_of(item, exact=exact)
    return Row(item, texts.new, texts.old, file=texts)


urlpatterns = [
    path("connectors/<str:name>/held", held_file),
    path("connectors/<str:name>/waiting/approve-all", approve_all),
    re_path(r"^connectors/(?P<name>[^/]+)/waiting/(?P<decision>approve|reject)$", decide),
]
