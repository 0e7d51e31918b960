"""Importing and exporting a connector as a zip."""

from django.http import HttpRequest, HttpResponse
from ninja import Router

from cockpit.api.conventions import Body, Success, actor_of, gives
from connectors.packages import exporting, importing, shelf
from connectors.packages.reports import ExportReport, ImportReport
from journal.errors import InvalidInputError

router = Router(tags=["sharing"])

_ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}
_TAKES_A_ZIP = {"requestBody": {"required": True, "content": _ZIP}}


class Export(Body):
    connector: str


class Exported(ExportReport, Success):
    # The path at which to fetch the zip.
    download: str


class Imported(ImportReport, Success):
    pass


@router.post("/packages/preview", response=Imported, openapi_extra=_TAKES_A_ZIP)
def preview_package(request: HttpRequest) -> Imported:
    """What importing the zip in the body would do."""
    return Imported(**dict(importing.preview(_zip_in(request))))


@router.post("/packages/import", response=Imported, openapi_extra=_TAKES_A_ZIP)
def import_package(request: HttpRequest, overwrite: bool = False, expect: str = "") -> Imported:
    """Import the zip in the body. With a preview's stamp as `expect`, exactly that or nothing."""
    data, actor = _zip_in(request), actor_of(request)
    report = importing.import_package(data, overwrite=overwrite, expect=expect, actor=actor)
    return Imported(**dict(report))


@router.post("/packages/export", response=Exported)
def export_package(request: HttpRequest, given: Export) -> Exported:
    """Pack a connector, and say what was left out."""
    return exported(given.connector, actor_of(request))


@router.get("/packages/download/{package_id}", openapi_extra=gives("application/zip"))
def download_package(request: HttpRequest, package_id: str) -> HttpResponse:
    """The zip that an export made."""
    headers = {"Content-Disposition": "attachment"}
    return HttpResponse(shelf.get(package_id), content_type="application/zip", headers=headers)


def exported(connector: str, actor: str) -> Exported:
    data, report = exporting.export(connector, actor=actor)
    return Exported(**dict(report), download=f"/api/packages/download/{shelf.put(data)}")


def _zip_in(request: HttpRequest) -> bytes:
    if request.content_type == "multipart/form-data":
        raise InvalidInputError("Send the zip itself as the body, and not in a form.")
    # `request.body` would hold it to the limit of ordinary requests.
    return request.read()
