"""A Markdown file that a person hands in."""

import re
import textwrap

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pydantic import BaseModel, ConfigDict, Field

from journal.errors import InvalidInputError

MOST_LINES = 20_000
_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*\n(?=[\w#])(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL
)
_FIELD = re.compile(r"^([\w-]+):[ \t]*[\"']?(.*?)[\"']?$", re.MULTILINE)
_TYPED_BULLET = re.compile(r"^([ \t]*)[\u2022\u25e6\u25aa\u2013\u2014-][ \t\xa0]+", re.MULTILINE)
_MARKDOWN = MarkdownIt("commonmark").disable("inline")


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str = Field(max_length=4096, description="It is not opened. It names the text.")
    text: str = Field(max_length=2**20)

    def parts(self) -> tuple[dict[str, str], str]:
        """The front matter's fields, and the text with blank lines in its place."""
        if "\0" in self.text:
            raise InvalidInputError(f"{self.path} is UTF-16 or is not text. Save it as UTF-8.")
        text = re.sub(r"\r\n?", "\n", self.text.removeprefix("\ufeff"))
        if text.count("\n") > MOST_LINES:
            raise InvalidInputError(
                f"{self.path} has over {MOST_LINES:,} lines, which is the limit. Split it."
            )
        front = _FRONT_MATTER.match(text)
        if not front or not (fields := dict(_FIELD.findall(front[1]))):
            return {}, text
        return fields, "\n" * front[0].count("\n") + text[front.end() :]


def tree_of(text: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(_MARKDOWN.parse(textwrap.dedent(_TYPED_BULLET.sub(r"\1- ", text))))


def line_of(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 0
