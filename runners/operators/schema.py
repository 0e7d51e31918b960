"""An operator event as it arrives, once it is known to be well formed."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

PLAIN = "runner_event"
# An event older than this has waited somewhere, or its machine's clock is wrong.
FRESH_MS = 120_000
MONITOR_ROLE = "monitor_sub"


def now_ms() -> int:
    return int(time.time() * 1000)


_Name = Annotated[str, StringConstraints(strip_whitespace=True)]
_Id = Annotated[str, BeforeValidator(str)]
_Time = Annotated[int, BeforeValidator(int)]


class Arrival(BaseModel):
    """0.3's fields. Any other field joins the payload."""

    model_config = ConfigDict(extra="allow")

    type: _Name = ""
    message_id: _Id = ""
    ts_ms: _Time = Field(default_factory=now_ms)
    # For a line that was written while nothing followed its source.
    earliest_ms: _Time | None = None
    machine_id: _Id = ""
    # The sender's word for it counts for nothing.
    runner_profile: str = ""
    session_id: _Id = ""
    session_role: _Name = ""
    app: _Name = ""
    event_type: _Name = ""
    origin: _Name = ""
    source: _Name = ""
    payload: dict[str, Any] = {}

    @classmethod
    def of(cls, event: Mapping[str, Any]) -> "Arrival":
        arrival = cls.model_validate({k: v for k, v in event.items() if v is not None})
        arrival.payload = (arrival.model_extra or {}) | arrival.payload
        arrival.type = arrival.type or PLAIN
        return arrival
