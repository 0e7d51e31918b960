"""A template as the statements of a module and of its run function."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from journal.redaction import ENVIRONMENT_MARK
from pipelines.crystallizer import labels, renaming, syntax
from pipelines.crystallizer.pieces import SEPARATOR
from pipelines.crystallizer.samples import NoPipelineError
from pipelines.crystallizer.template import details
from runners.kernel import scopes, statements

_RESERVED = {
    "args",
    "metadata",
    "run_read",
    "run_write",
    "verify_read",
    "verify_write",
    "rollback_write",
}
_STARTS_PROCESSES = re.compile(r"\b(?:ProcessPoolExecutor|multiprocessing)\b")
_CONVERSIONS = {name: code for code, name in syntax.FORMATS.items()}


@dataclass(frozen=True)
class Body:
    module: list[ast.stmt]
    function: list[ast.stmt]
    # Whether it only prints.
    prints: bool


def body_of(template: str, names: Mapping[str, str]) -> Body:
    """`names` gives each numbered variable the name that the agent had for it."""
    tree = ast.parse(template)
    taken = {mention.name for mention in scopes.mentions(tree)} | set(names.values()) | _RESERVED
    readable = {
        old: labels.unused(old.strip("_") if old.startswith("__") else f"my_{old}", taken)
        for old in names.values()
        if old in ("__result", "__action", *_RESERVED)
    }
    renaming.restore(tree, {new: readable.get(old, old) for new, old in names.items()})

    last = getattr(tree.body[-1], "value", None)
    result = last.args[0] if syntax.is_marker(last, syntax.RETURN) else None
    module, function = _split(tree.body[: -1 if result else None])
    if isinstance(result, ast.Name):
        function = _returning(function, result, module)

    if _STARTS_PROCESSES.search(template) and any(isinstance(s, ast.FunctionDef) for s in function):
        raise NoPipelineError(
            "Its code hands other processes a function that a pipeline would nest."
        )
    writer = _Writer(tree)
    module, function = ([writer.visit(s) for s in part] for part in (module, function))
    imports = [writer.os_import] if writer.os_import else []
    at = sum("__future__" in ast.unparse(s) for s in module if isinstance(s, ast.ImportFrom))
    function = [*_globals(module, function), *writer.preamble, *function]
    module = _with_imports_joined([*module[:at], *imports, *module[at:]])
    return Body(module, function or [ast.Pass()], result is None)


def _with_imports_joined(module: list[ast.stmt]) -> list[ast.stmt]:
    joined: list[ast.stmt] = []
    for statement in module:
        match joined[-1:], statement:
            case [ast.ImportFrom() as last], ast.ImportFrom() as new if last.module == new.module:
                last.names += new.names
            case _:
                joined.append(statement)
    return joined


def _split(body: list[ast.stmt]) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Lift out the imports, definitions and constants that come before anything has an effect."""
    found = [m for m in scopes.mentions(ast.Module(body, [])) if m.is_global and m.binds]
    bindings = Counter(mention.name for mention in found)
    imported = Counter(mention.name for mention in found if isinstance(mention.node, ast.alias))
    module: list[ast.stmt] = []
    function: list[ast.stmt] = []
    lifted: set[str] = set()
    for index, statement in enumerate(body):
        mentions = [mention for mention in scopes.mentions(statement) if mention.is_global]
        bound = {mention.name for mention in mentions if mention.binds}
        needed = {mention.name for mention in mentions} & bindings.keys() - bound
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        is_constant = isinstance(statement, ast.Assign) and _is_plain(statement)
        if not (is_import or is_constant or statements.is_inert_definition(statement)):
            return module, [*function, *body[index:]]
        has_holes = any(map(_varies, ast.walk(statement)))
        steady = (
            all(bindings[name] in (1, imported[name]) for name in bound) and not bound & _RESERVED
        )
        wanted = not is_constant or all(name.isupper() for name in bound)
        if (
            steady
            and wanted
            and needed <= lifted
            and not has_holes
            and not bound & set(dir(builtins))
        ):
            module.append(statement)
            lifted |= bound
        else:
            function.append(statement)
    return module, function


def _varies(node: ast.AST) -> bool:
    is_secret = ENVIRONMENT_MARK.search(syntax.text_of(node) or "") is not None
    return is_secret or syntax.is_marker(node, syntax.HOLE, syntax.TEXT)


def _is_plain(assignment: ast.Assign) -> bool:
    class Blank(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            is_marker = syntax.is_marker(node, *syntax.MARKERS)
            return (
                ast.List(list(map(self.visit, node.args)))
                if is_marker
                else self.generic_visit(node)
            )

    value = Blank().visit(syntax.expression(ast.unparse(assignment.value)))
    return all(isinstance(t, ast.Name) for t in assignment.targets) and statements.is_constant(
        value
    )


def _returning(
    function: list[ast.stmt], result: ast.Name, module: list[ast.stmt]
) -> list[ast.stmt]:
    def sets_it(statement: ast.stmt) -> bool:
        return isinstance(statement, ast.Assign) and list(
            map(syntax.dotted, statement.targets)
        ) == [result.id]

    found = scopes.mentions(ast.Module([*module, *function], []))
    mentions = [mention for mention in found if mention.name == result.id and mention.is_global]
    if (
        function
        and len(mentions) == 1
        and isinstance(last := function[-1], ast.Assign)
        and sets_it(last)
    ):
        return [*function[:-1], ast.Return(last.value)]
    # Code that sets no result has None as its result.
    blocks = [s.body for s in function if isinstance(s, ast.With) and "suppress" not in ast.dump(s)]
    certain = [*module, *function, *(statement for block in blocks for statement in block)]
    surely = any(map(sets_it, certain)) or not any(m.binds for m in mentions)
    return [
        *([] if surely else ast.parse(f"{result.id} = None").body),
        *function,
        ast.Return(result),
    ]


def _globals(module: list[ast.stmt], function: list[ast.stmt]) -> list[ast.stmt]:
    """The names that have to stay global for the code to mean what it did in a script."""
    tree = ast.Module([*module, *function], [])
    found = scopes.mentions(ast.Module(function, []))
    bound = {mention.name for mention in found if mention.binds and mention.is_global}
    names = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    # A local class would show the function in its name, and a local `sum` hides the built-in.
    names |= {m.name for m in found if isinstance(m.node, ast.ClassDef) and m.is_global}
    names |= scopes.read_before_bound(found)
    return [ast.Global(sorted(names & bound))] if names & bound else []


class _Writer(ast.NodeTransformer):
    """Turns markers into Python."""

    def __init__(self, tree: ast.Module) -> None:
        self.preamble: list[ast.stmt] = []
        self.os_import: ast.stmt | None = None
        found = scopes.mentions(tree)
        self._taken = {mention.name for mention in found}
        self._hides_args = "args" in self._taken
        self._taken |= _RESERVED | set(dir(builtins))
        self._locals: dict[str, str] = {}
        self._os = "os" if "import os" in map(ast.unparse, filter(_is_import, tree.body)) else ""
        markers = (
            n for n in ast.walk(tree) if syntax.is_marker(n, syntax.HOLE, syntax.EACH, syntax.MARKS)
        )
        self._occurrences = Counter(details(node)[0] for node in markers)
        self._assigned = {s.value for s in tree.body if isinstance(s, ast.Assign)}
        self._bound_once = {
            name for name, n in Counter(m.name for m in found if m.binds).items() if n == 1
        }
        self._top = set(tree.body)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        value, name = node.value, syntax.dotted(node.targets[0])
        is_plain_hole = syntax.is_marker(value, syntax.HOLE) and not details(value)[1]
        self.generic_visit(node)
        if is_plain_hole and node in self._top and name in self._bound_once:
            self._locals.setdefault(ast.unparse(node.value), name)
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        text = syntax.text_of(node)
        if text is None or not ENVIRONMENT_MARK.search(text):
            return node
        whole = ENVIRONMENT_MARK.fullmatch(text)
        return self._environment(whole[1]) if whole else ast.JoinedStr(self._parts(node))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if syntax.is_marker(node, syntax.HOLE):
            return self._value(node)
        if syntax.is_marker(node, syntax.TEXT, syntax.FSTRING):
            return ast.JoinedStr(self._parts(node))
        return self.generic_visit(node)

    def _value(self, hole: ast.Call) -> ast.expr:
        name, conversion = details(hole)
        source = f"args[{name!r}]"
        if self._hides_args or (not conversion and self._locals.get(source)):
            source = self._local(name, source)
        outer, _, rows = conversion.partition(":")
        if (
            outer == "list"
            and rows != "tuple"
            and self._occurrences[name] == 1
            and hole in self._assigned
        ):
            return syntax.expression(source)
        # A literal is a new object each time, so the code may change it freely.
        source = f"[{rows}(row) for row in {source}]" if rows else source
        return syntax.expression(
            f"{outer}({source})" if outer and not (rows and outer == "list") else source
        )

    def _parts(self, node: ast.expr) -> list[ast.expr]:
        """What stands for this inside an f-string."""
        if (text := syntax.text_of(node)) is not None:
            return [
                _field(syntax.load(self._local(part, ast.unparse(self._environment(part)))))
                if odd % 2
                else ast.Constant(part)
                for odd, part in enumerate(ENVIRONMENT_MARK.split(text))
                if part
            ]
        assert isinstance(node, ast.Call)
        if syntax.is_marker(node, syntax.TEXT, syntax.FSTRING):
            return [part for argument in node.args for part in self._parts(argument)]
        if (marker := syntax.dotted(node.func)) in _CONVERSIONS:
            value, *spec = node.args
            plain = syntax.is_marker(value, syntax.HOLE) and not details(value)[1]
            if plain and isinstance(value, ast.Call):
                value = syntax.load(self._local(details(value)[0], f"args[{details(value)[0]!r}]"))
            written = ast.JoinedStr(self._parts(spec[0])) if spec else None
            return [ast.FormattedValue(self.visit(value), _CONVERSIONS[marker], written)]
        name, detail = details(node)
        source = f"args[{name!r}]"
        if marker == syntax.EACH:
            item = "f\"'{item}'\"" if detail else "str(item)"
            name, source = f"{name}_sql", f"{SEPARATOR!r}.join({item} for item in {source})"
        elif marker == syntax.MARKS:
            name, source = f"{name}_marks", f"{SEPARATOR!r}.join({detail!r} for _ in {source})"
        elif detail == "decimal":
            source = f"float({source})"
        return [_field(syntax.load(self._local(name, source)))]

    def _local(self, name: str, source: str) -> str:
        """A variable that is set to this at the start of the function."""
        if source not in self._locals:
            name = labels.identifier(name)
            name = labels.unused(name if name not in self._taken else f"{name}_arg", self._taken)
            self._taken.add(name)
            self._locals[source] = name
            self.preamble += ast.parse(f"{name} = {source}").body
        return self._locals[source]

    def _environment(self, variable: str) -> ast.expr:
        if not self._os:
            self._os = labels.unused("os", self._taken)
            self.os_import = ast.Import([ast.alias("os", None if self._os == "os" else self._os)])
        return syntax.expression(f"{self._os}.environ[{variable!r}]")


def _field(value: ast.expr) -> ast.expr:
    return ast.FormattedValue(value, -1, None)


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import)
