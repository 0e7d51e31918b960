"""The form of the Settings screen. It shows rates as percentages."""

from decimal import Decimal
from typing import Any

from django import forms
from django.forms import BoundField
from django.http import QueryDict

from cockpit.live_settings import LiveSettings
from policy import approval
from policy.lifecycle import Thresholds

APPROVAL = "require_approve"

# Each group's heading, and each of its thresholds with a label and what it does.
GROUPS = {
    "From learning to on trial": {
        "promote_min_attempts": ("Attempts for a trial", "Emerge then tries to write a pipeline."),
        "promote_min_success_rate": ("Success for a trial", "The least share that must succeed."),
        "promote_min_verify_rate": ("Checks passed for a trial", "Only checks that ran count."),
        "promote_max_human_fix_rate": (
            "Most corrections by people",
            "Above this an intent stays in learning, or goes back to it.",
        ),
    },
    "From on trial to proven": {
        "stable_min_attempts": ("Attempts to be proven", "Those made while learning count too."),
        "stable_min_success_rate": ("Success to be proven", "The least share that must succeed."),
        "stable_min_verify_rate": ("Checks passed to be proven", "Only checks that ran count."),
        "window_size": ("Recent runs that count", "Every rate here is over this many runs."),
    },
    "Demotion": {
        "demote_min_success_rate": (
            "Success to keep a stage",
            "Below this, over all the runs that count, an intent goes back to learning.",
        ),
        "rollback_consecutive_failures": (
            "Failures in a row",
            "This many send an intent back to learning, or from there to failing.",
        ),
        "bridge_broken_threshold": (
            "Pipeline failures in a row",
            "This many suspend the version, and put a proven intent back on trial.",
        ),
    },
}
LABELS = {name: words[0] for group in GROUPS.values() for name, words in group.items()}
_DEFAULTS = Thresholds().model_dump()
_BOUNDS = Thresholds.model_json_schema()["properties"]


class SettingsForm(forms.Form):
    """Carries the values that it was drawn with, so that it can tell what the person changed."""

    def __init__(
        self, now: LiveSettings, data: QueryDict | None = None, *, may_change: bool = True
    ) -> None:
        super().__init__(data)
        forced = " EMERGE_REQUIRE_APPROVE=1 holds this on." if approval.is_forced() else ""
        self.fields[APPROVAL] = forms.BooleanField(
            label="Require approval",
            help_text="Every new pipeline version waits for a person, even one that has passed "
            f"its checks or was edited by hand.{forced}",
            required=False,
            initial=now.require_approve,
            disabled=bool(forced),
        )
        for group in GROUPS.values():
            for name, (label, effect) in group.items():
                self.fields[name] = _threshold(name, label, effect, getattr(now.policy, name))
        for field in self.fields.values():
            field.disabled |= not may_change
            field.show_hidden_initial = not field.disabled

    def groups(self) -> list[tuple[str, list[BoundField]]]:
        return [(title, [self[name] for name in group]) for title, group in GROUPS.items()]

    def changed_thresholds(self) -> dict[str, int | float]:
        typed = {name: self.cleaned_data[name] for name in self.changed_data if name in LABELS}
        return {name: float(v / 100) if _is_rate(name) else v for name, v in typed.items()}

    def changed_approval(self) -> bool | None:
        return self.cleaned_data[APPROVAL] if APPROVAL in self.changed_data else None


def shown(name: str, value: float) -> str:
    """A threshold's value as this form shows it."""
    return f"{_percentage(value)}%" if _is_rate(name) else str(value)


def _is_rate(name: str) -> bool:
    return isinstance(_DEFAULTS.get(name), float)


def _percentage(rate: float) -> str:
    return f"{(Decimal(str(rate)) * 100).normalize():f}"


def _threshold(name: str, label: str, effect: str, value: float) -> forms.Field:
    rate = _is_rate(name)
    bounds = _BOUNDS[name]
    least, most = (int(bounds[end] * (100 if rate else 1)) for end in ("minimum", "maximum"))
    wanted = f"Give {'a percentage' if rate else 'a whole number'} from {least} to {most:,}."
    options: dict[str, Any] = {
        "label": f"{label} (%)" if rate else label,
        "help_text": f"{effect} Default: {shown(name, _DEFAULTS[name])}.",
        "initial": _percentage(value) if rate else value,
        "min_value": least,
        "max_value": most,
        "error_messages": dict.fromkeys(("required", "invalid", "min_value", "max_value"), wanted),
        # A number input would throw away what was typed if it is no number.
        "widget": forms.TextInput({"inputmode": "decimal", "autocomplete": "off", "title": name}),
    }
    return forms.DecimalField(**options) if rate else forms.IntegerField(**options)
