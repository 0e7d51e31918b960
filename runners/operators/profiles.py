"""Watcher profiles: what one may say, and those that are in force."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from django.dispatch import Signal
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from journal import audiences
from journal.errors import InvalidInputError
from policy.signatures import Signature
from runners.operators.matching import Conditions, meets
from runners.places import LOCAL_PROFILE
from runners.remote import shaping

# Sent with `app` before the profiles are applied to an event, so that an edit counts at once.
needed = Signal()

_Lower = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=100)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        """In YAML, a key with nothing after it is null."""
        if not isinstance(given, dict):
            raise ValueError("it must be a mapping of names to values")
        return {name: value for name, value in given.items() if value is not None}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class Source(_Part):
    type: Literal["file", "command", "event"]
    path: str = ""
    run: str = ""
    # For all its lines, in the place of what the parser finds.
    event_type: str = Field("", max_length=100)
    encoding: str = "utf-8"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for kind, name in (("file", "path"), ("command", "run")):
            if self.type == kind and not getattr(self, name).strip():
                raise ValueError(f"a source of the type {kind} needs `{name}`")
            if self.type != kind and getattr(self, name):
                raise ValueError(f"only a source of the type {kind} has `{name}`")
        if re.search(r"[\0-\x1f]", self.path):
            raise ValueError("its path holds a control character, so put it in single quotes")
        try:
            "\n".encode(self.encoding)
        except (LookupError, ValueError):
            raise ValueError("its encoding is not known; write one such as cp1252") from None
        return self


class Parser(_Part):
    type: Literal["regex"] = "regex"
    pattern: str

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            # A YAML block ends in a line break, which no line holds.
            compiled = re.compile(pattern.rstrip("\n"))
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"it is no regular expression: {error}") from None
        if not compiled.groupindex:
            raise ValueError(r"it names no group, as (?P<event_type>\w+) does")
        return compiled.pattern


class IntentHint(_Part):
    when: Conditions = {}
    intent: str

    @field_validator("intent")
    @classmethod
    def _signature(cls, intent: str) -> str:
        try:
            return str(Signature.parse(intent))
        except InvalidInputError as error:
            raise ValueError(str(error).rstrip(".")) from None


class PreferenceHint(_Part):
    name: str
    source: str = ""
    ttl_days: float | None = Field(None, gt=0)


class Redaction(_Part):
    drop_fields: Annotated[list[_Lower], BeforeValidator(_listed)] = []

    @field_validator("drop_fields")
    @classmethod
    def _single(cls, names: list[str]) -> list[str]:
        for name in names:
            if name in ("", "payload"):
                raise ValueError("name the payload's fields one by one")
            if re.search(r"[,;\s]", name):
                raise ValueError("write each name as an item of its own, such as [user, email]")
        return names


class WatcherProfile(_Part):
    connector: _Lower
    description: str = ""
    # The `app` of its events. By default the connector.
    app: _Lower = ""
    # The runner profiles that follow its files and commands. By default all.
    runners: Annotated[
        list[Annotated[str, Field(pattern=f"^{audiences.PROFILE}$")]], BeforeValidator(_listed)
    ] = []
    sources: list[Source] = Field(min_length=1, max_length=50)
    parser: Parser | None = None
    intent_hints: list[IntentHint] = []
    preference_hints: list[PreferenceHint] = []
    redaction: Redaction = Field(default_factory=lambda: Redaction.model_validate({}))
    # Whether a new pattern is put to the operator, in a popup.
    ask_operator: bool = False

    @model_validator(mode="after")
    def _own_intents(self) -> Self:
        for hint in self.intent_hints:
            if not hint.intent.startswith(f"{self.connector}."):
                raise ValueError(f"intent_hints: {hint.intent} is no intent of {self.connector!r}")
        return self

    def sent_to(self, runner_profile: str) -> dict[str, Any]:
        """What `runners.remote.shaping` works with. Every machine drops the fields."""
        named = [name.lower() for name in self.runners]
        follows = runner_profile.lower() in named if named else runner_profile != LOCAL_PROFILE
        return {
            "connector": self.connector,
            "app": self.app or self.connector,
            "sources": [s.model_dump() for s in self.sources if follows or s.type == "event"],
            "pattern": self.parser.pattern if self.parser else "",
            "drop_fields": self.redaction.drop_fields,
        }


# Replaced whole, since other threads read it.
_by_app: dict[str, list[WatcherProfile]] = {}


def install(profiles: Iterable[WatcherProfile]) -> None:
    global _by_app
    by_app: dict[str, list[WatcherProfile]] = {}
    for profile in profiles:
        for app in {profile.app or profile.connector, profile.connector}:
            by_app.setdefault(app, []).append(profile)
    _by_app = by_app


def of_app(app: str) -> list[WatcherProfile]:
    return _by_app.get(app.strip().lower(), [])


def applied_to(event: Mapping[str, Any]) -> dict[str, Any]:
    app = str(event.get("app", "")).strip().lower()
    needed.send(None, app=app)
    return shaping.shaped([profile.sent_to(LOCAL_PROFILE) for profile in of_app(app)], event)


def hinted_intent(app: str, events: Iterable[Mapping[str, Any]]) -> str:
    """That of the first hint that any of the events meets."""
    hints = [hint for profile in of_app(app) for hint in profile.intent_hints]
    seen = list(events)
    return next((hint.intent for hint in hints if any(meets(e, hint.when) for e in seen)), "")
