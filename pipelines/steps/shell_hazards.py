"""The places in a shell line where even a well quoted word is run as code."""

import re
from collections.abc import Iterator, Sequence

from journal.errors import InvalidInputError
from pipelines.effects import UNSEEN
from pipelines.effects.arguments import SHELLS, Arguments, program_name, start_of_program
from pipelines.effects.programs import AWK_VALUED, AWKS
from pipelines.effects.shell_syntax import Command, Quoting, Script, Word

_RUN_EVERY_WORD = {"eval", "trap", "alias", "let", "watch", "su", "parallel"}
_STORE_THEIR_WORDS = {"export", "local", "readonly", "set"}
_ARITHMETIC_TESTS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_SSH_VALUED = "-b -c -D -E -F -i -J -L -l -m -o -p -R -S -W"
# Interpreter: (the options after which its first operand is code, those that take a value).
_INTERPRETERS = {
    **dict.fromkeys(SHELLS, ("-c", "-o")),
    "python": ("-c -m", "-W -X"),
    "perl": ("-e -E", "-I -M -F"),
    "ruby": ("-e", "-I -r"),
    "node": ("-e -p --eval --print", "-r"),
    "php": ("-r", "-d"),
}


def refuse_values_that_would_run(script: Script) -> None:
    gaps = [position for position, quoting in script.gaps.items() if quoting is not Quoting.COMMENT]
    passed = [
        word
        for command in script.commands
        if command.words and command.words[0].text not in _STORE_THEIR_WORDS
        for word in command.all_words
    ]
    # A value that the line keeps in a variable may come back in any later expansion.
    stored = [gap for gap in gaps if not any(word.start <= gap < word.end for word in passed)]
    for command in script.commands:
        for place, word in _code_in(command):
            if any(word.start <= gap < word.end for gap in gaps) or (
                UNSEEN in word.text and any(gap < word.start for gap in stored)
            ):
                raise InvalidInputError(
                    f"a template reaches {place}, where its value would be run. Keep that part"
                    " fixed and pass the value as an argument, as in"
                    """ `sh -c 'echo "$1"' sh {{ name }}`."""
                )


def _code_in(command: Command) -> Iterator[tuple[str, Word]]:
    words = command.words[start_of_program([word.text for word in command.words]) :]
    if not words:
        return
    program, rest = words[0], words[1:]
    name, texts = program_name(program.text), [word.text for word in rest]
    code: Sequence[Word] = []
    yield from _named_file("the name of the program", program)
    if name in _RUN_EVERY_WORD or (name == "[[" and _ARITHMETIC_TESTS & set(texts)):
        code = rest
    elif name in {".", "source"} and rest:
        yield from _named_file(f"the script of `{name}`", rest[0])
    elif name == "ssh":
        operands = Arguments.read(texts, _SSH_VALUED, mixed=False).operand_indexes
        code = [rest[index] for index in operands[1:]] or _input_of(command)
    elif name in AWKS:
        given = Arguments.read(texts, AWK_VALUED, mixed=False)
        code = [] if given.find("-f --file") else [rest[i] for i in given.operand_indexes[:1]]
    elif name == "env":
        code = rest
    for word in code:
        yield f"the code that `{name}` runs", word
    # An interpreter may follow `find -exec`, `docker exec` or any other program.
    for index, word in enumerate(words):
        yield from _interpreted(word, words[index + 1 :], command if index == 0 else None)


def _interpreted(
    program: Word, rest: Sequence[Word], command: Command | None
) -> Iterator[tuple[str, Word]]:
    """`command` is given where `program` is the one that it starts."""
    name = re.sub(r"[\d.]+$", "", program.text.rpartition("/")[2])
    if name not in _INTERPRETERS:
        return
    inline, valued = _INTERPRETERS[name]
    place = f"the script of `{name}`"
    given = Arguments.read([word.text for word in rest], valued, mixed=False)
    first = [rest[index] for index in given.operand_indexes[:1]]
    if given.find(inline):
        options = rest[: given.operand_indexes[0]] if first else rest
        yield from ((place, word) for word in [*options, *first])
    elif command and first and first[0].text != "-" and not given.find("-s"):
        yield from _named_file(place, first[0])
    elif command:
        yield from ((place, word) for word in _input_of(command))


def _named_file(place: str, word: Word) -> Iterator[tuple[str, Word]]:
    """A value may say which folder a program is in, but not which program it is."""
    if UNSEEN in word.text.rpartition("/")[2]:
        yield place, word


def _input_of(command: Command) -> list[Word]:
    if command.stdin:
        return [command.stdin]
    # What comes down a pipe may hold any value from earlier in the line.
    return [Word("", 0, command.words[0].start)] if command.is_piped_into else []
