"""Taking in the generation that the other machines serve, or finding that it conflicts."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from memory.models.profile import Generation, Profile, Rule, Status
from memory.profile import generations, restoring
from memory.profile.generations import Served
from memory.profile.rulebook import Rulebook
from memory.sync.merging import Sides, substance
from memory.sync.reports import Conflict
from memory.sync.state import SHORT

Choice = Literal["ours", "theirs", "both"]


def base_of(trail: Sequence[str], taken: Collection[str]) -> Generation | None:
    """The newest of the remote's heads that this machine has built on.

    `taken` lacks one whose push was cut off before its answer, so the history is searched too.
    """
    current, heads, seen = Profile.read().current, set(trail), set(taken)
    waiting = [current.digest] if current else []
    while waiting:
        if (digest := waiting.pop())[:SHORT] not in seen:
            seen.add(digest[:SHORT])
            if digest[:SHORT] not in heads and (content := generations.intact(stored(digest))):
                waiting += content.parents
    return next(filter(None, (stored(name) for name in reversed(trail) if name in seen)), None)


def stored(name: str) -> Generation | None:
    return Generation.objects.filter(digest__startswith=name).first() if name else None


def refused_here() -> set[str]:
    return set(Rule.objects.vetoed().values_list("rule_id", flat=True))


class Meeting:
    """Of the rules here and the remote's head, once each side's no has been enforced."""

    def __init__(
        self,
        base: Generation | None,
        head: Generation,
        *,
        heeded: Collection[str],
        pardoned: Collection[str],
        actor: str,
    ) -> None:
        self.base, self.head, self.actor = base, head, actor
        # The rules that their side, and ours, leaves out for a no.
        self.heeded, self.pardoned = {*heeded}, {*pardoned}
        self.before, self.theirs = generations.intact(base), generations.content_of(head).rules
        self.doubts: dict[str, list[str]] = {}

    def weigh(self, refused: Collection[str]) -> None:
        """A rule that was made here in ignorance of a no that has just arrived waits for review."""
        book = Rulebook(self.actor)
        book.object_only_for(refused)
        shared = {*map(substance, [*self.theirs, *(self.before.rules if self.before else [])])}
        for rule in book.active() if refused else []:
            marks = rule.receipts.values_list("mark", flat=True)
            if doubts := book.objections(rule.text, rule.implication, marks, since=rule.decided_at):
                self.doubts[rule.rule_id] = doubts
                if substance(Served.of(rule)) not in shared:
                    self._hold(book, rule)

    def conflict(self, *, joining: bool) -> Conflict | None:
        sides = self._sides()
        ours, theirs = (
            sides.changes(sides.ours, sides.theirs),
            sides.changes(sides.theirs, sides.ours),
        )
        if not (ours and theirs) or (joining and not self.base and not sides.clash()):
            return None
        return Conflict(
            base=self.base.digest if self.base else "",
            their_generation=self.head.digest,
            ours=ours,
            theirs=theirs,
            heeded=sorted(self.heeded),
        )

    def settle(self, choice: Choice, reason: str) -> None:
        sides, book = self._sides(), Rulebook(self.actor)
        whole = {"ours": sides.ours, "theirs": sides.theirs}
        # A rule that was served beside a no is not put in doubt by it on each new machine.
        book.object_only_for(refused_here() - self.heeded)
        restoring.align(book, [*whole[choice].values()] if choice in whole else sides.merged())
        for rule in book.rules:
            if rule.rule_id in self.doubts and rule.status == Status.RETIRED:
                self._hold(book, rule)
        if _active() != self.theirs:
            generations.switch(reason, actor=self.actor, merged=[self.head.digest])
        elif book.profile.current != self.head:
            generations.serve(self.head, actor=self.actor)

    def _hold(self, book: Rulebook, rule: Rule) -> None:
        # A pending rule with this set would count as refused.
        rule.decided_at = None
        book.set_status(rule, Status.PENDING, "rule_proposed", self.doubts[rule.rule_id])

    def _sides(self) -> Sides:
        """Without the rules that are refused or forgotten, which no choice brings back."""
        rules = Rule.objects.exclude(pk__in=Rule.objects.vetoed())
        open_to_choice = set(rules.values_list("rule_id", flat=True))

        def by_id(some: Iterable[Served]) -> dict[str, Served]:
            return {served.rule_id: served for served in some if served.rule_id in open_to_choice}

        return Sides(
            base=by_id(self.before.rules if self.before else []),
            ours=by_id(_active()),
            theirs=by_id(self.theirs),
            doubted={*self.doubts, *rules.pending().values_list("rule_id", flat=True)},
            pardoned=self.heeded | self.pardoned,
        )


def _active() -> list[Served]:
    active = Rule.objects.active().order_by("rule_id").prefetch_related("receipts")
    return [Served.of(rule) for rule in active]
