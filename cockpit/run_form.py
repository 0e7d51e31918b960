"""The form that runs a pipeline, built from its `args` schema."""

import contextlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django import forms
from django.conf import settings
from django.http import QueryDict
from pydantic import TypeAdapter, ValidationError

from pipelines.arguments import PREVIOUS_RESULT, Values
from pipelines.models import Version
from pipelines.plans import Plan
from runners.models import Runner

_PREFIX = "arg."
_VALUES: TypeAdapter[dict[str, Any]] = TypeAdapter(Values)
_TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a JSON list",
    "object": "a JSON object",
    "null": "null",
}


def fingerprint(plan: Plan) -> str:
    """Differs as soon as other code would run, or the same code has turned out to write."""
    return " ".join([*(str(leaf.version) for leaf in plan.leaves()), "write" * bool(plan.change)])


@dataclass(frozen=True)
class Home:
    """The project or the runner profile that a version belongs to. A portable one has neither."""

    folder: str = ""
    profile: str = ""

    @classmethod
    def of(cls, version: Version) -> "Home":
        return cls(profile=version.profile) if version.on_runner else cls(version.folder)

    def __str__(self) -> str:
        return self.folder or self.profile

    def __bool__(self) -> bool:
        return bool(str(self))


class RunForm(forms.Form):
    """Once it is valid, `arguments` is what the pipeline gets."""

    def __init__(self, plan: Plan, home: Home, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id=f"run-{plan.version.pk if plan.version else 0}-%s")
        self.plan, self.home = plan, home
        self.arguments: dict[str, Any] = {}
        self.shown = fingerprint(plan)
        # A form that is sent twice writes once.
        self.call_id = uuid.uuid4().hex
        parameters = [leaf.definition.parameters for leaf in plan.leaves()]
        required = {name for own in parameters for name in own.schema.get("required", ())}
        self._schemas = {
            name: schema if isinstance(schema, dict) else {}
            for own in parameters
            for name, schema in own.schema["properties"].items()
            if name != PREVIOUS_RESULT
        }
        self._untyped = {name for name, schema in self._schemas.items() if _is_untyped(schema)}
        for name, schema in self._schemas.items():
            self.fields[_PREFIX + name] = _field(name, schema, required=name in required)
        if any(own.open for own in parameters):
            self.fields["more"] = forms.JSONField(
                label="Other arguments",
                required=False,
                help_text='A JSON object, such as {"region": "east"}',
                widget=forms.Textarea({"rows": 2}),
            )
        if not home:
            self.fields["project"] = forms.CharField(
                label="Project folder",
                initial=str(settings.EMERGE_DEFAULT_PROJECT),
                help_text="It runs in any project.",
            )
        if not home and Runner.objects.in_service().exists():
            self.fields["machine"] = forms.CharField(
                label="Runner (optional)",
                required=False,
                max_length=64,
                help_text="A profile or a runner id, to run it there.",
            )

    def clean_project(self) -> str:
        folder: str = self.cleaned_data["project"]
        if not (Path(folder).is_absolute() and Path(folder).is_dir()):
            raise forms.ValidationError("Give the full path of a folder that exists.")
        return folder

    def clean_more(self) -> dict[str, Any]:
        more = self.cleaned_data["more"] or {}
        if not isinstance(more, dict):
            raise forms.ValidationError("This must be a JSON object.")
        return more

    def clean(self) -> None:
        typed = {name: self.cleaned_data.get(_PREFIX + name, "") for name in self._schemas}
        # A browser sends each line break as CRLF.
        texts = {name: text.replace("\r\n", "\n") for name, text in typed.items() if text != ""}
        given = self.cleaned_data.get("more", {}) | self.plan.from_text(texts)
        for name in texts.keys() & self._untyped:
            with contextlib.suppress(ValueError, RecursionError):
                given[name] = json.loads(texts[name])
        for name, value in given.items():
            try:
                self.arguments |= _VALUES.validate_python({name: value})
            except ValidationError:
                self._refuse(name, "NaN and Infinity cannot be sent.")
        for leaf in self.plan.leaves():
            for problem in leaf.definition.parameters.problems(leaf.select(self.arguments)):
                about = (n for n in self._schemas if problem.startswith((f"`{n}`", f"`{n}.")))
                self._refuse(max(about, key=len, default=""), problem.replace("`", ""))

    def _refuse(self, name: str, problem: str) -> None:
        field = _PREFIX + name if name in self._schemas else None
        if field is None or field not in self.errors:
            self.add_error(field, problem)


def _field(name: str, schema: Mapping[str, Any], *, required: bool) -> forms.Field:
    kinds = schema.get("type", [])
    kinds = kinds if isinstance(kinds, list) else [kinds]
    options = schema.get("enum", [True, False] if kinds == ["boolean"] else [])
    notes = [str(schema.get("description", "")).rstrip(".")]
    notes.append("" if options else " or ".join(_TYPE_WORDS[kind] for kind in kinds))
    notes.append('text or JSON: 5 is a number, and "5" is text' if _is_untyped(schema) else "")
    notes.append("" if required else "optional")
    help_text = ", ".join(filter(None, notes))
    common: dict[str, Any] = {
        "label": name,
        "required": required,
        "help_text": help_text[:1].upper() + help_text[1:],
        "error_messages": {"required": f"{name} is missing."},
    }
    if options:
        choices = [("", "Choose…"), *((text, text) for text in map(_as_typed, options))]
        return forms.ChoiceField(choices=choices, **common)
    example = next(map(_as_typed, schema.get("examples", [])), "")
    attributes = {"placeholder": f"e.g. {example}" if example else "", "autocomplete": "off"}
    tall = "\n" in example or bool({"array", "object"} & set(kinds))
    widget = forms.Textarea(attributes | {"rows": 2}) if tall else forms.TextInput(attributes)
    return forms.CharField(strip=False, widget=widget, **common)


def _is_untyped(schema: Mapping[str, Any]) -> bool:
    return schema.keys() <= {"description", "examples", "title"}


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
