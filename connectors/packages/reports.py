"""What an import or an export does, as every door shows it."""

from typing import Literal

from pydantic import BaseModel


class Remark(BaseModel):
    # A path in the connector's folder, or an intent's signature.
    name: str
    why: str


class Arrival(BaseModel):
    name: str
    kind: Literal["pipeline", "composite", "file"]
    # `pending` and `held` wait for approval. `added` and `replaced` take effect at once.
    outcome: Literal["pending", "held", "added", "replaced", "unchanged"]
    detail: str = ""
    # What reading a pipeline finds doubtful.
    findings: list[str] = []


class ImportReport(BaseModel):
    connector: str
    emerge_version: str
    # Whether the connector was here before.
    exists: bool
    arrivals: list[Arrival] = []
    left_out: list[Remark] = []
    # It changes with the package, and with anything here that the import would touch.
    stamp: str = ""
    imported: bool = False


class ExportReport(BaseModel):
    connector: str
    pipelines: list[str] = []
    composites: list[str] = []
    files: list[str] = []
    left_out: list[Remark] = []
    # About what is in it.
    warnings: list[Remark] = []
    size: int = 0
