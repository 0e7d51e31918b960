"""What a new context should know: the connectors, what is stable, and what broke and why."""

from django.db.models import Exists, OuterRef, Q

from connectors import folders
from pipelines.models import ANYWHERE, Version
from plugin.prose import clipped, listed
from policy.lifecycle import Stage
from policy.models import Intent, Transition
from runners.places import Place

LONGEST_INDEX = 200
_STABLE, _CANARY, _BROKEN = 8, 3, 3
_LONGEST_STABLE, _LONGEST_CANARY, _LONGEST_BROKEN, _LONGEST_WHY = 260, 130, 380, 110
# More than these would not fit, however short their names.
_MOST_NAMES = 60


def connector_index() -> str:
    names = folders.names()
    heading = "Emerge connectors:"
    return listed(heading, names[:_MOST_NAMES], LONGEST_INDEX, total=len(names), separator=", ")


def reflection(place: Place) -> str:
    """Only pipelines that would run in this place are named, the most used first."""
    here = Version.objects.active().filter(place_key__in=[place.key, ANYWHERE])
    serving = here.filter(intent=OuterRef("pk"), suspended_reason="")
    runnable = Intent.objects.filter(Q(Exists(serving)) | Q(composite=True)).order_by("-attempts")
    lines = []
    for stage, heading, count, most in (
        (Stage.STABLE, "Stable, so call icc_run:", _STABLE, _LONGEST_STABLE),
        (Stage.CANARY, "On trial:", _CANARY, _LONGEST_CANARY),
    ):
        names = list(runnable.filter(stage=stage).values_list("signature", flat=True)[: count + 1])
        lines.append(
            listed(
                heading,
                names[:count],
                most,
                total=len(names),
                rest=lambda _: "and more (icc_find)",
                separator=", ",
            )
        )
    broken = [f"{name}: {clipped(why, _LONGEST_WHY)}" for name, why in _broken(place).items()]
    heading = "Broke, so take the long way:"
    lines.append(listed(heading, broken[:_BROKEN], _LONGEST_BROKEN, rest=lambda _: "and more"))
    return "\n".join(filter(None, lines))


def _broken(place: Place) -> dict[str, str]:
    """Suspended versions, then demotions that no later move has followed. Newest first."""
    suspended = Version.objects.active().filter(
        place_key__in=[place.key, ANYWHERE], suspended_reason__gt=""
    )
    newest = suspended.order_by("-suspended_after")[:_BROKEN]
    found = dict(newest.values_list("intent__signature", "suspended_reason"))
    # One whose pipeline was only edited has not broken.
    demotions = Transition.objects.filter(unseen=True).exclude(to_stage=Stage.CANARY)
    for move in demotions.select_related("intent").order_by("-pk")[:_BROKEN]:
        failures = move.intent.runs.exclude(error="").order_by("-pk")
        error = failures.values_list("error", flat=True).first() or move.detail
        why = [move.reason.replace("_", " "), error.strip().rpartition("\n")[2]]
        found.setdefault(move.intent.signature, ": ".join(filter(None, why)))
    return found
