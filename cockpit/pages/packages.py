"""Importing a package after a preview, and exporting one."""

from http import HTTPStatus
from typing import Any

from django.core import signing
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of, status_of
from cockpit.api.packages import exported
from cockpit.pages.frame import Context, change, fragment, screen
from connectors import folders, limits
from connectors.packages import importing, shelf
from connectors.packages.reports import ImportReport
from journal.errors import EmergeError, InvalidInputError

PREVIEW_PATH = "/packages/preview"

_TICKET_LIFETIME_S = 24 * 3600
_IMPORT = "cockpit/packages/import.html"
_GROUPS = [
    ("info", "Takes effect at once", ("added", "replaced")),
    ("warn", "Waits for your approval", ("pending", "held")),
    ("", "Here already", ("unchanged",)),
]


def is_ticket(text: str) -> bool:
    """Whether a form that may send a large file came with this. It opens nothing else."""
    try:
        _signer().unsign(text, max_age=_TICKET_LIFETIME_S)
    except signing.BadSignature:
        return False
    return True


@screen("cockpit/packages/page.html")
def packages(request: HttpRequest) -> Context:
    return {
        "section": "/connectors",
        "upload_address": f"{PREVIEW_PATH}?{_signer().sign('upload')}",
        "most_mib": limits.MOST_BYTES >> 20,
        "most_files": limits.MOST_FILES,
        "connectors": folders.names(),
        "chosen": request.GET.get("connector", ""),
    }


@change
def preview(request: HttpRequest) -> HttpResponse:
    try:
        if not isinstance(file := request.FILES.get("package"), UploadedFile):
            raise InvalidInputError("Choose a package first.")
        report = importing.preview(data := file.read())
    except EmergeError as error:
        return fragment(request, _IMPORT, {"problem": str(error)}, status=status_of(error))
    return fragment(request, _IMPORT, _shown(report, shelf.put(data)))


@change
def import_previewed(request: HttpRequest) -> HttpResponse:
    package_id, stamp = request.POST.get("package_id", ""), request.POST.get("stamp", "")
    if not stamp:
        raise InvalidInputError("Preview the package first.")
    try:
        # The stamp covers whether the connector exists, which the preview's button said.
        report = importing.import_package(
            shelf.get(package_id), overwrite=True, expect=stamp, actor=actor_of(request)
        )
    except importing.PlanChangedError as error:
        context = _shown(error.report, package_id) | {"problem": str(error)}
        return fragment(request, _IMPORT, context, status=HTTPStatus.CONFLICT)
    shelf.remove(package_id)
    return fragment(request, _IMPORT, _shown(report, ""))


@change
def export(request: HttpRequest) -> HttpResponse:
    template = "cockpit/packages/export.html"
    try:
        report = exported(request.POST.get("connector", ""), actor_of(request))
    except EmergeError as error:
        return fragment(request, template, {"problem": str(error)}, status=status_of(error))
    contents = [{"name": name} for name in (*report.pipelines, *report.composites, *report.files)]
    return fragment(request, template, {"report": report, "contents": contents})


def _shown(report: ImportReport, package_id: str) -> dict[str, Any]:
    groups = [
        (state, title, [each for each in report.arrivals if each.outcome in outcomes])
        for state, title, outcomes in _GROUPS
    ]
    waits = any(each.outcome in ("pending", "held") for each in report.arrivals)
    return {"report": report, "groups": groups, "waits": waits, "package_id": package_id}


def _signer() -> signing.TimestampSigner:
    return signing.TimestampSigner(salt="package-upload", sep=".")


urlpatterns = [
    path("packages", packages),
    path(PREVIEW_PATH.lstrip("/"), preview),
    path("packages/import", import_previewed),
    path("packages/export", export),
]
