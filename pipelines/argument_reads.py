"""Which names a Python pipeline reads from `args`, found without running it."""

import ast
from collections.abc import Collection

from runners.kernel.scopes import FUNCTIONS

# Emerge 0.3 passed the whole tool call, so its pipelines look under these too.
_NESTED = ("args", "script_args")


class ArgumentReads:
    """Follows `args` through aliases, 0.3's nesting and the pipeline's own helpers."""

    def __init__(self, tree: ast.Module, entry_points: Collection[str]) -> None:
        self.names: set[str] = set()
        # Those that it would replace with a value of its own, as in `args.get("who", "alice")`.
        self.defaulted: set[str] = set()
        # Whether it may read others too.
        self.untraceable = False
        self._certain: set[tuple[ast.AST, str]] = set()
        self._asked_about: set[tuple[ast.AST, str]] = set()
        self._parent = {
            child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)
        }
        self._functions = {node.name: node for node in tree.body if isinstance(node, FUNCTIONS)}
        self._tree = tree
        self._followed: set[object] = set()
        for name in entry_points:
            if function := self._functions.get(name):
                self.untraceable |= function.args.kwarg is not None
                self._variable(function, "args")
        # Those without which it fails.
        self.required = {name for _, name in self._certain - self._asked_about}

    def _variable(self, scope: ast.AST, name: str) -> None:
        for node in ast.walk(scope):
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
                self._use(node)

    def _use(self, node: ast.AST) -> None:
        """`node` is an expression whose value is the arguments."""
        if node in self._followed:
            return
        self._followed.add(node)
        match parent := self._parent[node]:
            case ast.Subscript(slice=ast.Constant(str(key)), ctx=ast.Load()):
                self._read(key, parent)
            case ast.Attribute(attr="get") if key_read := _key_of(self._parent[parent]):
                self._read(key_read, self._parent[parent])
            case ast.Compare(left=ast.Constant(str(key)), ops=[ast.In() | ast.NotIn()]):
                if key not in _NESTED:
                    self._read(key, parent)
            case ast.BoolOp() | ast.IfExp():
                self._use(parent)
            case ast.Call() if _key_of(parent) in _NESTED:
                self._use(parent)
            case ast.Assign(targets=[ast.Name(alias)]):
                self._variable(self._function_around(parent), alias)
            case ast.Return():
                helper = getattr(self._function_around(parent), "name", "")
                self.untraceable |= helper.startswith(("run_", "verify_", "rollback_"))
                for call in ast.walk(self._tree):
                    if isinstance(call, ast.Call) and getattr(call.func, "id", "") == helper:
                        self._use(call)
            case ast.Call(func=ast.Name(called)) if called in self._functions:
                function = self._functions[called]
                parameters = dict(zip(parent.args, function.args.args, strict=False))
                if isinstance(node, ast.expr) and node in parameters:
                    self._variable(function, parameters[node].arg)
                else:
                    self.untraceable = True
            case _:
                self.untraceable = True

    def _read(self, key: str, node: ast.AST) -> None:
        if key in _NESTED:
            self._use(node)
            return
        self.names.add(key)
        if not isinstance(node, ast.Subscript):
            self._asked_about.add((self._function_around(node), key))
        elif not self._conditional(node):
            self._certain.add((self._function_around(node), key))
        if any(map(_is_a_value, self._defaults(node))):
            self.defaulted.add(key)

    def _defaults(self, node: ast.AST) -> list[ast.expr]:
        given = node.args[1:] if isinstance(node, ast.Call) else []
        match self._parent[node]:
            case ast.BoolOp(op=ast.Or(), values=[first, *_, last]) if first is node:
                return [*given, last]
        return given

    def _conditional(self, node: ast.AST) -> bool:
        while not isinstance(node, (*FUNCTIONS, ast.Module)):
            node = self._parent[node]
            if isinstance(node, ast.If | ast.IfExp | ast.Try | ast.BoolOp | ast.Match):
                return True
        return False

    def _function_around(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, (*FUNCTIONS, ast.Module)):
            node = self._parent[node]
        return node


def _key_of(node: ast.AST) -> str:
    """The key in `mapping.get("key")`."""
    match node:
        case ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(str(key)), *_]):
            return key
    return ""


def _is_a_value(default: ast.expr) -> bool:
    """None, False, 0 and empty things only say that nothing was given."""
    try:
        return bool(ast.literal_eval(default))
    except (ValueError, TypeError):
        return True
