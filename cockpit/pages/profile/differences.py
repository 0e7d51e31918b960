"""What a change did to a rule, in words."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cockpit.templatetags.profile import counted
from memory.profile.generations import Served
from memory.profile.reports import Change

# The weightiest first, each with the class that colours it.
_TONES = {
    "added": "good",
    "removed": "bad",
    "reworded": "warn",
    "rescoped": "warn",
    "approved": "",
    "approval undone": "",
    "evidence changed": "",
}


@dataclass(frozen=True)
class Difference:
    kind: str
    rule: Served
    # Each aspect that differs, as it was and as it is.
    aspects: list[tuple[str, str, str]]

    @property
    def tone(self) -> str:
        return _TONES[self.kind]

    @classmethod
    def of(cls, change: Change) -> "Difference":
        before, after = change.before, change.after
        if not (before and after):
            rule = after or before
            assert rule
            return cls("added" if after else "removed", rule, [])
        old, new = _aspects(before), _aspects(after)
        differing = [key for key in new if old[key] != new[key]]
        aspects = [(key[1], old[key], new[key]) for key in differing]
        if differing:
            return cls(differing[0][0], after, aspects)
        if after.decided_at == before.decided_at:
            return cls("evidence changed", after, [])
        return cls("approved" if after.decided_at else "approval undone", after, [])


def differences(changes: Iterable[Change]) -> list[Difference]:
    return sorted(map(Difference.of, changes), key=lambda each: list(_TONES).index(each.kind))


def summary_of(some: Iterable[Difference]) -> str:
    kinds = Counter(each.kind for each in some)
    return " · ".join(f"{kind.capitalize()}: {count:,}" for kind, count in kinds.items())


def _aspects(rule: Served) -> dict[tuple[str, str], str]:
    weak = f"; weak: {rule.weakness}" if rule.weakness else ""
    return {
        ("reworded", "Rule"): rule.text,
        ("reworded", "Action"): rule.implication or "none",
        ("rescoped", "Domain"): ", ".join(filter(None, [rule.domain, rule.voice])),
        ("rescoped", "Scope"): rule.project or "everywhere",
        ("evidence changed", "Evidence"): f"{rule.kind}, {counted(rule.sessions, 'session')}{weak}",
    }
