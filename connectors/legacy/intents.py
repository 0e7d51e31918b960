"""Emerge 0.3's registry: each intent's counters, stage and history."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from django.db import transaction
from django.utils import timezone
from pydantic import ValidationError

from connectors.legacy import home, notebook
from connectors.legacy.home import OldHome
from connectors.legacy.records import IntentEntry, Registry, moment
from connectors.legacy.report import Report
from journal.errors import EmergeError, InvalidInputError
from policy import registry
from policy.lifecycle import Stage
from policy.models import Intent, Transition
from policy.signatures import Signature

NO_PIPELINE = "imported_without_pipeline"
_ACTOR = "Emerge 0.3"


class Roll:
    """The intents that a home names, in its registry or anywhere else."""

    def __init__(self, old: OldHome, report: Report) -> None:
        self.entries = dict(_entries(old, report))
        self._report = report
        self._found: dict[str, Intent | None] = {"": None}

    def intent_named(self, name: str) -> Intent | None:
        """Made if it is new. None for a bad name, or if it was deleted since an earlier import."""
        if name not in self._found:
            try:
                self._found[name] = self._registered(Signature.parse(name))
            except InvalidInputError as error:
                self._found[name] = None
                self._report.problems.append(str(error))
        return self._found[name]

    def was_deleted(self, signature: Signature) -> bool:
        known = Intent.objects.filter(signature=str(signature)).exists()
        return not known and notebook.recall(f"intent {signature}") is not None

    @transaction.atomic
    def _registered(self, signature: Signature) -> Intent | None:
        if self.was_deleted(signature):
            return None
        if notebook.recall(f"intent {signature}") is None:
            notebook.note(f"intent {signature}", {})
        entry = self.entries.get(signature)
        return registry.register(signature, description=entry.description if entry else "")

    def give_histories(self, with_pipelines: Collection[str], *, actor: str) -> None:
        """`with_pipelines` are those that 0.3's own code, or its runs, would answer."""
        intents = {signature: self.intent_named(str(signature)) for signature in self.entries}
        for signature, entry in sorted(
            self.entries.items(), key=lambda e: bool(e[1].composed_from)
        ):
            if intent := intents[signature]:
                try:
                    self._give(intent, entry, str(signature) in with_pipelines, actor)
                except EmergeError as error:
                    self._report.problems.append(f"{signature} came without its history: {error}")

    @transaction.atomic
    def _give(self, intent: Intent, entry: IntentEntry, has_pipeline: bool, actor: str) -> None:
        intent, tally = Intent.objects.named(intent.parsed, lock=True), self._report.intents
        past = _past(entry)
        lowered = past.stage is Stage.STABLE and not (has_pipeline or past.frozen or past.children)
        theirs = notebook.digest(f"{lowered} {entry.model_dump_json()}".encode())
        earlier = notebook.recall(f"intent {intent}") or {}
        if earlier.get("theirs") == theirs:
            tally.already_here += 1
        elif not (earlier["ours"] == _state(intent) if earlier else _is_blank(intent, past)):
            tally.kept.append(intent.signature)
        else:
            intent = registry.take_over(intent, _lowered(past) if lowered else past, actor=actor)
            notebook.note(f"intent {intent}", {"theirs": theirs, "ours": _state(intent)})
            tally.updated += bool(earlier)
            tally.added += not earlier
            tally.lowered += [intent.signature] if lowered else []


def _entries(old: OldHome, report: Report) -> Iterator[tuple[Signature, IntentEntry]]:
    for name, given in _registry(old, report).intents.items():
        try:
            yield Signature.parse(name), IntentEntry.model_validate(given)
        except ValidationError as error:
            subject = f"The registry's entry for {name[:200]} was left out"
            report.problems.append(str(InvalidInputError.about(subject, error)))
        except InvalidInputError as error:
            report.problems.append(f"An entry of the registry was left out. {error}")


def _registry(old: OldHome, report: Report) -> Registry:
    faults = []
    for path in old.registries:
        try:
            if not path.exists():
                faults.append(f"{path} is missing.")
                continue
            found = home.read(path, Registry)
        except InvalidInputError as error:
            faults.append(str(error))
            continue
        if faults:
            instead = f"{path.name} was used, which may lack the last changes."
            report.problems.append(" ".join([*faults, instead]))
        return found
    lost = "No backup of it can be used, so the intents come without their counters and stages."
    report.problems.append(" ".join([*faults, lost]))
    return Registry(intents={})


def _past(entry: IntentEntry) -> registry.Past:
    updated_at = moment(entry.updated_at_ms) if entry.updated_at_ms else timezone.now()
    moves, before = [], Stage.EXPLORE
    for row in entry.transition_history:
        figures = {"attempts", "success_rate", "verify_rate", "human_fix_rate"}
        moves.append(
            Transition(
                at=moment(row.ts_ms) if row.ts_ms else updated_at,
                from_stage=row.from_stage or before,
                to_stage=row.to_stage,
                reason=row.reason[:64],
                detail=row.bridge_failure_reason,
                actor=_ACTOR,
                **row.model_dump(include=figures),
            )
        )
        before = row.to_stage
    return registry.Past(
        stage=entry.stage,
        frozen=entry.frozen,
        attempts=entry.attempts,
        successes=entry.successes,
        human_fixes=entry.human_fixes,
        updated_at=updated_at,
        moves=moves,
        children=[Signature.parse(child) for child in entry.composed_from],
    )


def _lowered(past: registry.Past) -> registry.Past:
    """Whatever comes to answer it is new code, which canary is there to check."""
    move = Transition(
        from_stage=Stage.STABLE,
        to_stage=Stage.CANARY,
        reason=NO_PIPELINE,
        detail="Nothing that earned this stage in Emerge 0.3 would answer it here.",
        actor="emerge",
        attempts=past.attempts,
    )
    return replace(past, stage=Stage.CANARY, moves=[*past.moves, move])


def _state(intent: Intent) -> list[object]:
    """All that a run or a person could have changed. A composite moves with its children."""
    counters = [intent.attempts, intent.successes, intent.human_fixes]
    if intent.composite:
        return [*counters, [child.signature for child in intent.children()]]
    return [*counters, intent.frozen, intent.last_move_id()]


def _is_blank(intent: Intent, past: registry.Past) -> bool:
    would_be_hidden = bool(past.children) and intent.versions.current().exists()
    return _state(intent) == [0, 0, 0, False, None] and not would_be_hidden
