"""Reading and searching files as Claude Code's Read, Glob and Grep do, or refusing to."""

from __future__ import annotations

import codecs
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import patterns
from .failures import printable
from .patterns import InexactError

LARGEST_READ = 256 * 2**10
MOST_NAMES = 100
DEFAULT_LINES = 250
_LONGEST_LINE = 500
# A NUL this early is seen before any match is.
_SNIFFED = 8192
_NOT_TEXT = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".ipynb"}
_NEVER_SEARCHED = {".git", ".svn", ".hg", ".bzr", ".jj", ".sl"}
_OTHER_IGNORE_FILES = (".ignore", ".rgignore")
_COLLATION = {mark: rank for rank, mark in enumerate(" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$")}


def answer(action: str, fields: dict[str, Any]) -> dict[str, Any]:
    actions: dict[str, Callable[..., object]] = {"read_file": _read, "glob": _glob, "grep": _grep}
    try:
        value = actions[action](**fields)
    except (OSError, ValueError, InexactError) as error:
        return {"failure": {"kind": type(error).__name__, "summary": printable(str(error))}}
    return {"value": value}


def _read(path: str, offset: int = 1, limit: int = 0) -> dict[str, Any]:
    file = Path(path).expanduser()
    if file.suffix.lower() in _NOT_TEXT or not file.is_file():
        raise InexactError(f"{path} is not a text file")
    lines, size = [], 0
    with file.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            if number >= offset:
                lines.append(line.removeprefix(codecs.BOM_UTF8) if number == 1 else line)
                size += len(line)
            if size > LARGEST_READ:
                raise InexactError(f"over 256 KiB of {path} would be read. Give a `limit`")
            if limit and len(lines) == limit:
                break
    content = b"".join(lines).decode().replace("\r\n", "\n")
    if "\0" in content:
        raise InexactError(f"{path} is not a text file")
    return {"content": content.removesuffix("\n") if limit and len(lines) == limit else content}


def _glob(pattern: str, path: str = ".") -> dict[str, Any]:
    """Ignore rules do not apply, links are skipped, and the oldest file comes first."""
    root, wanted = Path(path).expanduser(), patterns.glob(pattern)
    found, pending = [], [root]
    while pending:
        files, folders = _entries([pending.pop()])
        found += [file for file in files if wanted.fullmatch(file.relative_to(root).as_posix())]
        pending += folders
    if len(found) > MOST_NAMES:
        raise InexactError(f"over {MOST_NAMES} files match {pattern}, so Glob may leave some out")
    found.sort(key=lambda file: (file.stat().st_mtime_ns, str(file)))
    return {"filenames": [_shown(file) for file in found]}


def _grep(
    pattern: str,
    path: str = ".",
    glob: str = "",
    output_mode: str = "files_with_matches",
    ignore_case: bool = False,
    line_numbers: bool = True,
    before: int = 0,
    after: int = 0,
    head_limit: int = DEFAULT_LINES,
) -> dict[str, Any]:
    root, wanted = Path(path).expanduser(), patterns.regex(pattern, ignore_case=ignore_case)
    alone = root.is_file()
    if glob and (alone or re.search(r"[\s,]", re.sub(r"\{[^{}\s]*\}", "", glob))):
        raise InexactError("`glob` must be one pattern, and `path` then a folder")
    files = [root] if alone else _searched(root, patterns.glob(glob) if glob else None)
    entries: list[str] = []
    for file in sorted(files, key=_shown):
        lines = _lines(file, wanted, named=alone)
        hits = [index for index, line in enumerate(lines) if wanted.search(line)]
        if hits and output_mode == "content":
            entries += ["--"] if entries and before + after else []
            name = "" if alone else _shown(file)
            entries += _excerpts(name, lines, hits, before, after, line_numbers)
        elif hits:
            entries.append(_shown(file) + (f":{len(hits)}" if output_mode == "count" else ""))
    if output_mode == "files_with_matches":
        entries.sort(key=lambda name: (-Path(name).stat().st_mtime_ns, _as_collated(name)))
    kept = entries[: head_limit or None]
    cut = {"truncated": True} if len(kept) < len(entries) else {}
    if output_mode == "files_with_matches":
        return {"filenames": kept, **cut}
    return {"content": "\n".join(kept), **cut}


def _entries(parents: list[Path]) -> tuple[list[Path], list[Path]]:
    files, folders = [], []
    for parent in parents:
        with os.scandir(parent) as listing:
            for entry in listing:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(parent / entry.name)
                elif entry.is_file(follow_symlinks=False):
                    files.append(parent / entry.name)
    return files, folders


def _searched(root: Path, only: re.Pattern[str] | None) -> Iterator[Path]:
    """The files that git does not ignore. One that `only` matches is searched even so."""

    def chosen(entry: Path) -> bool:
        return bool(only and only.fullmatch(entry.relative_to(root).as_posix()))

    around = [root.resolve(), *root.resolve().parents]
    in_git = any((folder / ".git").exists() for folder in around)
    if in_git and not (root / ".git").exists() and _ignored(root, [root]):
        raise InexactError(f"git ignores {root}, and Grep has rules of its own there")
    _refuse_other_rules(around, (*_OTHER_IGNORE_FILES, *([] if in_git else [".gitignore"])))
    level = [root]
    while level:
        files, folders = _entries(level)
        left_out = _ignored(root, files + folders) if in_git else set()
        left_out |= {entry for entry in files + folders if entry.name in _NEVER_SEARCHED}
        if entered := [folder for folder in folders if folder in left_out and chosen(folder)]:
            raise InexactError(f"the glob matches {entered[0]}, a folder that is otherwise ignored")
        yield from (file for file in files if (chosen(file) if only else file not in left_out))
        level = [folder for folder in folders if folder not in left_out]
        _refuse_other_rules(level, (*_OTHER_IGNORE_FILES, ".git" if in_git else ".gitignore"))
        _refuse_other_rules([] if in_git else level, (".git",))


def _refuse_other_rules(folders: list[Path], names: tuple[str, ...]) -> None:
    for found in (folder / name for folder in folders for name in names):
        if found.exists():
            raise InexactError(f"{found} brings ignore rules that a grep step does not follow")


def _ignored(root: Path, entries: list[Path]) -> set[Path]:
    # The leading ./ keeps git from reading a name as pathspec magic.
    names = b"".join(b"./" + os.fsencode(entry.relative_to(root)) + b"\0" for entry in entries)
    command = ["git", "check-ignore", "--no-index", "--stdin", "-z"]
    done = subprocess.run(command, cwd=root, input=names, capture_output=True)
    if done.returncode > 1:
        raise InexactError(f"git cannot say what it ignores: {os.fsdecode(done.stderr).strip()}")
    return {root / os.fsdecode(name) for name in done.stdout.split(b"\0") if name}


def _lines(file: Path, wanted: re.Pattern[str], *, named: bool) -> list[str]:
    with file.open("rb") as stream:
        data = stream.read(_SNIFFED)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InexactError(f"{file} is UTF-16")
        if b"\0" in data and not named:
            return []
        data += stream.read()
    text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    lines = text.removesuffix("\n").split("\n") if text else []
    if re.search("[\0\r\udc80-\udcff]", text):
        # Grep also ends a line at a lone carriage return, for `^` and `$`.
        if any(map(wanted.search, lines + re.split("[\0\r\n]", text))):
            raise InexactError(f"{file} matches, and is not plain UTF-8 text")
        return []
    return lines


def _excerpts(
    name: str, lines: list[str], hits: list[int], before: int, after: int, numbered: bool
) -> Iterator[str]:
    matched, previous = set(hits), None
    near = {index for hit in hits for index in range(max(hit - before, 0), hit + after + 1)}
    for index in sorted(index for index in near if index < len(lines)):
        if len(lines[index].encode()) > _LONGEST_LINE:
            raise InexactError(f"line {index + 1} of {name or 'the file'} is too long to be shown")
        if before + after and previous not in (None, index - 1):
            yield "--"
        start = ([name] if name else []) + ([str(index + 1)] if numbered else [])
        yield (":" if index in matched else "-").join([*start, lines[index]])
        previous = index


def _shown(file: Path) -> str:
    whole = Path(os.path.normpath(file.absolute()))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)


def _as_collated(name: str) -> tuple[list[int], str]:
    """Punctuation, then digits, then letters of either case, as a person's dictionary has it."""
    return [_COLLATION.get(char, ord(char)) for char in name.lower()], name.swapcase()
