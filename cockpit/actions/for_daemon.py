"""The built-in actions that the daemon applies itself."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from connectors import folders, notes
from journal.action_types import DaemonAction, Preview, Words, register
from journal.errors import InvalidInputError
from journal.redaction import MARK
from pipelines import edits, files, versions
from policy import registry
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature


class IntentAction(DaemonAction):
    key: str

    @property
    def signature(self) -> Signature:
        return Signature.parse(self.key)

    def prepared(self) -> Self:
        edits.take_up(self.signature)
        return self.model_copy(update={"key": Intent.objects.named(self.signature).signature})


class IntentFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    stage: Stage | None = None
    frozen: bool | None = None
    description: str | None = Field(None, max_length=2000)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (self.stage, self.frozen, self.description) == (None, None, None):
            raise ValueError("give stage, frozen or description")
        return self


@register
class SetIntent(IntentAction):
    """Move an intent to a stage, freeze or unfreeze it, or describe it."""

    type = "intent.set"
    hazard = "write"

    fields: IntentFields

    def preview(self) -> Preview:
        stage, frozen, description = self.fields.stage, self.fields.frozen, self.fields.description
        changes = [
            stage and f"move it to {stage}",
            frozen is not None and ("freeze it" if frozen else "unfreeze it"),
            description is not None and ("describe it" if description else "clear its description"),
        ]
        told = ", ".join(change for change in changes if isinstance(change, str))
        return Preview(f"Change {self.key}: {told}", description or "")

    def apply(self, *, actor: str, undo: ExitStack) -> None:
        signature, wanted = self.signature, self.fields
        moves = wanted.stage not in (None, Intent.objects.named(signature).stage)
        if wanted.frozen is not None and moves:
            registry.set_frozen(signature, False, actor=actor)
        if wanted.stage:
            registry.set_stage(signature, wanted.stage, actor=actor)
        if wanted.frozen is not None:
            registry.set_frozen(signature, wanted.frozen, actor=actor)
        if wanted.description is not None:
            registry.set_description(signature, wanted.description, actor=actor)


@register
class DeleteIntent(IntentAction):
    """Forget an intent and its versions, and set its files aside."""

    type = "intent.delete"
    hazard = "danger"

    def preview(self) -> Preview:
        return Preview(f"Delete {self.key} with its versions, and set its files aside")

    def apply(self, *, actor: str, undo: ExitStack) -> None:
        intent = Intent.objects.named(self.signature)
        stems = {files.stem_of(intent.parsed), *intent.slots.values_list("stem", flat=True)}
        paths = [files.path_of(stem, suffix) for stem in stems for suffix in files.SUFFIXES]
        homes = {path.lstat().st_ino: path for path in paths if path.exists()}
        aside = files.path_of(files.stem_of(intent.parsed, files.SET_ASIDE), "").parent
        undo.callback(_move_back, aside, homes)
        versions.delete_intent(intent, actor=actor)


def _move_back(aside: Path, homes: dict[int, Path]) -> None:
    """A file gets a new name when it is set aside, but keeps its inode."""
    for path in list(aside.glob("*")):
        if home := homes.get(path.lstat().st_ino):
            path.replace(home)


@register
class CommentOnNotes(DaemonAction):
    """Add a signed and dated paragraph to the end of a connector's notes."""

    type = "notes.comment"
    hazard = "safe"

    connector: str
    comment: Words

    def prepared(self) -> Self:
        if "\0" in self.comment or MARK.search(self.comment):
            raise InvalidInputError("The comment holds a NUL or a secret's mark. Take it out.")
        return self.model_copy(update={"connector": folders.existing(self.connector)})

    def preview(self) -> Preview:
        return Preview(f"Add a comment to the notes of {self.connector}", self.comment)

    def apply(self, *, actor: str, undo: ExitStack) -> None:
        notes.comment(self.connector, self.comment, actor=actor, undo=undo)


@register
class EditNotes(DaemonAction):
    """Replace a connector's notes, unless they have changed in the meantime."""

    type = "notes.edit"
    hazard = "write"

    connector: str
    content: str
    revision: str = Field("", description="What the edit began from; by default, what is there now")

    def prepared(self) -> Self:
        connector = folders.existing(self.connector)
        revision = self.revision or notes.read(connector).revision
        notes.check(connector, self.content, revision=revision)
        return self.model_copy(update={"connector": connector, "revision": revision})

    def preview(self) -> Preview:
        before = notes.read(self.connector).text
        return Preview(f"Edit the notes of {self.connector}", self.content, before)

    def apply(self, *, actor: str, undo: ExitStack) -> None:
        notes.save(self.connector, self.content, revision=self.revision, actor=actor, undo=undo)
