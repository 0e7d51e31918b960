"""Reading YAML that a person typed, and writing YAML that a person will read."""

import re
from typing import Any, NamedTuple

import yaml
from pydantic_core import to_jsonable_python
from yaml.reader import ReaderError

from journal.errors import InvalidInputError

LARGEST = 2**20
DEEPEST = 100
# With each alias counted as what it stands for.
MOST_VALUES, LARGEST_EXPANDED = 50_000, 16 * 2**20
NO_BREAK_SPACE = "\xa0"
# To YAML these are letters: a wide or no-break space, or the BOM of a file that was pasted in.
_UNSEEN = re.compile(r"[^\S \t\r\n]|[\u200b\u2060\ufeff]")
_ODD_INDENT = re.compile(f"^ *({_UNSEEN.pattern})", re.MULTILINE)
_WIDE_COLON = re.compile(r"^ *(?:- )?[A-Za-z_]+ *\uff1a", re.MULTILINE)
_INDENTED_START = re.compile(r"(?: *(?:#.*|\r)?\n)* +[^\s#]")
# Unquoted, the first would be read back as a plain line break, and the others be refused in a name.
_TO_QUOTE = re.compile(rf"\x85|\A(?:{_UNSEEN.pattern})|(?:{_UNSEEN.pattern})\Z")
_AS_IN_JSON = re.compile(r"|true|false|null|0|-?[1-9][0-9]*")


class _Extent(NamedTuple):
    values: int
    characters: int
    depth: int


class _BoundedLoader(yaml.SafeLoader):
    """Stops reading at the first value that passes a limit, before any alias is expanded."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._values = self._characters = self._depth = self._deepest = 0
        self._extents: dict[str, _Extent] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            node = super().compose_node(parent, index)
            if event.anchor not in self._extents:
                raise _invalid(event.start_mark, f"*{event.anchor} contains itself. Write it out.")
            self._count(self._extents[event.anchor], event.start_mark)
            return node
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = self._depth
        self._count(_Extent(1, len(getattr(event, "value", "")), 1), event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._extents[event.anchor] = _Extent(
                self._values - values, self._characters - characters, self._deepest - self._depth
            )
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, extent: _Extent, mark: Any) -> None:
        self._values += extent.values
        self._characters += extent.characters
        self._deepest = max(self._deepest, self._depth + extent.depth)
        if self._deepest > DEEPEST:
            raise _invalid(mark, f"it is nested over {DEEPEST} deep, the limit. Flatten it.")
        if self._values > MOST_VALUES or self._characters > LARGEST_EXPANDED:
            raise _invalid(
                mark,
                f"with any aliases expanded, it passes the limit of {MOST_VALUES:,} keys and "
                f"values, or of {LARGEST_EXPANDED >> 20} MiB. Keep data in files of its own.",
            )


def _invalid(mark: Any, cause: str) -> InvalidInputError:
    return InvalidInputError(f"The YAML is not valid at line {mark.line + 1}: {cause}")


class _Loader(_BoundedLoader):
    """Refuses the keys that would silently drop a step or a setting."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        # Elsewhere a name may be data, such as a column's heading.
        is_ours = self._depth == 1 or bool(_under(node, "type"))
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise _invalid(key.start_mark, f"{key.value!r} is there twice. Keep one.")
            edges = key.value[:1] + (key.value[-1:] if is_ours else "")
            if not key.style and (unseen := _UNSEEN.search(edges)):
                raise _invalid(
                    key.start_mark,
                    f"an invisible U+{ord(unseen[0]):04X} has become part of the name "
                    f"{key.value.strip(unseen[0])[:40]!r}. Retype the line, and indent it with "
                    "plain spaces.",
                )
            seen.add(key.value)
        return node

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Any:
        """JSON writes an emoji as two escapes, which PyYAML leaves as two halves."""
        halves = str(super().construct_scalar(node)).encode("utf-16-le", "surrogatepass")
        try:
            return halves.decode("utf-16-le")
        except UnicodeDecodeError:
            raise _invalid(node.start_mark, "it holds half of an emoji. Retype that.") from None

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """PyYAML fails in many ways on a value that is not of its type, such as 2026-02-30."""
        try:
            value = super().construct_object(node, deep)
            # Python reads a hexadecimal number of any length, but does not write one out.
            return int(str(value)) if type(value) is int else value
        except (ValueError, LookupError, AttributeError, OverflowError):
            shown, kind = str(node.value)[:40], node.tag.rpartition(":")[2]
            raise _invalid(node.start_mark, f"{shown!r} is no {kind}. Put it in quotes.") from None

    def construct_document(self, node: yaml.Node) -> Any:
        """A condition on an event is kept as written: `no` is a country, and 01234 a postcode."""
        owners = [*_under(node, "trigger"), *_under(node, "intent_hints")]
        for conditions in (when for owner in owners for when in _under(owner, "when")):
            pairs = conditions.value if isinstance(conditions, yaml.MappingNode) else []
            for value in (item for _, wanted in pairs for item in _items(wanted)):
                if isinstance(value, yaml.ScalarNode) and not _AS_IN_JSON.fullmatch(value.value):
                    value.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_document(node)


def _under(node: yaml.Node, name: str) -> list[yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return [item for key, value in pairs if key.value == name for item in _items(value)]


def _items(node: yaml.Node) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


class _Dumper(yaml.SafeDumper):
    """Text of several lines stays on several lines, and nothing becomes an alias."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        style = '"' if _TO_QUOTE.search(value) else "|" if "\n" in value else style
        return super().represent_scalar(tag, value, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def dump_metadata(metadata: dict[str, Any]) -> str:
    return yaml.dump(metadata, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def line_of_no_break_space(text: str) -> int:
    """The number of the first line that holds one, or 0."""
    return _line_at(text, text.index(NO_BREAK_SPACE)) if NO_BREAK_SPACE in text else 0


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def parse_yaml(text: str) -> Any:
    """The YAML as JSON values, which is how a worker receives it."""
    try:
        return to_jsonable_python(yaml.load(text, _Loader), bytes_mode="base64")
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = _advice_on(text, str(error.problem))
        raise InvalidInputError(f"The YAML is not valid{line}: {error.problem}. {fix}") from None
    except ReaderError as error:
        number = _line_at(text, error.position)
        fix = "Remove it." if error.character else "Save the file as UTF-8, and not as UTF-16."
        raise InvalidInputError(
            f"The YAML is not valid at line {number}: it holds the control character "
            f"U+{error.character:04X}. {fix}"
        ) from None
    except (yaml.YAMLError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InvalidInputError(f"The YAML is not valid: {' '.join(str(error).split())}") from None


def _advice_on(text: str, problem: str) -> str:
    """The parser often stops some lines after the mistake."""

    def line_of(found: re.Match[str]) -> int:
        return _line_at(text, found.end())

    if text.lstrip().startswith("```"):
        return "Remove the Markdown fence around it."
    if "character '\\t'" in problem:
        return "Indent with spaces, and take out any tab between or after words."
    if odd := _ODD_INDENT.search(text):
        return f"Line {line_of(odd)} is indented with U+{ord(odd[1]):04X}: use plain spaces."
    if wide := _WIDE_COLON.search(text):
        return f"Line {line_of(wide)} has the full-width colon U+FF1A: use a plain one and a space."
    if "<document start>" in problem and (stray := _INDENTED_START.match(text)):
        return f"Line {line_of(stray)} starts with a space, and later lines do not: remove it."
    return "Indent with spaces, and quote a value that starts with { or holds a colon."
