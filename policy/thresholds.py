"""Reading the thresholds that are in force."""

from journal import rows
from policy.lifecycle import Thresholds
from policy.models import Setting

KEY = "policy"


def current() -> Thresholds:
    saved = rows.first(Setting, '"key" = %s', KEY)
    return Thresholds.model_validate(saved.value) if saved else Thresholds()
