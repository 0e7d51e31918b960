"""Removing the differences between two pieces of code that do not change what they do."""

import ast
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pipelines.crystallizer import syntax
from pipelines.crystallizer.samples import NoPipelineError
from runners.kernel import scopes, statements
from runners.kernel.session import RESULT_NAMES

_ARGS = "__args"
_REFLECTION = {"eval", "exec", "locals", "globals", "__file__", "__import__", "__doc__", "input"}
_EXITS = {"exit", "quit", "sys.exit", "os._exit", "SystemExit"}
_READERS = {"get", "items", "keys", "values", "copy"}


def tidy(
    source: str, script_args: Mapping[str, Any], result_name: str
) -> tuple[ast.Module, dict[ast.AST, str]]:
    """The code with `script_args` written into it, and the key behind each such literal."""
    tree = ast.parse(source)
    _without_final_exit(tree.body)
    found = scopes.mentions(tree)
    _refuse_what_cannot_move(tree, found)
    tree = _Plain().visit(tree)
    tree.body = [part for statement in tree.body for part in _unguarded(statement)]
    if not result_name:
        bound = {m.name for m in scopes.mentions(tree) if m.binds and m.is_global}
        result_name = next((name for name in RESULT_NAMES if name in bound), "")
    if result_name:
        tree.body.append(ast.Expr(syntax.marker(syntax.RETURN, syntax.load(result_name))))
    keys: dict[ast.AST, str] = {}
    if result_name == _ARGS or any(mention.name == _ARGS for mention in found):
        inliner = _Inliner(tree, script_args)
        tree, keys = inliner.visit(tree), inliner.keys
    if any(map(_is_import, tree.body)):
        tree.body = _with_imports_first(tree)
    return tree, keys


def _without_final_exit(body: list[ast.stmt]) -> None:
    """A script that ends in `sys.exit(main())` goes on to its result, unless `main` failed."""
    match body[-1] if body else None:
        case ast.If(test=test, body=inner) if ast.unparse(test) == "__name__ == '__main__'":
            _without_final_exit(inner)
        case ast.Expr(ast.Call(called, [status])) | ast.Raise(ast.Call(called, [status])):
            if syntax.dotted(called) in ("sys.exit", "SystemExit"):
                body[-1:] = ast.parse(
                    f"exit_status = {ast.unparse(status)}\n"
                    "if exit_status not in (None, 0):\n"
                    "    raise SystemExit(f'It ended with {exit_status}.')"
                ).body


def _refuse_what_cannot_move(tree: ast.Module, found: list[scopes.Mention]) -> None:
    """A pipeline is a function, where these would mean something else than in a script."""
    own = {mention.name for mention in found if mention.binds}
    names = {mention.name for mention in found}
    if reflective := sorted(names & _REFLECTION - own | names & syntax.MARKERS):
        raise NoPipelineError(f"it uses `{reflective[0]}`, which reading the code cannot follow")
    if "*" in own:
        raise NoPipelineError("it uses `import *`, which hides where names come from")
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name("vars" | "dir" as name), args=[]):
                raise NoPipelineError(f"it uses `{name}()`, which reading the code cannot follow")
            case ast.Call(args=[ast.JoinedStr() | ast.Constant(str()) | ast.Constant(1 | 2 | 3)]):
                pass
            case ast.Call(func=called) | ast.Raise(exc=ast.Name() as called):
                if syntax.dotted(called) in _EXITS - own:
                    raise NoPipelineError(
                        "it may end early with `exit`, and still count as a success"
                    )


def _unguarded(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "'__main__' == '__main__'":
        return statement.body
    return [statement]


class _Plain(ast.NodeTransformer):
    """Drops docstrings and annotations, splits `a, b = 1, 2`, and spells f-strings as calls."""

    def __init__(self) -> None:
        self._in_class = False

    def generic_visit(self, node: ast.AST) -> ast.AST:
        outer = self._in_class
        if isinstance(node, (ast.ClassDef, *scopes.FUNCTIONS)):
            self._in_class = isinstance(node, ast.ClassDef)
        node = super().generic_visit(node)
        self._in_class = outer
        body = getattr(node, "body", None)
        if isinstance(body, list):
            body[:] = [
                s
                for s in body
                if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
            body[:] = body or [ast.Pass()]
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.Assign]:
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if (
                len(names) == len(values)
                and all(isinstance(name, ast.Name) for name in names)
                and all(syntax.is_scalar(value) or syntax.is_none(value) for value in values)
            ):
                return [ast.Assign([n], v, lineno=0) for n, v in zip(names, values, strict=True)]
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if self._in_class or node.value is None:
            return self.generic_visit(node)
        return self.generic_visit(ast.Assign([node.target], node.value, lineno=0))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_name = node.id == "__name__" and isinstance(node.ctx, ast.Load)
        return ast.Constant("__main__") if is_name else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        texts = [syntax.text_of(part) for part in node.values]
        if None not in texts:
            return ast.Constant("".join(filter(None, texts)))
        return syntax.marker(syntax.FSTRING, *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        parts = [self.visit(part) for part in (node.value, node.format_spec) if part]
        return syntax.marker(syntax.FORMATS[node.conversion], *parts)


class _Inliner(ast.NodeTransformer):
    """Writes each use of `__args` as the literal that it stood for in this run."""

    def __init__(self, tree: ast.Module, script_args: Mapping[str, Any]) -> None:
        self.keys: dict[ast.AST, str] = {}
        self._values = script_args
        found = scopes.mentions(tree)
        bindings = Counter(mention.variable for mention in found if mention.binds)
        variable_at = {mention.node: mention.variable for mention in found}
        self._aliases = [
            statement
            for statement in tree.body
            if isinstance(statement, ast.Assign)
            and syntax.dotted(statement.value) == _ARGS
            and [bindings[variable_at[t]] for t in statement.targets if t in variable_at] == [1]
        ]
        aliased = {variable_at[statement.targets[0]] for statement in self._aliases}
        uses = [m for m in found if m.variable in aliased or (m.name == _ARGS and m.is_global)]
        if any(mention.binds and mention.name == _ARGS for mention in uses):
            raise NoPipelineError("it assigns to `__args`")
        self._uses = {mention.node for mention in uses}

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if node in self._aliases else self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if node.value in self._uses and not isinstance(node.ctx, ast.Load):
            raise NoPipelineError("it changes `__args`")
        key = syntax.text_of(node.slice)
        if node.value in self._uses and key is not None and key in self._values:
            return self._argument(key, self._values[key])
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(source, "get"), [ast.Constant(str(key)), *rest]) if (
                source in self._uses
            ):
                if key in self._values:
                    return self._argument(key, self._values[key])
                if not rest or syntax.is_scalar(rest[0]) or syntax.is_none(rest[0]):
                    return self._argument(key, syntax.value_of(rest[0]) if rest else None)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.value in self._uses and node.attr not in _READERS:
            raise NoPipelineError("it changes `__args`")
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node not in self._uses:
            return node
        keys: list[ast.expr | None] = [ast.Constant(key) for key in self._values]
        return ast.Dict(keys, [self._argument(key, value) for key, value in self._values.items()])

    def _argument(self, key: str, value: Any) -> ast.expr:
        node = syntax.literal(value)
        self.keys[node] = key
        return node


def _with_imports_first(tree: ast.Module) -> list[ast.stmt]:
    """One import a line. The standard library's are sorted, and dropped where unused."""
    found = scopes.mentions(tree)
    used = {mention.name for mention in found if not mention.binds}
    meanings: dict[str, set[str]] = {}
    for mention in found:
        if mention.binds and mention.is_global:
            meanings.setdefault(mention.name, set())
            if not isinstance(mention.node, ast.alias):
                meanings[mention.name].add("")
    singles = {
        statement: list(statements.single_imports(statement))
        for statement in tree.body
        if isinstance(statement, ast.Import | ast.ImportFrom)
    }
    for name, single in (pair for pairs in singles.values() for pair in pairs):
        plain = isinstance(single, ast.Import) and not single.names[0].asname
        meanings[name].add(name if plain else ast.unparse(single))

    standard: dict[str, ast.stmt] = {}
    others: list[ast.stmt] = []
    for statement in tree.body:
        if statement not in singles:
            others.append(statement)
            continue
        for name, single in singles[statement]:
            package, text = statements.package_of(single), ast.unparse(single)
            if package not in sys.stdlib_module_names or len(meanings[name]) > 1:
                repeated = len(meanings[name]) == 1 and text in map(
                    ast.unparse, filter(_is_import, others)
                )
                others += [] if repeated else [single]
            elif name in used or package == "__future__":
                standard[text] = single
    order = sorted(standard, key=lambda text: ("__future__" not in text, text[0] == "f", text))
    return [*(standard[text] for text in order), *others]


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)
