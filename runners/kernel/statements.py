"""Which statements can be run again with no effect, and which change a module's settings."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator
from typing import Union

from .scopes import FUNCTIONS, bound_by, parameters_of

Definition = Union[ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef]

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


def is_inert_definition(node: ast.AST, *, stateful: bool = False) -> bool:
    """Whether this is a `def` or `class` that does nothing when run.

    Unless `stateful`, it may not hold a list, dict or set that would outlast a call either.
    """
    if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        return False
    decorators = [ast.unparse(_uncalled(decorator)) for decorator in node.decorator_list]
    return (
        all(map(_INERT_DECORATOR.fullmatch, decorators))
        and all(map(is_constant, _evaluated_by(node)))
        and (stateful or not any(map(_is_mutable, _kept_by(node))))
        and all(
            isinstance(member, (ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass))
            or is_inert_definition(member, stateful=stateful)
            for member in (node.body if isinstance(node, ast.ClassDef) else [])
        )
    )


def called_by(node: ast.AST) -> Iterator[str]:
    """The names through which a constant or an inert definition calls something as it runs."""
    parts: list[ast.AST] = [node]
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        yield from map(_root, node.decorator_list)
        parts = list(_evaluated_by(node))
        for member in node.body if isinstance(node, ast.ClassDef) else []:
            if isinstance(member, (*FUNCTIONS, ast.ClassDef)):
                yield from called_by(member)
    elif isinstance(getattr(node, "value", None), ast.Lambda):
        return
    for part in parts:
        yield from (_root(call.func) for call in ast.walk(part) if isinstance(call, ast.Call))


def _uncalled(decorator: ast.expr) -> ast.expr:
    return decorator.func if isinstance(decorator, ast.Call) else decorator


def _evaluated_by(node: Definition) -> Iterator[ast.AST]:
    """The expressions that run when the statement does, but for those of its methods."""
    yield from _kept_by(node)
    for decorator in node.decorator_list:
        if isinstance(decorator, ast.Call):
            yield from (*decorator.args, *decorator.keywords)
    if isinstance(node, ast.ClassDef):
        yield from (*node.bases, *node.keywords)
        yield from (member.annotation for member in node.body if isinstance(member, ast.AnnAssign))
    else:
        yield from filter(None, [node.returns, *(p.annotation for p in parameters_of(node.args))])


def _kept_by(node: Definition) -> Iterator[ast.AST]:
    if isinstance(node, ast.ClassDef):
        plain = (m for m in node.body if isinstance(m, (ast.Assign, ast.AnnAssign, ast.Expr)))
        return filter(None, (member.value for member in plain))
    return filter(None, [*node.args.defaults, *node.args.kw_defaults])


def _is_mutable(node: ast.AST) -> bool:
    return any(
        isinstance(part, _MUTABLE)
        or (isinstance(part, ast.Call) and ast.unparse(part.func) in ("list", "dict", "set"))
        for part in ast.walk(node)
    )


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


def members_in(tree: ast.AST) -> set[str]:
    """The names that the code imports out of a module, which may be objects of any kind."""
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return {bound_by(alias) for node in imports for alias in node.names}


def alterations(tree: ast.AST, *, objects: Container[str] = ()) -> Iterator[tuple[str, str]]:
    """Each statement that seems to alter what a name refers to, as (that name, what is altered).

    Two statements alter the same thing when the second would override the first. `objects`
    are names that need not be modules: `path.remove(x)` alters one, and `os.remove(x)` does not.
    """
    for node in ast.walk(tree):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            yield _root(node), ast.unparse(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            called = node.value.func
            verb = getattr(called, "attr", None) or getattr(called, "id", "")
            if verb in ("setattr", "delattr") and node.value.args:
                yield _root(node.value.args[0]), ast.unparse(node)
            elif _SETTER.match(verb):
                yield _root(called), ast.unparse(called)
            elif verb in _MUTATORS and (
                isinstance(getattr(called, "value", None), (ast.Attribute, ast.Subscript))
                or (isinstance(called, ast.Attribute) and _root(called) in objects)
            ):
                yield _root(called), ast.unparse(node)


def _root(node: ast.AST) -> str:
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
