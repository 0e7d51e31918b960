"""Which statements can be run again with no effect, and which change a module's settings."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .scopes import FUNCTIONS, bound_by

_PURE_CALL = re.compile(
    r"(?:\w+\.)*(?:(?:Pure)?(?:Posix)?Path|Path\.home|Decimal|Fraction|date|datetime|timedelta"
    r"|namedtuple|getenv|environ\.get|path\.(?:join|expanduser)|dedent|field|auto|TypeVar)"
    r"|re\.compile|frozenset|set|tuple|list|dict|str|int|float|range"
)
_PURE_TEXT_METHODS = {"join", "format", "strip", "split"}
_INERT_DECORATOR = re.compile(
    r"(?:\w+\.)*(?:dataclass|staticmethod|classmethod|property|cached_property|setter|lru_cache"
    r"|cache|contextmanager|total_ordering|abstractmethod|unique)"
)
_MUTABLE = (ast.List, ast.Dict, ast.Set)
_NOT_CONSTANT = (ast.NamedExpr, ast.Lambda, ast.Await, ast.comprehension, ast.Starred)
_SETTER = re.compile(
    r"set(?!default$)|use|register|install|enable|disable|init|config|basicConfig|login|connect"
    r"|seed|select_|switch|load_dotenv|field_size_limit|umask|addsitedir|.*filter(?:warnings)?$"
)
_MUTATORS = {"insert", "append", "extend", "update", "add", "pop", "remove", "clear", "setdefault"}


def is_constant(node: ast.AST) -> bool:
    """Whether an expression only combines literals and names, and reads nothing outside."""
    for part in ast.walk(node):
        if isinstance(part, _NOT_CONSTANT):
            return False
        if isinstance(part, ast.Call) and not (
            _PURE_CALL.fullmatch(ast.unparse(part.func))
            or (
                isinstance(part.func, ast.Attribute)
                and isinstance(part.func.value, ast.Constant)
                and part.func.attr in _PURE_TEXT_METHODS
            )
        ):
            return False
    return True


def is_inert_definition(node: ast.AST) -> bool:
    """Whether this is a `def` or `class` that does nothing when run, and keeps no state."""
    if isinstance(node, FUNCTIONS):
        defaults = [value for value in (*node.args.defaults, *node.args.kw_defaults) if value]
        inert = all(map(_is_immutable, defaults))
    elif isinstance(node, ast.ClassDef):
        inert = all(map(is_constant, [*node.bases, *node.keywords])) and all(
            map(_is_inert_member, node.body)
        )
    else:
        return False
    for decorator in node.decorator_list:
        called = decorator.func if isinstance(decorator, ast.Call) else decorator
        inert = inert and bool(_INERT_DECORATOR.fullmatch(ast.unparse(called)))
    return inert


def _is_immutable(node: ast.AST) -> bool:
    return is_constant(node) and not any(isinstance(part, _MUTABLE) for part in ast.walk(node))


def _is_inert_member(node: ast.stmt) -> bool:
    if isinstance(node, (ast.Assign, ast.AnnAssign, ast.Expr)):
        return node.value is None or _is_immutable(node.value)
    return isinstance(node, ast.Pass) or is_inert_definition(node)


def single_imports(
    node: ast.Import | ast.ImportFrom,
) -> Iterator[tuple[str, ast.Import | ast.ImportFrom]]:
    """An import statement split into one for each name that it binds."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield bound_by(alias), ast.Import([alias])
        else:
            yield bound_by(alias), ast.ImportFrom(node.module, [alias], node.level)


def package_of(node: ast.Import | ast.ImportFrom) -> str:
    """The top-level package of a single import."""
    dotted = node.names[0].name if isinstance(node, ast.Import) else node.module or ""
    return dotted.partition(".")[0]


def packages_in(tree: ast.AST) -> dict[str, str]:
    """The package behind each name that the code imports."""
    packages = {}
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for name, single in single_imports(node):
                packages[name] = package_of(single)
    return packages


def alterations(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each statement that seems to alter what a name refers to, as (that name, what is altered).

    Two statements alter the same thing when the second would override the first.
    """
    for node in ast.walk(tree):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            yield _root(node), ast.unparse(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            called = node.value.func
            verb = getattr(called, "attr", None) or getattr(called, "id", "")
            if _SETTER.match(verb):
                yield _root(called), ast.unparse(called)
            elif verb in _MUTATORS and isinstance(getattr(called, "value", None), ast.Attribute):
                yield _root(called), ast.unparse(node)


def _root(node: ast.AST) -> str:
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
