"""Giving an intent a history, one letter for each outcome."""

from policy import registry
from policy.lifecycle import Outcome
from policy.models import Intent
from policy.signatures import Signature

SALES = Signature.parse("shop.read.sales")
OUTCOMES = {
    "+": Outcome(success=True),
    "-": Outcome(success=False),
    "v": Outcome(success=True, verified=True),
    "x": Outcome(success=True, verified=False),
    "h": Outcome(success=True, human_fix=True),
}
CANARY = "+" * 5
STABLE = "+" * 15


def attempt(letters, signature=SALES):
    intent = registry.register(signature)
    for letter in letters:
        registry.record_outcome(intent, OUTCOMES[letter])
    return stored(signature)


def stored(signature=SALES):
    return Intent.objects.named(signature)


def moves(signature=SALES):
    return list(stored(signature).transitions.order_by("pk").values_list("to_stage", "reason"))
