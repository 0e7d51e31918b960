"""What a new context should know: the connectors, what is stable, and what broke and why."""

from django.db.models import Exists, OuterRef

from connectors import folders
from journal.errors import EmergeError
from pipelines import plans, versions
from pipelines.models import Run, Span, Version
from plugin.prose import clipped, listed
from policy.lifecycle import Stage
from policy.models import Intent, Transition
from policy.signatures import Signature
from runners.places import Place

LONGEST_INDEX = 200
# Of the newest demotions and jobs, for those that belong here.
LOOKED_THROUGH = 50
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
    runnable = versions.intents_served_in(place.key).order_by("-attempts")
    lines = []
    for stage, heading, count, most in (
        (Stage.STABLE, "Stable, for icc_run if one fits:", _STABLE, _LONGEST_STABLE),
        (Stage.CANARY, "On trial:", _CANARY, _LONGEST_CANARY),
    ):
        most_used = runnable.filter(stage=stage).values_list("signature", "composite")[: 2 * count]
        names = [name for name, composite in most_used if not composite or _runs_in(place, name)]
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


def _runs_in(place: Place, signature: str) -> bool:
    try:
        return bool(plans.plan_for(Signature.parse(signature), place))
    except EmergeError:
        return False


def used_in(place: Place, signatures: list[str]) -> set[str]:
    """Another project's troubles are none of this session's business."""
    if not signatures:
        return set()
    runs = Run.objects.filter(intent=OuterRef("pk"), place_key=place.key)
    spans = Span.objects.filter(signature=OuterRef("signature"), place_key=place.key)
    used = Intent.objects.filter(Exists(runs) | Exists(spans), signature__in=signatures)
    return set(used.values_list("signature", flat=True))


def _broken(place: Place) -> dict[str, str]:
    """Suspended versions, then demotions that no later move has followed. Newest first."""
    suspended = Version.objects.active_in(place.key).filter(suspended_reason__gt="")
    newest = suspended.order_by("-suspended_after")[:_BROKEN]
    found = dict(newest.values_list("intent__signature", "suspended_reason"))
    # One whose pipeline was only edited has not broken.
    demotions = Transition.objects.filter(unseen=True).exclude(to_stage=Stage.CANARY)
    moves = list(demotions.order_by("-pk").values_list("pk", "intent__signature")[:LOOKED_THROUGH])
    here = used_in(place, [signature for _, signature in moves])
    chosen = [pk for pk, signature in moves if signature in here][:_BROKEN]
    for move in demotions.filter(pk__in=chosen).select_related("intent").order_by("-pk"):
        failures = move.intent.runs.filter(place_key=place.key).exclude(error="").order_by("-pk")
        error = failures.values_list("error", flat=True).first() or move.detail
        why = [move.reason.replace("_", " "), error.strip().rpartition("\n")[2]]
        found.setdefault(move.intent.signature, ": ".join(filter(None, why)))
    return found
