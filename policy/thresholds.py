"""Reading the thresholds that are in force."""

from policy.lifecycle import Thresholds
from policy.models import Setting

KEY = "policy"


def current() -> Thresholds:
    for saved in Setting.objects.filter(key=KEY).values_list("value", flat=True):
        return Thresholds.model_validate(saved)
    return Thresholds()
