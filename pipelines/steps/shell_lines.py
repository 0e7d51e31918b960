"""Values in a shell line. They travel in the environment, so the shell never parses them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from journal.errors import InvalidInputError
from pipelines.effects import UNSEEN, change_in_shell
from pipelines.effects.arguments import program_name
from pipelines.effects.shell_syntax import Quoting, Script, ShellSyntaxError, read_script
from pipelines.steps.host import StepError
from pipelines.steps.shell_hazards import refuse_values_that_would_run
from pipelines.steps.templates import Context, Reference, Template

MOST_TEMPLATES, MOST_WORDS = 1000, 5000
_EXPANSIONS = {Quoting.BARE: '"${%s}"', Quoting.SINGLE: "'\"${%s}\"'", Quoting.DOUBLE: "${%s}"}
_FIXES = {
    Quoting.BACKTICKS: "Write $(...) instead.",
    Quoting.ARITHMETIC: "Use `expr` or `test`, which take it as an argument.",
    Quoting.ESCAPED: "Double the backslash, or remove it.",
}
_SQL_PROGRAMS = {"sqlite3", "psql", "mysql", "duckdb"}
_SQL_START = re.compile(r"\s*(?:--\w+=)?[A-Za-z]+\s")
_ALWAYS_SUCCEEDS = re.compile(r"true|:|exit 0|echo(?: [^;&|<>(`?\n]*)?")


class _Landing(Enum):
    WORD = auto()
    SQL_STRING = auto()
    MYSQL_STRING = auto()
    SQL_CODE = auto()


@dataclass(frozen=True)
class _Slot:
    variable: str
    reference: Reference
    landing: _Landing

    def text(self, context: Context) -> str:
        text, path = self.reference.text(context), self.reference.path
        if UNSEEN in text:
            raise StepError(f"`{path}` holds a NUL character, which no command can be given.")
        if self.landing is _Landing.SQL_CODE and not re.fullmatch(r"[\w.]+|-[\d.]+", text):
            raise StepError(
                f"`{path}` stands unquoted in SQL, so it must be a number or a name."
                " For other text, put the template in SQL's single quotes."
            )
        if self.landing is _Landing.MYSQL_STRING:
            text = text.replace("\\", "\\\\")
        return text if self.landing is _Landing.WORD else text.replace("'", "''")


@dataclass(frozen=True)
class ShellLine:
    command: str
    slots: tuple[_Slot, ...]
    change: str

    @classmethod
    def parse(cls, source: str) -> "ShellLine":
        template = Template.parse(source)
        if not template.references:
            return cls(source, (), change_in_shell(source))
        try:
            script = read_script(template.skeleton)
        except ShellSyntaxError as error:
            raise InvalidInputError(f"the shell line is malformed: {error}. Correct it.") from error
        longest = max(len(command.words) for command in script.commands)
        if len(template.references) > MOST_TEMPLATES or longest > MOST_WORDS:
            raise InvalidInputError(
                f"the shell line passes the limit of {MOST_TEMPLATES:,} templates, or of "
                f"{MOST_WORDS:,} words in a command. Split it."
            )
        pieces = list(template.skeleton)
        references: dict[str, Reference] = {}
        for (position, quoting), reference in zip(
            sorted(script.gaps.items()), template.references, strict=True
        ):
            if quoting is Quoting.COMMENT:
                pieces[position] = ""
            elif quoting in _EXPANSIONS:
                variable = f"EMERGE_VALUE_{len(references)}"
                references[variable] = reference
                pieces[position] = _EXPANSIONS[quoting] % variable
            else:
                raise InvalidInputError(
                    f"the template for `{reference.path}` sits {quoting.value}, where it cannot be"
                    f" made safe. {_FIXES.get(quoting, 'Move it outside.')}"
                )
        refuse_values_that_would_run(script)
        for position in script.dollars_before_gaps:
            pieces[position] = "\\$"
        _open_literal_documents(script, pieces)
        command = "".join(pieces)
        landings = dict(_landings_in_sql(command, list(references)))
        slots = (_Slot(v, ref, landings.get(v, _Landing.WORD)) for v, ref in references.items())
        return cls(command, tuple(slots), change_in_shell(command))

    @property
    def references(self) -> tuple[Reference, ...]:
        return tuple(slot.reference for slot in self.slots)

    @property
    def can_fail(self) -> bool:
        return not _ALWAYS_SUCCEEDS.fullmatch(self.command.strip())

    def environment(self, context: Context) -> dict[str, str]:
        env = {slot.variable: slot.text(context) for slot in self.slots}
        # One word can still be an option, such as `-delete` to find.
        if env and not self.change and (reason := change_in_shell(self.command, env)):
            raise StepError(
                f"this command only reads, but with these values {reason}. Pass other values."
            )
        return env


def _open_literal_documents(script: Script, pieces: list[str]) -> None:
    """Nothing expands under `<<'EOF'`, so unquote the marker and escape the text instead."""
    for document in script.here_documents:
        marker, body = document.delimiter, range(document.body.start, document.body.end)
        if not document.is_literal or not any(gap in body for gap in script.gaps):
            continue
        if not re.fullmatch(r"\w+", marker.text, re.ASCII):
            raise InvalidInputError(
                "a here-document that holds a template needs a plain end marker. Use EOF."
            )
        pieces[marker.start : marker.end] = [marker.text] + [""] * (marker.end - marker.start - 1)
        for position in body:
            if pieces[position] in {"\\", "$", "`"}:
                pieces[position] = "\\" + pieces[position]


def _landings_in_sql(line: str, variables: list[str]) -> Iterator[tuple[str, _Landing]]:
    marks = {variable: f"{UNSEEN}{variable}{UNSEEN}" for variable in variables}
    for command in read_script(line, marks).commands:
        argv = command.argv
        if not argv or (program := program_name(argv[0])) not in _SQL_PROGRAMS:
            continue
        string = _Landing.MYSQL_STRING if program == "mysql" else _Landing.SQL_STRING
        fed = [command.stdin.text] if command.stdin else []
        for sql in [*filter(_SQL_START.match, argv[1:]), *fed]:
            strings = [
                range(*found.span())
                for found in re.finditer(r"""'[^']*'|"[^"]*"|--.*|/\*(?s:.*?)\*/""", sql)
                if found[0][0] == "'"
            ]
            for variable, mark in marks.items():
                if (position := sql.find(mark)) >= 0:
                    is_quoted = any(position in span for span in strings)
                    yield variable, string if is_quoted else _Landing.SQL_CODE
