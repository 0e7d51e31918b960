"""What the commands print. Users' text is escaped, so that it cannot steer the terminal."""

import json
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_OWES_JSON = "emerge.owes_json"
# Controls, lone surrogates, and separators of lines and paragraphs.
_UNSAFE = ("Cc", "Cs", "Zl", "Zp")


def json_option(command: F) -> F:
    """With --json, stdout holds exactly one JSON object, even after a failure."""

    def remember(ctx: click.Context, option: click.Parameter, wanted: bool) -> bool:
        ctx.meta[_OWES_JSON] = wanted
        return wanted

    return click.option(
        "--json", "as_json", is_flag=True, is_eager=True, callback=remember, help="Print JSON."
    )(command)


def say_json(reply: Mapping[str, Any]) -> None:
    click.get_current_context().meta[_OWES_JSON] = False
    click.echo(json.dumps(reply))


def failure(ctx: click.Context, message: str) -> str:
    """The one line for stderr."""
    if ctx.meta.get(_OWES_JSON):
        say_json({"ok": False, "error": message})
    return _escaped(" ".join(line.strip() for line in message.splitlines()))


def say(line: str, *, err: bool = False) -> None:
    click.echo(_escaped(line), err=err)


def say_text(text: str, *, err: bool = False) -> None:
    """Text that keeps its own lines and tabs."""
    for line in text.splitlines():
        click.echo("\t".join(map(_escaped, line.split("\t"))), err=err)


def say_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Columns of numbers stand to the right. Nothing is cut short."""
    columns = []
    for name, *values in zip(header, *rows, strict=True):
        cells = [_escaped(as_text(value)) for value in (name, *values)]
        widest = max(map(_width, cells))
        gaps = [(cell, " " * (widest - _width(cell))) for cell in cells]
        numeric = all(type(value) in (int, float) or value is None for value in values)
        columns.append([gap + cell if numeric else cell + gap for cell, gap in gaps])
    top, *lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    click.secho(top, bold=True)
    for line in lines:
        click.echo(line)


def say_value(value: Any) -> None:
    """Rows as a table, what code printed as it was printed, and anything else as JSON."""
    match value:
        case []:
            say("No rows.")
        case [{"stdout": str(text), **others}] if not others:
            say_text(text)
        case list() if all(isinstance(row, dict) and row for row in value):
            names = list({name: None for row in value for name in row})
            say_table(names, [[row.get(name, "") for name in names] for row in value])
        case list() if all(
            isinstance(row, list) and len(row) == len(value[0]) > 0 for row in value
        ):
            say_table([str(number) for number in range(1, len(value[0]) + 1)], value)
        case str():
            say_text(value)
        case _:
            say_text(json.dumps(value, indent=2, ensure_ascii=False))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _escaped(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE else c for c in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = [c for c in text if not unicodedata.combining(c)]
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
