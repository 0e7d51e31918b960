"""Reads a POSIX shell line into its simple commands, and says how each gap in it is quoted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from journal.errors import InvalidInputError
from pipelines.effects.arguments import start_of_program
from pipelines.effects.unseen import UNSEEN

_MAX_DEPTH = 40
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
_REDIRECTION = re.compile(r"\d*(<<<|<<-|<<|<>|<&|>>|>&|>\||<(?!\()|>(?!\())|(&>>?)")
_SEPARATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;&|\n]")
_PLAIN = re.compile(r"[^ \t\n;&|<>()'\"`$\\\0]+")
_PARAMETER = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*|[\d@*#?$!-]))", re.ASCII)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"}


class ShellSyntaxError(InvalidInputError):
    """A shell line is not well formed."""


class Quoting(Enum):
    """Where a gap sits. The values read on from "a template sits ..."."""

    BARE = "outside quotes"
    SINGLE = "in single quotes"
    DOUBLE = "in double quotes or a here-document"
    COMMENT = "in a comment"
    ARITHMETIC = "in shell arithmetic"
    BACKTICKS = "in backticks"
    EXPANSION = "inside ${...}"
    ANSI = "inside $'...'"
    ESCAPED = "right after a backslash"
    DELIMITER = "in the end marker of a here-document"


@dataclass
class Word:
    """A word without its quotes, and where it lies in the line."""

    text: str
    start: int
    end: int


@dataclass
class HereDocument:
    delimiter: Word
    is_literal: bool
    strips_tabs: bool
    body: Word


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    outputs: list[Word] = field(default_factory=list)
    stdin: Word | None = None
    is_piped_into: bool = False

    @property
    def all_words(self) -> list[Word]:
        """Those of its redirections too."""
        return [*self.words, *self.outputs, *filter(None, [self.stdin])]

    @property
    def argv(self) -> list[str]:
        """From the program on, past those that only run it."""
        texts = [word.text for word in self.words]
        return texts[start_of_program(texts) :]


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    here_documents: list[HereDocument] = field(default_factory=list)
    # By position in the line: each UNSEEN, and each literal `$` that is directly before one.
    gaps: dict[int, Quoting] = field(default_factory=dict)
    dollars_before_gaps: list[int] = field(default_factory=list)
    # The parameters that it expands as `$name` or `${name}`.
    variables: set[str] = field(default_factory=set)


def read_script(line: str, variables: Mapping[str, str] | None = None) -> Script:
    """Expansions become UNSEEN in a word's text, apart from those of `variables`."""
    reader = _Reader(line, variables or {})
    reader.commands()
    return reader.script


class _Reader:
    def __init__(self, line: str, variables: Mapping[str, str], depth: int = 0) -> None:
        self.line = line
        self.variables = variables
        self.depth = depth
        self.at = 0
        self.script = Script()
        self.awaited: list[HereDocument] = []

    def commands(self, *, nested: bool = False) -> None:
        """Read to the end of the line or, if nested, past the closing bracket."""
        self._descend()
        command = self._new_command()
        # The words of `for x in ...`, `case x in` and a case's patterns are not commands.
        header, open_cases = "", 0
        while char := self._skip_blanks():
            if char == "#":
                self._skip_to(self._end_of_row(), Quoting.COMMENT)
            elif match := _REDIRECTION.match(self.line, self.at):
                self.at = match.end()
                self._redirection(match[1] or match[2], command)
            elif match := _SEPARATOR.match(self.line, self.at):
                self.at = match.end()
                if char == "\n":
                    self._here_documents()
                if command.words or char != "\n":
                    command = self._new_command(is_piped_into=match[0] in {"|", "|&"})
                if open_cases and match[0].startswith((";;", ";&")):
                    header = "pattern"
                elif header == "for":
                    header = ""
            elif header == "pattern" and char in "()":
                self.at += 1
                header = "" if char == ")" else header
            elif char == ")":
                if not nested:
                    raise ShellSyntaxError("a `)` closes nothing")
                self.at += 1
                self.depth -= 1
                return
            elif self.line.startswith("((", self.at):
                self._enclosed("(", ")", Quoting.ARITHMETIC)
            elif char == "(":
                self.at += 1
                self.commands(nested=True)
            else:
                word = self._word()
                raw = self.line[word.start : word.end]
                if command.words:
                    command.words.append(word)
                elif raw == "esac" and open_cases:
                    header, open_cases = "", open_cases - 1
                elif header:
                    ends = {("case", "in"): "pattern", ("for", "do"): ""}
                    header = ends.get((header, raw), header)
                elif raw in {"for", "case"}:
                    header, open_cases = raw, open_cases + (raw == "case")
                elif raw not in _KEYWORDS and not _ASSIGNMENT.match(raw):
                    command.words.append(word)
        if nested:
            raise ShellSyntaxError("a `(` is never closed")

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise ShellSyntaxError(f"it is nested too deeply: the limit is {_MAX_DEPTH}")

    def _new_command(self, *, is_piped_into: bool = False) -> Command:
        self.script.commands.append(Command(is_piped_into=is_piped_into))
        return self.script.commands[-1]

    def _peek(self) -> str:
        return self.line[self.at : self.at + 1]

    def _skip_blanks(self) -> str:
        if match := _BLANKS.match(self.line, self.at):
            self.at = match.end()
        return self._peek()

    def _end_of_row(self) -> int:
        end = self.line.find("\n", self.at)
        return len(self.line) if end < 0 else end

    def _mark(self, start: int, end: int, quoting: Quoting) -> None:
        for position in range(start, end):
            if self.line[position] == UNSEEN:
                self.script.gaps[position] = quoting

    def _skip_to(self, end: int, quoting: Quoting) -> str:
        start, self.at = self.at, end
        self._mark(start, end, quoting)
        return self.line[start:end]

    def _redirection(self, operator: str, command: Command) -> None:
        self._skip_blanks()
        target = self._word()
        if target.start == target.end:
            raise ShellSyntaxError(f"nothing follows `{operator}`")
        if operator in {"<<", "<<-"}:
            self._mark(target.start, target.end, Quoting.DELIMITER)
            is_literal = self.line[target.start : target.end] != target.text
            command.stdin = Word("", 0, 0)
            self.awaited.append(HereDocument(target, is_literal, operator == "<<-", command.stdin))
        elif operator == "<<<":
            command.stdin = target
        elif ">" in operator and not (operator == ">&" and re.fullmatch(r"\d+|-", target.text)):
            command.outputs.append(target)

    def _here_documents(self) -> None:
        documents, self.awaited = self.awaited, []
        for document in documents:
            tabs = r"\t*" if document.strips_tabs else ""
            marker = re.compile(f"^{tabs}{re.escape(document.delimiter.text)}$", re.MULTILINE)
            found = marker.search(self.line, self.at)
            start, (end, after) = self.at, found.span() if found else (len(self.line),) * 2
            if document.is_literal:
                document.body.text = self._skip_to(end, Quoting.DOUBLE)
            else:
                document.body.text = self._expanding(closer="", end=end)
            document.body.start, document.body.end = start, end
            self.script.here_documents.append(document)
            self.at = min(after + 1, len(self.line))

    def _word(self) -> Word:
        start, parts = self.at, []
        while char := self._peek():
            if match := _PLAIN.match(self.line, self.at):
                self.at = match.end()
                parts.append(match[0])
            elif self.line.startswith(("<(", ">("), self.at):
                self.at += 2
                self.commands(nested=True)
                parts.append(UNSEEN)
            elif char in " \t\n;&|<>()":
                break
            else:
                parts.append(self._unquoted())
        return Word("".join(parts), start, self.at)

    def _unquoted(self) -> str:
        if self.line.startswith("$'", self.at):
            return self._quoted(r"\$'(?:[^'\\]|\\.)*'", "$'", Quoting.ANSI)
        if self._peek() == "'":
            return self._quoted("'[^']*'", "'", Quoting.SINGLE)
        if self._peek() == '"':
            self.at += 1
            return self._expanding(closer='"', end=len(self.line))
        return self._piece(Quoting.BARE)

    def _quoted(self, pattern: str, opener: str, quoting: Quoting) -> str:
        match = re.compile(pattern, re.DOTALL).match(self.line, self.at)
        if not match:
            raise ShellSyntaxError(f"a {opener} is never closed")
        return self._skip_to(match.end(), quoting)[len(opener) : -1]

    def _expanding(self, *, closer: str, end: int) -> str:
        parts: list[str] = []
        while self.at < end:
            if self._peek() == closer:
                self.at += 1
                return "".join(parts)
            parts.append(self._piece(Quoting.DOUBLE))
        if closer:
            raise ShellSyntaxError(f"a {closer} is never closed")
        return "".join(parts)

    def _piece(self, quoting: Quoting) -> str:
        """Read one character, escape or expansion."""
        char = self._peek()
        if char == "$":
            return self._dollar()
        if char == "`":
            inner = self._quoted(r"`(?:[^`\\]|\\.)*`", "`", Quoting.BACKTICKS)
            reader = _Reader(re.sub(r"\\([`$\\])", r"\1", inner), self.variables, self.depth)
            reader.commands()
            self.script.commands += reader.script.commands
            self.script.variables |= reader.script.variables
            for command in reader.script.commands:
                for word in command.all_words:
                    word.start = word.end = self.at
            return UNSEEN
        if char == "\\":
            escaped = self._skip_to(min(self.at + 2, len(self.line)), Quoting.ESCAPED)[1:]
            if escaped == "\n":
                return ""
            return escaped if quoting is Quoting.BARE or escaped in '$`"\\' else char + escaped
        return self._skip_to(self.at + 1, quoting)

    def _dollar(self) -> str:
        if match := _PARAMETER.match(self.line, self.at):
            self.at = match.end()
            self.script.variables.add(match[1] or match[2])
            return self.variables.get(match[1] or match[2], UNSEEN)
        self.at += 1
        if self.line.startswith("((", self.at):
            self._enclosed("(", ")", Quoting.ARITHMETIC)
        elif self._peek() == "[":
            self._enclosed("[", "]", Quoting.ARITHMETIC)
        elif self._peek() == "{":
            self._enclosed("{", "}", Quoting.EXPANSION)
        elif self._peek() == "(":
            self.at += 1
            self.commands(nested=True)
        else:
            if self._peek() == UNSEEN:
                self.script.dollars_before_gaps.append(self.at - 1)
            return "$"
        return UNSEEN

    def _enclosed(self, opener: str, closer: str, quoting: Quoting) -> None:
        self._descend()
        start, unclosed = self.at, 0
        while char := self._peek():
            unclosed += (char == opener) - (char == closer)
            self._unquoted()
            if not unclosed:
                self._mark(start, self.at, quoting)
                self.depth -= 1
                return
        raise ShellSyntaxError(f"a `{opener}` is never closed")
