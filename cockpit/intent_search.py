"""Searching, filtering and sorting intents."""

from typing import Literal

from django.db.models import Q, QuerySet
from pydantic import BaseModel, Field

from pipelines.models import Run, RunOutcome, Version
from policy.lifecycle import Stage
from policy.models import Intent, Transition

_ORDERS = {
    "recent": ("-updated_at", "-pk"),
    "oldest": ("updated_at", "pk"),
    "name": ("signature",),
    "runs": ("-attempts", "-pk"),
}
_MOST_WORDS = 8


class Search(BaseModel):
    q: str = Field("", max_length=200, description="Words of the signature or the description")
    stage: Stage | Literal[""] = ""
    connector: str = Field("", max_length=200)
    show: Literal["", "serving", "waiting", "none", "demoted", "unknown", "frozen"] = ""
    sort: Literal["recent", "oldest", "name", "runs"] = "recent"

    @property
    def narrows(self) -> bool:
        return bool(self.q or self.stage or self.connector or self.show)

    def intents(self) -> QuerySet[Intent]:
        conditions = [
            Q(signature__contains=word.lower()) | Q(description__icontains=word)
            for word in self.q.split()[:_MOST_WORDS]
        ]
        conditions += [Q(stage=self.stage)] if self.stage else []
        conditions += [Q(connector=self.connector.lower())] if self.connector else []
        return Intent.objects.filter(*conditions, self._shown()).order_by(*_ORDERS[self.sort])

    def _shown(self) -> Q:
        match self.show:
            case "serving":
                serving = Version.objects.active().filter(suspended_reason="")
                return Q(pk__in=serving.values("intent"))
            case "waiting":
                return Q(pk__in=Version.objects.waiting().values("intent"))
            case "none":
                return Q(composite=False) & ~Q(pk__in=Version.objects.current().values("intent"))
            case "demoted":
                return Q(pk__in=Transition.objects.filter(unseen=True).values("intent"))
            case "unknown":
                return Q(pk__in=Run.objects.filter(outcome=RunOutcome.UNKNOWN).values("intent"))
            case "frozen":
                return Q(frozen=True)
        return Q()
