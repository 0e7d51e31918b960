"""Finding the arguments that an agent would have given, had it opened a span."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memory.discovery.forms import HOLE
from memory.discovery.sequences import Occurrence
from pipelines.crystallizer import labels, pieces
from pipelines.crystallizer.pieces import Kind, Piece

_BY_LOOK = {
    "date": r"\d{4}-\d\d-\d\d",
    "month": r"\d{4}-\d\d",
    "commit": r"(?=.*\d)(?=.*[a-f])[0-9a-f]{7,40}",
    "email": r"\S+@\S+\.\w+",
    "ticket": r"[A-Z]{2,}-\d+",
}
_BY_CONTEXT = {
    "message": r"""\bgit .* -a?m ['"]?(?:\$\(cat <<'EOF'\n)?""",
    "branch": r"\bgit (?:checkout|switch|merge|rebase|push|pull|fetch)\b[^&;|]* (?:\w+/)?",
    "namespace": r"\b(?:kubectl|helm) .*-n ",
    "database": r"\bsqlite3 (?:-\S+ )*|\b(?:psql|pg_dump) .*-d ",
    "container": r"\bdocker (?:logs|restart|stop|start|inspect) (?:-\S+ (?:\d+ )?)*",
    "service": r"\b(?:systemctl \w+|journalctl .*-u|compose \w+(?: -\S+)*) ",
    "test": r"\b(?:pytest|jest|vitest)\b[^&;|]*(?:tests?[/_]|-k |::)",
    "pattern": r"""\b(?:grep|rg) (?:-\S+ )*['"]?""",
    "app": r"\bmanage\.py (?:makemigrations|migrate|showmigrations|test|dumpdata) ",
    "file": r"\bgit add \S*",
    "folder": r"\bcd \S*",
}
_NO_NAMES = {"view", "show", "get", "list", "run", "add", "api", "py", "sh", "js", "diff", "checks"}


@dataclass(frozen=True)
class Parameter:
    name: str
    # One for each occurrence.
    values: Sequence[str | int]
    # The first step that uses it.
    step: int
    is_prose: bool
    # It is the first word after a program of which nothing is known.
    may_be_a_subcommand: bool


class _Column(NamedTuple):
    step: int
    order: int
    piece: Piece
    # The line up to where its `cores` start.
    before: str
    texts: Sequence[str]
    # What is left without the start and the end that all share.
    cores: Sequence[str]


def parameters_of(occurrences: Sequence[Occurrence], *, trimmed: bool) -> list[Parameter]:
    """One for each value that varies, unless it is made of the others."""
    groups: list[list[_Column]] = []
    for column in sorted(_columns(occurrences, trimmed), key=lambda c: sum(map(len, c.cores))):
        if same := next((group for group in groups if group[0].cores == column.cores), None):
            same.append(column)
        elif not (trimmed and (used := _made_of(column.texts, groups))):
            groups.append([column])
        else:
            for group in used:
                group.append(column._replace(piece=Piece(Kind.TEXT, ""), before=""))
    found: list[Parameter] = []
    for group in sorted(groups, key=lambda group: min(column[:2] for column in group)):
        cores = group[0].cores
        numbers = [int(core) for core in cores if re.fullmatch("0|[1-9][0-9]{0,14}", core)]
        name = labels.unused(_name(group), [parameter.name for parameter in found])
        values = numbers if len(numbers) == len(cores) else cores
        step = min(column.step for column in group)
        is_prose = all(column.piece.kind is Kind.FREE for column in group)
        found.append(Parameter(name, values, step, is_prose, any(map(_may_be_a_subcommand, group))))
    return found


def _columns(occurrences: Sequence[Occurrence], trimmed: bool) -> Iterator[_Column]:
    for step, first in enumerate(occurrences[0]):
        fixed, before = first.parsed.form.outline.split(HOLE), ""
        rows = (occurrence[step].parsed.pieces for occurrence in occurrences)
        for order, found in enumerate(zip(*rows, strict=True)):
            texts = [piece.written for piece in found]
            before += fixed[order]
            if len(distinct := list(dict.fromkeys(texts))) > 1:
                start, cores = _trim(distinct, found[0].kind) if trimmed else ("", distinct)
                core_of = dict(zip(distinct, cores, strict=True))
                own = [core_of[text] for text in texts]
                yield _Column(step, order, found[0], before + start, texts, own)
            before += texts[0]


def _trim(texts: list[str], kind: Kind) -> tuple[str, list[str]]:
    if kind in (Kind.FREE, Kind.NUMBER) or all("@" in text for text in texts):
        return "", texts
    # In quotes a piece runs on over punctuation, as over the comma after a number in JSON.
    bare = [text.rstrip(" ,:") for text in texts]
    if len({text[len(core) :] for text, core in zip(texts, bare, strict=True)}) == 1:
        texts = bare
    if all(re.match(r"v\d", text) for text in texts):
        return "v", [text[1:] for text in texts]
    if tagged := re.match(r".*[^\W\d]:", texts[0]):
        rests = [text.removeprefix(tagged[0]) for text in texts if text.startswith(tagged[0])]
        if len(rests) == len(texts) and all(re.match(r"\w", rest) for rest in rests):
            return tagged[0], rests
    if any(re.search(r"/|\.[A-Za-z]", text) for text in texts):
        return pieces.without_affixes(texts)[:2]
    return "", texts


def _made_of(texts: Sequence[str], groups: Sequence[list[_Column]]) -> list[list[_Column]]:
    """Those whose values, with fixed text, make up each of these texts."""
    for row in range(min(len(texts), 3)):
        known = {group[0].cores[row]: group for group in groups}
        either = "|".join(map(re.escape, sorted(known, key=len, reverse=True))) or "(?!)"
        parts = re.split(f"({either})", texts[row])
        if all(
            text == "".join(known[p][0].cores[i] if n % 2 else p for n, p in enumerate(parts))
            for i, text in enumerate(texts)
        ):
            return [known[part] for part in parts[1::2]]
    return []


def _name(group: Sequence[_Column]) -> str:
    columns = sorted(group, key=lambda column: column[:2])
    wishes = (wish for column in columns for wish in _wishes(column))
    return labels.identifier(min(wishes, key=lambda wish: wish[0])[1])


def _wishes(column: _Column) -> Iterator[tuple[int, str]]:
    """Names, each with its rank."""
    before, label, values = column.before[-200:], column.piece.label, set(column.cores[:20])
    if all(re.fullmatch(r"\d+(?:\.\d+){2}", value) for value in values):
        yield 0, "version"
    if key := re.search(r"""([A-Za-z][\w-]+)(?:=|\\?": ?)\\?['"]?$""", before):
        yield 1, key[1]
    if label[:1].isalpha():
        # A flag names its whole value better than it does a part of it.
        is_vague = (
            label == "count" or column.piece.kind is Kind.PATH or column.texts != column.cores
        )
        yield (4 if is_vague else 1), label
    if flag := re.search(r"""--([A-Za-z][\w-]+) ['"]?$""", before):
        yield 1, flag[1]
    yield from ((2, name) for name, at in _BY_CONTEXT.items() if re.search(f"(?:{at})$", before))
    for name, look in _BY_LOOK.items():
        if all(re.fullmatch(look, value) for value in values):
            yield 3, name
    is_number = all(map(str.isdigit, values))
    words = [w for w in re.findall("[A-Za-z]{2,}", before)[-2:] if w.lower() not in _NO_NAMES]
    if words and column.piece.kind is not Kind.FREE:
        neighbour = re.sub("(?<=[^su])s$", "", words[-1])
        yield 5, f"{neighbour}_name" if before.endswith("/") and not is_number else neighbour
    yield 6, "number" if is_number else "value"


def _may_be_a_subcommand(column: _Column) -> bool:
    follows_a_script = re.search(r"(?:^|&& |\| )\S+ $|\.(?:py|sh|js|ts|rb) $", column.before)
    return bool(follows_a_script) and all(re.fullmatch("[a-z-]+", text) for text in column.texts)
