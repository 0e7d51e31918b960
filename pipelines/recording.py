"""Filling in a Run row, where all text is redacted, and reading one back as a sample."""

import json
from collections.abc import Mapping
from typing import Any

from journal.redaction import redact, redact_json
from pipelines.arguments import digest_of
from pipelines.crystallizer import Sample
from pipelines.models import Run, RunKind, RunOutcome, Version
from pipelines.shapes import Shape
from policy.models import Intent
from runners.places import Caller, Place

_KEPT = 8000


def new_run(kind: RunKind, intent: Intent | None, caller: Caller, place: Place) -> Run:
    run = Run(kind=kind, intent=intent, session=caller.session, outcome=RunOutcome.RUNNING)
    run.place, run.runner = place, str(place.runner or "")
    return run


def note_arguments(run: Run, version: Version | None, args: Mapping[str, Any]) -> None:
    assert run.intent
    run.version, run.args = version, storable(args)
    run.args_digest = digest_of(run.intent.signature, args)


def note_output(run: Run, *, stdout: str, value: Any, shape: Shape | None) -> None:
    run.stdout = kept(stdout)
    if shape is not None:
        run.result = kept(json.dumps(value, ensure_ascii=False))
        run.shape = redact_json(shape.model_dump())


def note_failure(run: Run, error_class: str, error: str) -> None:
    run.outcome, run.error_class, run.error = RunOutcome.FAILURE, error_class, kept(error)


def sample_of(run: Run) -> Sample:
    return Sample(
        code=run.code,
        prelude=tuple(run.prelude),
        script_args=run.script_args,
        result_name=run.result_name,
        shape=Shape(**run.shape) if run.shape else None,
        obstacle=run.obstacle,
        run_id=run.pk or 0,
        day=run.at.date(),
    )


def kept(text: str) -> str:
    # Redacting a longer stretch than is kept leaves no secret cut in half.
    return redact(text[: 2 * _KEPT])[:_KEPT].replace("\0", "\ufffd")


def storable(value: Mapping[str, Any]) -> Any:
    return redact_json(dict(value))
