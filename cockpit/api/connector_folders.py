"""Listing connectors with their folders, and starting a new one."""

from collections import Counter

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from cockpit.api.conventions import Body, Success, actor_of
from connectors import creation, folders
from pipelines import synthesis

router = Router(tags=["connectors"])


class ConnectorEntry(BaseModel):
    connector: str
    folder: str
    synthesis_jobs: int


class Connectors(Success):
    connectors: list[ConnectorEntry]


class NewConnector(Body):
    connector: str
    about: str = Field("", max_length=500, description="One line for the top of its NOTES.md")


class Created(creation.Creation, Success):
    pass


@router.get("/connectors", response=Connectors)
def connectors(request: HttpRequest) -> Connectors:
    """Each connector's folder, and how many of its pipelines wait to be written."""
    keys = synthesis.unfinished().values_list("key", flat=True)
    jobs = Counter(key.partition(".")[0] for key in keys)
    return Connectors(
        connectors=[
            ConnectorEntry(
                connector=name, folder=str(folders.folder_of(name)), synthesis_jobs=jobs[name]
            )
            for name in folders.names()
        ]
    )


@router.post("/connectors", response=Created)
def create_connector(request: HttpRequest, given: NewConnector) -> Created:
    """Start a connector from the template. No file is ever replaced."""
    made = creation.create(given.connector, about=given.about, actor=actor_of(request))
    return Created(**dict(made))
