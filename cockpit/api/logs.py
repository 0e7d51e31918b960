"""The agents' logs: ingesting them, and what is held of them."""

from pathlib import Path
from typing import Annotated

from django.db.models import Count
from django.http import HttpRequest
from ninja import Router
from pydantic import AfterValidator, BaseModel, Field

from cockpit.api.conventions import Body, Success, actor_of
from memory import ingestion
from memory.logs.places import FOLDER_OVERRIDES, OVERRIDES
from memory.models.messages import Message

router = Router(tags=["memory"])


def _full_path(path: str) -> str:
    if "\0" in path or not Path(path).is_absolute():
        raise ValueError("give a full path")
    return path


def _overrides(environment: dict[str, str]) -> dict[str, str]:
    for name, value in environment.items():
        if name not in OVERRIDES:
            raise ValueError(f"only {', '.join(OVERRIDES)} can be given")
        if "\0" in value or (name in FOLDER_OVERRIDES and not Path(value).is_absolute()):
            raise ValueError(f"give a full path for {name}")
    return environment


class WhichLogs(Body):
    home: Annotated[str, AfterValidator(_full_path)] | None = Field(
        None,
        description="The home that holds the logs. By default the daemon's, with its overrides",
    )
    environment: Annotated[dict[str, str], AfterValidator(_overrides)] | None = Field(
        None, description="Variables that move a host's logs, such as CODEX_HOME"
    )


class IngestRequest(WhichLogs):
    again: bool = Field(False, description="Read every log again, with what was forgotten")


class LogsIngested(ingestion.Ingested, Success):
    pass


class Held(BaseModel):
    host: str
    messages: int
    sessions: int


class LogsStatus(ingestion.Progress, Success):
    held: list[Held]


@router.get("/logs", response=LogsStatus)
def logs_status(request: HttpRequest) -> LogsStatus:
    """How far an ingestion has come, the last one's result, and what is held from each host."""
    progress = ingestion.progress()
    by_host = Message.objects.values("host").order_by("host")
    rows = by_host.annotate(messages=Count("pk"), sessions=Count("session", distinct=True))
    return LogsStatus(**dict(progress), held=[Held(**row) for row in rows])


@router.post("/logs/ingest", response=LogsIngested)
def ingest_logs(request: HttpRequest, given: IngestRequest) -> LogsIngested:
    """Store the new messages of the agents' logs, and wait for the result."""
    done = ingestion.ingest(
        home=Path(given.home) if given.home else None,
        environment=given.environment,
        again=given.again,
        actor=actor_of(request),
    )
    return LogsIngested(**dict(done))
