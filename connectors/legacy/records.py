"""Emerge 0.3's records, as far as they are used here."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator
from pydantic_core import to_json

from policy.lifecycle import Stage

_EPOCH = datetime.fromtimestamp(0, UTC)


def _as_strict_json(value: dict[str, Any]) -> Any:
    """Python writes NaN, which is no JSON and which the database refuses."""
    return json.loads(to_json(value, inf_nan_mode="strings")) if value else value


Count = Annotated[int, Field(ge=0, lt=2**31)]
Milliseconds = Annotated[int, Field(ge=0, lt=10**14)]
Values = Annotated[dict[str, Any], AfterValidator(_as_strict_json)]


def moment(epoch_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=epoch_ms)


class Record(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


class HistoryRow(Record):
    ts_ms: Milliseconds = 0
    # A row that came from a hub has none.
    from_stage: Stage | None = None
    to_stage: Stage
    reason: str = ""
    attempts: Count = 0
    success_rate: float | None = None
    verify_rate: float | None = None
    human_fix_rate: float | None = None
    bridge_failure_reason: str = ""


class IntentEntry(Record):
    stage: Stage = Stage.EXPLORE
    frozen: bool = False
    description: str = ""
    attempts: Count = 0
    successes: Count = 0
    human_fixes: Count = 0
    updated_at_ms: Milliseconds = 0
    composed_from: list[str] = []
    transition_history: list[HistoryRow] = []


class Registry(Record):
    # Each is checked by itself, so that one bad entry costs no other.
    intents: dict[str, Any]


class WalMetadata(Record):
    intent_signature: str = ""
    script_ref: str = ""
    no_replay: bool = False
    script_args: Values = {}
    result_var_name: str = ""
    result_var_value: Any = None


class WalRow(Record):
    seq: int
    status: Literal["success", "error"]
    code: str
    started_at_ms: Milliseconds = 0
    finished_at_ms: Milliseconds = 0
    error: str = ""
    timed_out: bool = False
    metadata: WalMetadata = WalMetadata()


class SpanAction(Record):
    tool_name: str
    ts_ms: Milliseconds = 0
    args_snapshot: Values = {}
    result_summary: Values = {}


class SpanRow(Record):
    span_id: UUID
    intent_signature: str = ""
    source: str = ""
    skill_name: str = ""
    opened_at_ms: Milliseconds = 0
    closed_at_ms: Milliseconds
    outcome: Literal["success", "failure", "aborted"]
    args: Values = {}
    result_summary: Values = {}
    actions: list[SpanAction] = []


class Settings(Record):
    policy: dict[str, Any] = {}
    connector_root: str = ""


class HubConfig(Record):
    remote: str = ""
    author: str = ""
    branch: str = "emerge-hub"
    selected_verticals: list[str] = []


R = TypeVar("R", bound=Record)


def lines_of(path: Path, kind: type[R]) -> Iterator[tuple[int, R | None]]:
    """Each line's number, with its record, or with None if it holds none."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                try:
                    yield number, kind.model_validate_json(line)
                except ValidationError:
                    yield number, None
