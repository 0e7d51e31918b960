"""Two machines' served rules, against those that both last had."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from memory.profile import wording
from memory.profile.generations import Served
from memory.profile.reports import Change
from memory.sync.verdicts import microseconds

Rules = Mapping[str, Served]


@dataclass(frozen=True)
class Sides:
    base: Rules
    ours: Rules
    theirs: Rules
    # Those that one side lacks only because a person's no has put them in doubt.
    doubted: Collection[str]
    # Those that one side lacks only for a no that has been taken back.
    pardoned: Collection[str]

    def changes(self, side: Rules, other: Rules) -> list[Change]:
        """What one side really changed, and the other did not."""
        return [
            Change(before=self.base.get(name), after=side.get(name))
            for name in sorted({*self.base, *side})
            if substance(side.get(name)) not in (substance(r.get(name)) for r in (self.base, other))
            if name in side or not (name in self.doubted or name in self.pardoned)
        ]

    def clash(self) -> bool:
        """Whether both have one rule, in different words."""
        both = self.ours.keys() & self.theirs.keys()
        return any(substance(self.ours[name]) != substance(self.theirs[name]) for name in both)

    def merged(self) -> list[Served]:
        chosen = filter(None, map(self._chosen, sorted({*self.ours, *self.theirs})))
        # Each machine may have given the same rule an id of its own.
        distinct = {
            (wording.normal(served.text), served.project): served
            for served in sorted(chosen, key=_decided)
        }
        return list(distinct.values())

    def _chosen(self, name: str) -> Served | None:
        base, ours, theirs = (rules.get(name) for rules in (self.base, self.ours, self.theirs))
        if not (ours and theirs):
            kept = ours or theirs
            touched = substance(kept) != substance(base) or _decided(kept) > _decided(base)
            return kept if touched or name in self.pardoned else None
        for aspect in (substance, _decided):
            if aspect(ours) != aspect(theirs):
                if aspect(base) in (aspect(ours), aspect(theirs)):
                    return theirs if aspect(ours) == aspect(base) else ours
                return max(ours, theirs, key=_decided)
        return theirs


def substance(served: Served | None) -> object:
    """What it tells an agent to do, without its evidence."""
    return served and (served.text, served.implication, served.domain, served.voice, served.project)


def _decided(served: Served | None) -> int:
    return microseconds(served.decided_at) if served else 0
