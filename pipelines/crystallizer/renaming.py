"""Giving variables names by their order of appearance, and giving the old names back."""

import ast
from collections.abc import Mapping

from runners.kernel import scopes

_NAME_FIELDS = ("id", "arg", "name", "rest")


def number_variables(tree: ast.Module) -> dict[str, str]:
    """Rename in place, and give the old name of each new one.

    A name that the running code could observe stays: imports, classes and their members, and
    parameters that are passed by keyword.
    """
    found = scopes.mentions(tree)
    nodes = list(ast.walk(tree))
    keywords = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    declared = {
        n for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for n in node.names
    }
    introspects = any(getattr(node, "attr", "") in ("__name__", "__qualname__") for node in nodes)

    def observable(mention: scopes.Mention) -> bool:
        node = mention.node
        if isinstance(node, ast.arg):
            return None in keywords or mention.name in keywords
        if isinstance(node, scopes.FUNCTIONS) and (introspects or node.decorator_list):
            return True
        in_class = isinstance(mention.variable[0].node, ast.ClassDef)
        return in_class or isinstance(node, ast.alias | ast.ClassDef) or mention.name in declared

    bindings = [mention for mention in found if mention.binds]
    # `sum = sum(prices)` reads the built-in first.
    shadowing = scopes.read_before_bound(found)
    kept = {m.variable for m in bindings if observable(m) or (m.is_global and m.name in shadowing)}
    renamed = {mention.variable for mention in bindings} - kept
    numbers: dict[tuple[scopes.Scope, str], str] = {}
    for mention in found:
        if mention.variable in renamed:
            _rename(mention.node, numbers.setdefault(mention.variable, f"_v{len(numbers)}_"))
    return {new: old for (_, old), new in numbers.items()}


def restore(tree: ast.Module, names: Mapping[str, str]) -> None:
    for mention in scopes.mentions(tree):
        if mention.name in names:
            _rename(mention.node, names[mention.name])


def _rename(node: ast.AST, name: str) -> None:
    setattr(node, next(field for field in _NAME_FIELDS if getattr(node, field, None)), name)
