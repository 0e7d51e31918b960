"""What the agent needs to write a connector's missing pipelines."""

from typing import Any

from django.template.loader import render_to_string
from pydantic import BaseModel

from connectors import folders, watching
from journal.errors import InvalidInputError
from pipelines import synthesis
from runners.operators.profiles import PreferenceHint


class Brief(BaseModel):
    jobs: list[synthesis.Request]
    # As the files are now, which may be newer than the jobs.
    notes: str = ""
    synthesis_hints: dict[str, Any] = {}
    # Of its watcher profile, while a job has patterns.
    preference_hints: list[PreferenceHint] = []
    problems: list[str] = []
    instructions: str


def brief_for(connector: str) -> Brief:
    brief = Brief(
        jobs=synthesis.waiting(connector), instructions=render_to_string("connectors/synthesis.txt")
    )
    if any(job.patterns for job in brief.jobs):
        brief.instructions += render_to_string("connectors/reverse_synthesis.txt")
        profile = watching.profile_of(connector)
        brief.preference_hints = profile.preference_hints if profile else []
    try:
        brief.notes = folders.notes_of(connector)
    except InvalidInputError as error:
        brief.problems.append(str(error))
    try:
        brief.synthesis_hints = folders.hints_of(connector)
    except InvalidInputError as error:
        brief.problems.append(str(error))
    return brief
