"""Emerge 0.3's pipelines: offered for approval, learned afresh from its runs, or refused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from connectors.legacy import home, relearning
from connectors.legacy.intents import Roll
from connectors.legacy.report import PipelineLine, Report
from journal.errors import InvalidInputError
from pipelines import arrivals, edits, files, flaws, synthesis, versions
from pipelines.definitions import Text
from pipelines.models import Origin, Slot, Version, VersionState
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature

_COPIED = "Emerge 0.3 copied it from one run, with that run's values."


@dataclass(frozen=True)
class _Pair:
    root: Path
    stem: str

    def path(self, suffix: str) -> Path:
        return Path(f"{self.root}/{self.stem}{suffix}")

    @property
    def shown(self) -> str:
        paths = map(self.path, (*files.SUFFIXES, ".yml"))
        return str(next(filter(Path.exists, paths), self.path(".py")))

    @property
    def in_place(self) -> bool:
        return home.is_same(self.root, settings.EMERGE_CONNECTOR_ROOT)

    def read(self) -> Text:
        text = Text(*(files.read_text(self.path(suffix)) for suffix in files.SUFFIXES))
        if not text.metadata_text.strip():
            raise InvalidInputError("It is half a pair: its .yaml is missing or empty.")
        return text


def bring_in(roots: Sequence[Path], roll: Roll, report: Report, *, actor: str) -> set[str]:
    """Give the signatures that 0.3's own code, or what its runs teach, would answer."""
    pairs: dict[Signature, list[_Pair]] = {signature: [] for signature in roll.entries}
    for pair in _pairs(roots):
        try:
            pairs.setdefault(edits.signature_of(pair.stem), []).append(pair)
        except InvalidInputError as error:
            report.problems.append(f"{pair.shown} was left out: {error}")
    answered = set()
    for signature in sorted(pairs, key=str):
        if not roll.was_deleted(signature):
            edits.take_up(signature)
            report.pipelines += _lines(signature, pairs[signature], roll, actor)
            current = Version.objects.current().filter(intent__signature=str(signature))
            imported = set(filter(relearning.is_imported, current))
            if imported and imported.issuperset(current.active()):
                answered.add(str(signature))
    return answered


def _pairs(roots: Sequence[Path]) -> Iterator[_Pair]:
    """Those that 0.3 served come first."""
    for waiting in (False, True):
        for root in roots:
            for stem in edits.stems_in(root):
                if waiting == (f"/{files.PENDING}/" in stem):
                    yield _Pair(root, stem)


def _lines(signature: Signature, pairs: list[_Pair], roll: Roll, actor: str) -> list[PipelineLine]:
    entry = roll.entries.get(signature)
    is_composite = bool(entry and entry.composed_from)
    lines: list[tuple[_Pair, PipelineLine]] = []
    for pair in pairs:
        if any(line.found == "pipeline" for _, line in lines):
            break
        if line := _judge(signature, pair, roll, is_composite, actor):
            lines.append((pair, line))
    found = [line for _, line in lines]
    copied = any(line.found == "one_run_copy" for line in found)
    proven = bool(entry and entry.stage.proven and not is_composite)
    if any(line.found == "pipeline" for line in found) or not (copied or proven):
        return found
    intent = roll.intent_named(str(signature))
    if intent is None or intent.composite:
        return found
    first, *others = found or [PipelineLine(intent_signature=str(signature), found="missing")]
    learned = list(_learn_afresh(intent, first, actor))
    if any(line.state == "pending" for line in learned):
        _make_way(intent, [pair for pair, _ in lines if pair.in_place], learned)
    # An intent in canary had no pipeline in 0.3 as a rule.
    expected = found or (entry and entry.stage is Stage.STABLE)
    return [*(line for line in learned if expected or line.version), *others]


def _judge(
    signature: Signature, pair: _Pair, roll: Roll, is_composite: bool, actor: str
) -> PipelineLine | None:
    """None for a pair in our own folder that is not 0.3's."""
    line = PipelineLine(intent_signature=str(signature), found="unusable", path=pair.shown)
    known = None
    slot = Slot.objects.filter(stem=pair.stem).first() if pair.in_place else None
    try:
        text = pair.read()
        same = Version.objects.filter(intent__signature=str(signature), digest=text.digest)
        known = same.order_by("state").first()
        if slot and not (known and known.origin == Origin.LEGACY):
            return None
        if is_composite:
            raise InvalidInputError("Its intent is a composite, which runs only its children.")
        if flaws.is_one_run_copy(arrivals.inspect(signature, text)):
            line.found = "one_run_copy"
            raise InvalidInputError(_COPIED)
    except InvalidInputError as error:
        if slot and not known:
            return None
        line.reason = str(error)
        if known and known.state == VersionState.ACTIVE:
            line.reason += f" It was approved and serves: `emerge rollback {signature}` ends that."
        elif known and known.origin == Origin.LEGACY:
            _forget(known)
            if pair.in_place and not pair.path(".yaml").exists():
                line.path = _Pair(home.backed_up_connectors(), pair.stem).shown
        return line
    if known is None and (intent := roll.intent_named(str(signature))):
        with versions.changing(intent):
            known = arrivals.receive(signature, text, Origin.LEGACY, actor=actor)
    assert known
    return _with(line, known, found="pipeline", reason=" ".join(known.findings))


def _forget(version: Version) -> None:
    """One that the first start put up for approval. Its hash must not approve it either."""
    with versions.changing(version.intent):
        for slot in Slot.objects.filter(intent=version.intent, seen=version.digest):
            if f"/{files.PENDING}/" not in slot.stem:
                _move_to_backups(slot.stem)
                slot.delete()
        version.delete()


def _learn_afresh(intent: Intent, line: PipelineLine, actor: str) -> Iterator[PipelineLine]:
    lessons = relearning.relearn(intent, actor=actor)
    for version, session in lessons.versions.items():
        yield _with(line, version, project=version.folder, session=session)
    if lessons.reasons:
        reason = " ".join([line.reason or "Emerge 0.3 had no pipeline for it.", *lessons.reasons])
        if not lessons.needs_a_project and not intent.versions.current().exists():
            synthesis.ask(intent, reason)
        yield line.model_copy(update={"reason": reason})


def _make_way(intent: Intent, pairs: list[_Pair], lines: list[PipelineLine]) -> None:
    """A refused pair in our own folder holds the name that the new version is to have."""
    with versions.changing(intent):
        for pair in pairs:
            if not Slot.objects.filter(stem=pair.stem).exists():
                before = pair.shown
                _move_to_backups(pair.stem)
                for line in (line for line in lines if line.path == before):
                    line.path = _Pair(home.backed_up_connectors(), pair.stem).shown


def _move_to_backups(stem: str) -> None:
    files.unsettle.everywhere(stem)
    for path in home.back_up_pair(stem):
        path.unlink()


def _with(line: PipelineLine, version: Version, **more: str) -> PipelineLine:
    return line.model_copy(update={"state": str(version.state), "version": str(version), **more})
