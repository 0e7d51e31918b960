"""Reading JSON that a person saved."""

import json
import re
from typing import Any

from journal.errors import InvalidInputError

# What stands where the parser stopped, and what to do about it.
_FIXES = {
    "```": "Remove the Markdown fence around it.",
    r"//|/\*|#": "JSON has no comments, so remove this one.",
    "['\u2018\u2019\u201c\u201d]": 'Write its quotes as plain double ones: ".',
    r"[^\S \t\r\n]|[\u200b\ufeff]": "An unusual space stands there: retype it as a plain one.",
    r"\\": "Double each backslash.",
}


def parse_json(name: str, saved: str | bytes) -> Any:
    try:
        return json.loads(saved)
    except json.JSONDecodeError as error:
        cause = f"{error}. {_fix_for(error)}".strip()
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as UTF-8."
    except RecursionError:
        cause = "it is nested too deeply."
    except ValueError:
        cause = "a number in it is too long."
    raise InvalidInputError(f"{name} is not valid JSON: {cause}")


def _fix_for(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not rest.strip():
        return "It ends early." if before else "It is empty."
    # Python points at the bracket, and from 3.13 on at the comma.
    if re.match(r",\s*[}\]]", before[-1:] + rest) or re.match(r",\s*[}\]]", rest):
        return "Remove the comma after the last item."
    return next((fix for found, fix in _FIXES.items() if re.match(found, rest)), "")
