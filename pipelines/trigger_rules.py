"""A pipeline's `trigger:`: the operator event that sets it off, and where its arguments are."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from journal.errors import InvalidInputError
from journal.redaction import MARK
from pipelines.arguments import Parameters
from runners.operators.matching import Conditions, meets, value_at

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_EXAMPLE = "{app: cad, event_type: saved, when: {layer: walls}, args: {path: payload.path}}"


class Trigger(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    app: Annotated[_Name, StringConstraints(to_lower=True)]
    event_type: _Name
    when: Conditions = {}
    # The field of the event that each argument comes from.
    args: dict[str, _Name] = {}

    @classmethod
    def declared(cls, given: object, parameters: Parameters) -> "Trigger":
        if not isinstance(given, dict):
            raise InvalidInputError(f"trigger must be a mapping, such as {_EXAMPLE}.")
        try:
            trigger = cls.model_validate({k: v for k, v in given.items() if v is not None})
        except ValidationError as error:
            refusal = InvalidInputError.about("trigger is not valid", error)
            raise InvalidInputError(f"{refusal} Write it such as {_EXAMPLE}.") from None
        unknown = trigger.args.keys() - parameters.select(trigger.args).keys()
        missing = set(parameters.schema.get("required", [])) - trigger.args.keys()
        problems = [f"the pipeline has no argument `{name}`" for name in sorted(unknown)]
        problems += [f"no field is named for `{name}`" for name in sorted(missing)]
        if problems:
            raise InvalidInputError(f"trigger.args: {'; '.join(problems)}.")
        return trigger

    def __str__(self) -> str:
        conditions = f" with {json.dumps(self.when, ensure_ascii=False)}" if self.when else ""
        return f"{self.app} reports {self.event_type}{conditions}"

    def matches(self, fields: Mapping[str, Any]) -> bool:
        named = (fields.get("app"), fields.get("event_type"))
        return named == (self.app, self.event_type) and meets(fields, self.when)

    def arguments(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """An optional argument is refused too: its default is not what the operator meant."""
        values = {name: value_at(fields, path) for name, path in self.args.items()}
        problems = [
            f"`{name}` {problem} ({self.args[name]})"
            for name, value in values.items()
            if (problem := _flaw(value))
        ]
        if problems:
            raise InvalidInputError(f"Nothing ran: {'; '.join(problems)}.")
        return values


def _flaw(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if value is None:
        return "is missing from the event"
    if MARK.search(text):
        return "was redacted in the event"
    return "holds bytes that are not in its source's `encoding`" if "\ufffd" in text else ""
