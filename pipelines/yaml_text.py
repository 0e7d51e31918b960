"""Reading YAML that a person typed, and writing YAML that a person will read."""

import re
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from journal.errors import InvalidInputError

LARGEST = 2**20
NO_BREAK_SPACE = "\xa0"
_AS_IN_JSON = re.compile(r"|true|false|null|0|-?[1-9][0-9]*")


class _Loader(yaml.SafeLoader):
    """Refuses the keys that would silently drop a step or a setting."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            where = f"The YAML is not valid at line {key.start_mark.line + 1}"
            if key.value in seen:
                raise InvalidInputError(f"{where}: {key.value!r} is there twice. Keep one.")
            if key.value.startswith(NO_BREAK_SPACE) and not key.style:
                raise InvalidInputError(f"{where}: indent it with plain spaces.")
            seen.add(key.value)
        return node

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Any:
        """JSON writes an emoji as two escapes, which PyYAML leaves as two halves."""
        halves = str(super().construct_scalar(node)).encode("utf-16-le", "surrogatepass")
        return halves.decode("utf-16-le", "surrogatepass")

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
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def dump_metadata(metadata: dict[str, Any]) -> str:
    return yaml.dump(metadata, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def line_of_no_break_space(text: str) -> int:
    """The number of the first line that holds one, or 0."""
    before, found, _ = text.partition(NO_BREAK_SPACE)
    return before.count("\n") + 1 if found else 0


def parse_yaml(text: str) -> Any:
    """The YAML as JSON values, which is how a worker receives it."""
    try:
        document = yaml.load(text, _Loader)
        if _size(document, LARGEST) > LARGEST:
            raise InvalidInputError("The YAML is over 1 MiB once its aliases are expanded.")
        return to_jsonable_python(document, bytes_mode="base64")
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = "Indent with spaces, and quote a value that starts with { or holds a colon."
        if text.lstrip().startswith("```"):
            fix = "Remove the Markdown fence around it."
        raise InvalidInputError(f"The YAML is not valid{line}: {error.problem}. {fix}") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(f"The YAML is not valid: {' '.join(str(error).split())}") from None


def _size(document: object, most: int) -> int:
    """How many values there are, counting no further than just past `most`."""
    pending, count = [document], 0
    while pending and count <= most:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
            count += len(value)
    return count
