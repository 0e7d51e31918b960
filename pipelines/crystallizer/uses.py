"""A literal on its way through the code, and what it is used as where it ends."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from pipelines.crystallizer import syntax
from pipelines.crystallizer.calls import Role
from pipelines.crystallizer.command_values import Around, Code

_DEEPEST_KEYS = 4


class Some(Enum):
    ITEM = auto()


@dataclass(frozen=True)
class Use:
    role: Role
    # The quote that is open where it lands.
    quote: str = ""
    # Whether it lands after other text, or after other words of a command.
    later: bool = False
    # In a shell line or a command's word: the rest of that, if it is known.
    around: Around | None = None
    code: Code | None = None


@dataclass(frozen=True)
class Word:
    """What a program would make of the word that holds the literal."""

    is_prose: bool = False
    chooses: bool = False
    code: Code | None = None


@dataclass(frozen=True)
class Flow:
    """The literal is somewhere in the value of `node`, under `keys` from the inside out."""

    node: ast.AST
    keys: tuple[object, ...] = ()
    spliced: bool = False
    quote: str = ""
    later: bool = False
    around: Around | None = ("", "")
    word: Word = Word()

    def into(self, node: ast.AST, key: object) -> "Flow":
        return replace(self, node=node, keys=(*self.keys, key)[-_DEEPEST_KEYS:])

    def out_of(self, node: ast.AST, key: object = Some.ITEM) -> Iterator["Flow"]:
        held = self.keys[-1] if self.keys else Some.ITEM
        if Some.ITEM in (held, key) or held == key:
            word = self.word if self.keys[:-1] else Word(self.word.is_prose)
            yield replace(self, node=node, keys=self.keys[:-1], word=word)

    def splice(self, node: ast.AST, before: str | None, around: Around | None = None) -> "Flow":
        """`before` is the text known to precede it, or None if nothing does."""
        quote = self.quote or open_quote(before or "")
        # Only within one expression, since a loop could add text for ever.
        grows = isinstance(self.node, ast.BinOp) or syntax.is_marker(self.node, syntax.FSTRING)
        whole = None
        if around and self.around and (grows or not self.spliced):
            whole = around[0] + self.around[0], self.around[1] + around[1]
        return Flow(node, (), True, quote, self.later or before is not None, whole)

    def after_other_words(self) -> "Flow":
        return replace(self, later=True, word=Word(self.word.is_prose))

    def use_as(self, role: Role) -> Iterator[Use]:
        if role is Role.SHELL:
            yield Use(role, self.quote, self.later, self.around)
        elif role is not Role.WORD:
            yield Use(role, self.quote, self.later)
        elif self.word.chooses:
            yield Use(Role.FIXED)
        elif not self.word.is_prose:
            yield Use(role, self.quote, self.later, self.around, self.word.code)


def open_quote(text: str, quote: str = "") -> str:
    for character in text:
        if character in "'\"" and quote in ("", character):
            quote = "" if quote else character
    return quote
