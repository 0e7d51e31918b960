"""A connector's other files. Notes and hints are copied, and whatever could run is held."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from django.conf import settings

from connectors import folders, held, limits
from connectors.legacy import home, notebook
from connectors.legacy.report import FileLine, Report
from journal.errors import InvalidInputError
from pipelines import files
from policy.signatures import CONNECTOR, Mode

_PIPELINE_FOLDERS = tuple(f"pipelines/{mode}/" for mode in Mode)
_JUNK = ("__pycache__", ".DS_Store")

_Outcome = tuple[Literal["copied", "held", "set_aside"], str]


def bring_in(roots: Sequence[Path], report: Report) -> None:
    """Of two roots that have a file, the first wins, as it did in 0.3."""
    seen: set[tuple[str, str]] = set()
    for folder in (path for root in roots for path in sorted(root.glob("[!.]*")) if path.is_dir()):
        try:
            if not CONNECTOR.fullmatch(folder.name):
                raise InvalidInputError(
                    "A connector's name starts with a letter and holds only a-z, 0-9, _ and -."
                )
            if home.is_same(folder, folders.folder_of(folder.name)):
                report.files += _held_in_place(folder.name)
            else:
                report.files += _copy(folder, seen)
        except InvalidInputError as error:
            report.problems.append(f"The files of {folder} were left out. {error}")


def _held_in_place(connector: str) -> Iterator[FileLine]:
    for waiting in held.waiting(connector):
        if (home.backed_up_connectors() / connector / waiting.name).exists():
            yield FileLine(connector=connector, name=waiting.name, outcome="held")


def _copy(folder: Path, seen: set[tuple[str, str]]) -> Iterator[FileLine]:
    connector, found = folder.name, dict(_walk(folder))
    wanted = [folder / name for name, reason in found.items() if not reason]
    limits.check_size("It", files=len(wanted), size=sum(path.stat().st_size for path in wanted))
    for name, reason in found.items():
        if (connector, name) in seen:
            continue
        seen.add((connector, name))
        try:
            done = None if reason else _take(connector, name, (folder / name).read_bytes())
        except OSError as error:
            done, reason = None, f"It cannot be copied: {error.strerror}."
        if done:
            yield FileLine(connector=connector, name=name, outcome=done[0], reason=done[1])
        elif reason and not (folders.folder_of(connector) / name).exists():
            yield FileLine(connector=connector, name=name, outcome="left_out", reason=reason)


def _walk(folder: Path) -> Iterator[tuple[str, str]]:
    """Each name but the pipelines', with the reason for leaving it out if there is one."""
    for top, inner, names in os.walk(folder):
        entered = []
        for path in (Path(top, each) for each in sorted([*inner, *names]) if each not in _JUNK):
            name = path.relative_to(folder).as_posix()
            by_hand = f"Copy {path} yourself if it is needed."
            if name.startswith(_PIPELINE_FOLDERS) and path.suffix in (*files.SUFFIXES, ".yml"):
                continue
            if path.name.startswith("."):
                yield name, f"A dotfile may hold secrets. {by_hand}"
            elif path.is_symlink() or not (path.is_dir() or path.is_file()):
                yield name, f"It is a link, or no plain file. {by_hand}"
            elif name in (files.PENDING, files.SET_ASIDE):
                yield name, f"Emerge keeps this name for itself. {by_hand}"
            elif path.is_dir():
                entered.append(path.name)
            else:
                yield name, ""
        inner[:] = entered


def _take(connector: str, name: str, data: bytes) -> _Outcome | None:
    """None where there is nothing to do or to say."""
    subject, digest = f"file {connector}/{name}", notebook.digest(data)
    target, waiting = folders.folder_of(connector) / name, held.path_of(connector, name)
    with files.lock:
        earlier = notebook.recall(subject)
        done: _Outcome | None
        if _digest_of(waiting) == digest:
            done = "held", ""
        elif digest in (earlier, _digest_of(target)):
            done = None
        elif held.needs_approval(name):
            if _digest_of(waiting) not in (None, earlier):
                held.keep(connector, name, waiting.read_bytes())
            folders.replace_file(waiting, data)
            done = "held", ""
        elif _digest_of(target) in (None, earlier):
            folders.replace_file(target, data)
            done = "copied", ""
        else:
            kept = held.keep(connector, name, data).relative_to(settings.EMERGE_CONNECTOR_ROOT)
            done = "set_aside", f"The one here differs, and stays. That of 0.3 is now {kept}."
        notebook.note(subject, digest)
    return done


def _digest_of(path: Path) -> str | None:
    return notebook.digest(path.read_bytes()) if path.is_file() else None
