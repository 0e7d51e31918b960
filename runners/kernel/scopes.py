"""Which variable each name in a syntax tree stands for."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Scope:
    node: ast.AST
    parent: Scope | None
    bound: set[str] = field(default_factory=set)
    declared_global: set[str] = field(default_factory=set)
    declared_nonlocal: set[str] = field(default_factory=set)

    @property
    def deferred(self) -> bool:
        """Whether code here runs only when a function is called."""
        callable_here = isinstance(self.node, (*FUNCTIONS, ast.Lambda))
        return callable_here or (self.parent is not None and self.parent.deferred)

    def owner(self, name: str, *, nested: bool = False) -> Scope:
        if self.parent is None:
            return self
        if name in self.declared_global:
            return self.parent.owner("", nested=True)
        hidden = nested and isinstance(self.node, ast.ClassDef)
        if name in self.bound and name not in self.declared_nonlocal and not hidden:
            return self
        return self.parent.owner(name, nested=True)


@dataclass
class Mention:
    name: str
    node: ast.AST
    binds: bool
    within: Scope

    @property
    def variable(self) -> tuple[Scope, str]:
        return self.within.owner(self.name), self.name

    @property
    def is_global(self) -> bool:
        return self.within.owner(self.name).parent is None


def mentions(tree: ast.AST) -> list[Mention]:
    """Every mention of a variable, in the order in which Python would reach them."""
    finder = _Finder(Scope(ast.Module([], []), None))
    finder.visit(tree)
    return finder.found


def read_before_bound(found: list[Mention]) -> set[str]:
    """The global names that the code expects to exist already."""
    at_top = [m for m in found if m.is_global and not m.within.deferred]
    in_functions = [m for m in found if m.is_global and m.within.deferred]
    bound: set[str] = set()
    expected = set()
    for mention in at_top:
        if mention.binds:
            bound.add(mention.name)
        elif mention.name not in bound:
            expected.add(mention.name)
    read_later = {m.name for m in in_functions if not m.binds}
    return expected | (read_later - bound)


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


class _Finder(ast.NodeVisitor):
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.found: list[Mention] = []

    def _note(self, name: str, node: ast.AST, *, binds: bool) -> None:
        if binds:
            self.scope.bound.add(name)
        self.found.append(Mention(name, node, binds, self.scope))

    def _each(self, *nodes: ast.AST | None) -> None:
        for node in nodes:
            if node is not None:
                self.visit(node)

    def _inside(self, node: ast.AST, *parts: ast.AST | None) -> None:
        outer, self.scope = self.scope, Scope(node, self.scope)
        self._each(*parts)
        self.scope = outer

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Del):
            self._note(node.id, node, binds=False)
        self._note(node.id, node, binds=not isinstance(node.ctx, ast.Load))

    def visit_Constant(self, node: ast.Constant) -> None:
        return

    def visit_arg(self, node: ast.arg) -> None:
        self._note(node.arg, node, binds=True)

    def visit_alias(self, node: ast.alias) -> None:
        self._note(bound_by(node), node, binds=True)

    def visit_Global(self, node: ast.Global) -> None:
        self.scope.declared_global.update(node.names)

    def visit_Nonlocal(self, node: ast.Nonlocal) -> None:
        self.scope.declared_nonlocal.update(node.names)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._each(node.value, *node.targets)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._each(node.annotation, node.value, node.target if node.value else None)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self._note(node.target.id, node.target, binds=False)
        self._each(node.value, node.target)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        inner = self.scope
        while isinstance(self.scope.node, _COMPREHENSIONS) and self.scope.parent:
            self.scope = self.scope.parent
        self.visit(node.target)
        self.scope = inner

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self._each(node.iter, node.target, *node.body, *node.orelse)

    visit_AsyncFor = visit_For

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._each(*node.decorator_list, *node.bases, *node.keywords)
        self._inside(node, *node.body)
        self._note(node.name, node, binds=True)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._each(*node.decorator_list, node.returns)
        self._callable(node, node.body)
        self._note(node.name, node, binds=True)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._callable(node, [node.body])

    def _callable(self, node: Any, body: list[Any]) -> None:
        parameters = parameters_of(node.args)
        self._each(*node.args.defaults, *node.args.kw_defaults, *(p.annotation for p in parameters))
        self._inside(node, *parameters, *body)

    def _comprehension(self, node: Any) -> None:
        first, *others = node.generators
        self.visit(first.iter)
        parts = [first.target, *first.ifs]
        for other in others:
            parts += [other.iter, other.target, *other.ifs]
        parts += [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._inside(node, *parts)

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def _captures(self, node: Any) -> None:
        if name := getattr(node, "name", None) or getattr(node, "rest", None):
            self._note(name, node, binds=True)
        self.generic_visit(node)

    visit_ExceptHandler = visit_MatchAs = visit_MatchStar = visit_MatchMapping = _captures


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs]
    return [parameter for parameter in [*every, arguments.kwarg] if parameter is not None]
