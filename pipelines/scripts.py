"""A version that was learned from a script answers only while that script is unchanged."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from journal.errors import ConflictError, EmergeError
from journal.redaction import redact
from pipelines.models import Run, Version
from runners.scripts import read_script


def shared_by(runs: Sequence[Run]) -> tuple[str, str]:
    """The file that all these ran with one text, and its digest, or two empty strings."""
    sources = {(run.script, run.code) for run in runs}
    script, code = sources.pop()
    return (script, _digest(code)) if script and not sources else ("", "")


def without_outdated(runs: list[Run], script: str) -> list[Run]:
    """`runs` come newest first. Those of this script's earlier texts are left out."""
    latest = next((run.code for run in runs if run.script == script), None)
    return [run for run in runs if not script or run.script != script or run.code == latest]


def note_fitting(version: Version, run: Run) -> None:
    """An edit after which the script still fits the version, as of a comment, changed nothing."""
    if run.script and run.script == version.script:
        Version.objects.filter(pk=version.pk).update(script_digest=_digest(run.code))


def refuse_if_edited(version: Version) -> None:
    if not version.script:
        return
    try:
        _, text = read_script(version.script, Path(version.script).parent)
    except EmergeError:
        # With the script gone there is no long way to differ from.
        return
    if _digest(redact(text)) != version.script_digest:
        raise ConflictError(
            f"Nothing ran: {version.script} has changed since {version.intent} was learned from "
            "it. Send it as script_ref, and three runs teach a new version."
        )


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode(errors="backslashreplace")).hexdigest()
