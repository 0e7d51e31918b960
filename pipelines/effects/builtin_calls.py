"""What Python's own functions and methods make of the text and lists that they are given."""

import re
import shlex

from pipelines.effects.unseen import UNSEEN
from pipelines.effects.values import (
    MAX_LENGTH,
    UNKNOWN,
    Constant,
    Foreign,
    Given,
    Items,
    Options,
    Table,
    Value,
    chained,
    concatenated,
    covering,
    either,
    element_of,
    items_of,
    listed,
    looked_up,
    texts_of,
)

IN_MEMORY = Foreign("<memory>")

_PASS_THROUGH = {
    *("str", "list", "tuple", "set", "sorted", "reversed", "iter", "textwrap.dedent"),
    *("inspect.cleandoc", "sqlalchemy.text", "sqlalchemy.sql.text", "contextlib.closing"),
    *("shutil.which", "psycopg.sql.SQL", "psycopg2.sql.SQL"),
}
_KEEP_TEXT = {"strip", "lstrip", "rstrip", "lower", "upper", "encode", "decode", "bindparams"}
_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?[-#0 +]*\d*(?:\.\d+)?([a-zA-Z%])")
_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{([^{}!:]*)[^{}]*\}")


def result_of_function(function: Foreign, given: Given) -> Options:
    path, first = function.path, given.get(0)
    if path in _PASS_THROUGH and first:
        return first
    if _opens_memory(path, given):
        return (IN_MEMORY,)
    match path:
        case "list":
            return (Items(()),)
        case "dict" if not first:
            return (Table(tuple(((name,), value) for name, value in given.named.items())),)
        case "__import__" | "importlib.import_module":
            return either(map(Foreign, texts_of(first)))
        case "getattr":
            owners = [value for value in first if isinstance(value, Foreign)]
            return either(o.then(f".{name}") for o in owners for name in texts_of(given.get(1)))
        case "shlex.quote":
            return either(map(shlex.quote, texts_of(first)))
        case "shlex.split":
            return either(map(_shell_words, texts_of(first)))
        case "shlex.join":
            return either(shlex.join(words) for value in first for words in word_lists(value))
        case "map" if first == (Foreign("str"),):
            return given.get(1) or UNKNOWN
        case "enumerate":
            return (Items(((Items((UNKNOWN, element_of(first))),),)),)
        case "zip":
            return (Items(((Items(tuple(map(element_of, given.positional))),),)),)
        case "sqlalchemy.select":
            return (f"SELECT {UNSEEN}",)
    return (function.then("()"),)


def _opens_memory(path: str, given: Given) -> bool:
    database = given.get(0, "database")
    if path == "sqlalchemy.create_engine":
        return database in {("sqlite://",), ("sqlite:///:memory:",)}
    if path == "duckdb.connect" and not database:
        return True
    return path.endswith(".connect") and database in {(":memory:",), ("file::memory:",)}


def word_lists(value: Value) -> list[list[str]]:
    return covering([texts_of(item) for item in items_of(value)])


def _shell_words(text: str) -> Value:
    try:
        return listed((word,) for word in shlex.split(text))
    except ValueError:
        return UNKNOWN[0]


def result_of_method(receiver: str | Items | Table, method: str, given: Given) -> Options:
    if isinstance(receiver, str):
        return _text_method(receiver, method, given)
    if method == "copy":
        return (receiver,)
    if isinstance(receiver, Items):
        return element_of((receiver,)) if method == "pop" else UNKNOWN
    match method:
        case "get" | "pop":
            return either(looked_up(receiver, given.get(0)), given.get(1))
        case "keys":
            return (listed(items_of(receiver)),)
        case "values":
            return (listed(value for _, value in receiver.entries),)
        case "items":
            return (listed((Items(entry),) for entry in receiver.entries),)
    return UNKNOWN


def after_method(receiver: Value, method: str, given: Given) -> Options:
    """What a list or a dict holds once this method has been called on it."""
    if isinstance(receiver, Table) and method == "update":
        entries = [*receiver.entries, *(((name,), value) for name, value in given.named.items())]
        for other in given.get(0):
            entries += other.entries if isinstance(other, Table) else [(UNKNOWN, UNKNOWN)]
        return (Table(tuple(dict.fromkeys(entries))),)
    if isinstance(receiver, Items):
        match method, given.positional:
            case "append" | "add", [item]:
                return (listed([*receiver.items, item]),)
            case "extend", [more]:
                return chained([(receiver,), more])
            case "insert", [(Constant(int(index)),), item]:
                return (listed([*receiver.items[:index], item, *receiver.items[index:]]),)
            case "insert", [_, item]:
                return (listed([item, *receiver.items]),)
    return (receiver,)


def after_store(container: Value, key: Options, value: Options) -> Value:
    """What a list or a dict holds after `container[key] = value`."""
    if isinstance(container, Table):
        return Table((*container.entries, (key, value)))
    if isinstance(container, Items):
        is_exact = len(key) == 1 and isinstance(key[0], Constant)
        return listed(
            either(item, value) if not is_exact or key == (Constant(index),) else item
            for index, item in enumerate(container.items)
        )
    return container


def _text_method(text: str, method: str, given: Given) -> Options:
    if method in _KEEP_TEXT:
        return (text,)
    match method, given.positional:
        case "format", _:
            return _formatted(text, given)
        case "replace", [(str(old),), new] if old:
            fits = [part for part in texts_of(new) if len(part) * text.count(old) <= MAX_LENGTH]
            return either(text.replace(old, part) for part in fits)
        case "split", []:
            return (listed((word,) for word in text.split()),)
        case "split", [(str(separator),)] if separator:
            return (listed((word,) for word in text.split(separator)),)
        case "splitlines", []:
            return (listed((row,) for row in text.splitlines()),)
        case "join", [parts]:
            return either(*(_joined(text, value) for value in parts))
    return UNKNOWN


def _joined(separator: str, parts: Value) -> Options:
    return concatenated([piece for item in items_of(parts) for piece in ((separator,), item)][1:])


def _formatted(text: str, given: Given) -> Options:
    parts: list[Options] = []
    at = position = 0
    for field in _FORMAT_FIELD.finditer(text):
        name = field[1]
        if name is None:
            value: Options = (field[0][0],)
        elif name:
            value = given.get(int(name)) if name.isdecimal() else given.get(None, name)
        else:
            value, position = given.get(position), position + 1
        parts += [(text[at : field.start()],), value]
        at = field.end()
    return concatenated([*parts, (text[at:],)])


def percent_formatted(text: str, right: Value) -> Options:
    values = iter(right.items if isinstance(right, Items) else [(right,)])
    parts: list[Options] = []
    at = 0
    for field in _PERCENT_FIELD.finditer(text):
        if field[2] == "%":
            value: Options = ("%",)
        else:
            value = looked_up(right, (field[1],)) if field[1] else next(values, UNKNOWN)
        parts += [(text[at : field.start()],), value]
        at = field.end()
    return concatenated([*parts, (text[at:],)])
