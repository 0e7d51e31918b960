"""Reading the file that a `script_ref` names."""

import tokenize
from pathlib import Path

from django.conf import settings

from journal.errors import InvalidInputError, NotFoundError

_UNAPPROVED = {"_pending", "_set_aside"}


def read_script(reference: str, project: Path) -> tuple[Path, str]:
    """The path and text of a script under an allowed root. Links are followed first."""
    roots = settings.EMERGE_SCRIPT_ROOTS or [
        project,
        settings.EMERGE_CONNECTOR_ROOT,
        settings.EMERGE_HOME / "assets",
    ]
    try:
        path = (project / Path(reference).expanduser()).resolve()
        if not any(path.is_relative_to(root.resolve()) for root in roots):
            raise InvalidInputError(
                f"script_ref {path} is outside the allowed roots ({', '.join(map(str, roots))}). "
                "Move it there, or add its folder to EMERGE_SCRIPT_ROOTS."
            )
        connectors = settings.EMERGE_CONNECTOR_ROOT.resolve()
        if path.is_relative_to(connectors) and _UNAPPROVED & {*path.relative_to(connectors).parts}:
            raise InvalidInputError(
                f"script_ref {path} awaits a person's approval or was set aside, so it did not run."
            )
        if not path.is_file():
            raise NotFoundError(f"script_ref {path} is not a file. Check the path.")
        if path.stat().st_size > settings.EMERGE_MAX_REQUEST_BYTES:
            raise InvalidInputError(
                f"script_ref {path} is over {settings.EMERGE_MAX_REQUEST_BYTES} bytes. "
                "Move its data to another file, or raise EMERGE_MAX_REQUEST_BYTES."
            )
        with tokenize.open(path) as script:
            return path, script.read()
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InvalidInputError(
            f"script_ref {reference!r} cannot be decoded: {error}. "
            "Save it as UTF-8, or name its encoding in a `# coding:` line."
        ) from error
    except (OSError, ValueError, RuntimeError) as error:
        raise InvalidInputError(f"script_ref {reference!r} cannot be read: {error}") from error
