"""Which Python source shows a change.

The source is walked in order, both ways at every branch, and its own functions are entered with
the arguments that they are given, so that the text which reaches each sink is known.
"""

import ast
import builtins
from collections.abc import Sequence

from pipelines.effects.builtin_calls import after_store
from pipelines.effects.expressions import ChangeFoundError, Evaluator
from pipelines.effects.sinks import change_in_attribute
from pipelines.effects.values import (
    NONE,
    UNKNOWN,
    Constant,
    Foreign,
    Function,
    Given,
    Items,
    Options,
    Scope,
    Table,
    either,
    element_of,
    looked_up,
)


def change_in_code(source: str) -> str:
    """Why this source, which must parse, counts as a change, or ""."""
    try:
        Walker().walk(ast.parse(source))
    except ChangeFoundError as found:
        return str(found)
    except RecursionError:
        return "it is nested too deeply to check"
    return ""


class Walker(Evaluator):
    def __init__(self) -> None:
        super().__init__()
        self.star_imports: list[str] = []
        self.uncalled: dict[ast.AST, Function] = {}
        self.assigned: dict[ast.AST, set[str]] = {}
        self.results: dict[object, Options] = {}
        self.returns: list[list[Options]] = [[]]
        self.entered: list[ast.AST] = []
        self.in_loop = False

    def walk(self, module: ast.Module) -> None:
        self.run(module.body, Scope())
        if not self.uncalled:
            return
        # Entry points go first, so that a helper is judged by what its callers give it.
        used = {getattr(n, "id", None) or getattr(n, "attr", "") for n in ast.walk(module)}
        used |= {"", "__init__"}
        while self.uncalled:
            waiting = list(self.uncalled.values())
            entry_points = [f for f in waiting if getattr(f.node, "name", "") not in used]
            for function in entry_points or waiting[-1:]:
                self.enter(function, Given(is_open=True))

    def undefined(self, name: str) -> Options:
        modules = [] if hasattr(builtins, name) else self.star_imports
        return (Foreign(name), *(Foreign(f"{module}.{name}") for module in modules))

    def define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, scope: Scope
    ) -> Function:
        spec = node.args
        pairs = [
            *zip(reversed(spec.posonlyargs + spec.args), reversed(spec.defaults), strict=False),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        defaults = {arg.arg: self.evaluate(value, scope) for arg, value in pairs if value}
        decorators = [self.evaluate(d, scope) for d in getattr(node, "decorator_list", [])]
        takes_self = scope.is_class and (Foreign("staticmethod"),) not in decorators
        function = Function(node, scope, defaults, takes_self)
        if node not in self.assigned:
            self.uncalled[node] = function
        return function

    def enter(self, function: Function, given: Given) -> Options:
        node = function.node
        self.uncalled.pop(node, None)
        # A function may call itself once, in case it passes itself something new.
        if self.entered.count(node) > 1:
            return UNKNOWN
        names = _parameters(function, given)
        key = (function, tuple(names.items()), sum(s.revision for s in function.scope.chain()))
        if key not in self.results:
            if node not in self.assigned:
                self.assigned[node] = _assigned_names(node)
            scope = Scope(function.scope, names, fixed_names=frozenset(names) - self.assigned[node])
            self.entered.append(node)
            self.returns.append([])
            if isinstance(node, ast.Lambda):
                self.returns[-1].append(self.evaluate(node.body, scope))
            else:
                self.run(node.body, scope)
            self.entered.pop()
            self.results[key] = either(*self.returns.pop())
        return self.results[key]

    def run(self, statements: Sequence[ast.stmt], scope: Scope) -> None:
        for statement in statements:
            self._run_one(statement, scope)

    def _run_one(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Assign(targets, value):
                options = self.evaluate(value, scope)
                for target in targets:
                    self.assign(target, options, scope)
            case ast.AnnAssign(target=annotated, value=ast.expr() as value):
                self.assign(annotated, self.evaluate(value, scope), scope)
            case ast.AugAssign(left, operator, value):
                self.assign(left, self.evaluate(ast.BinOp(left, operator, value), scope), scope)
            case ast.Return(value=returned):
                self.returns[-1].append(self.evaluate(returned, scope) if returned else NONE)
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                scope.bind(node.name, (self.define(node, scope),))
            case ast.ClassDef():
                members = Scope(scope, is_class=True)
                for base in node.bases:
                    for parent in self.evaluate(base, scope):
                        members.names |= parent.names if isinstance(parent, Scope) else {}
                self.run(node.body, members)
                scope.bind(node.name, (members,))
            case ast.Global(names) | ast.Nonlocal(names):
                scope.outer_names.update(names)
            case ast.If(test, body, orelse):
                truth = self.truth(test, scope)
                self._branch(
                    [body, orelse] if truth is None else [body if truth else orelse], scope
                )
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node, scope)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    options = self.enter_context(item.context_expr, scope)
                    if item.optional_vars:
                        self.assign(item.optional_vars, options, scope)
                self.run(node.body, scope)
            case ast.Try() | ast.TryStar():
                self._branch([node.body, []], scope)
                self._branch([node.orelse, *(handler.body for handler in node.handlers)], scope)
                self.run(node.finalbody, scope)
            case ast.Match(subject, cases):
                for part in filter(None, [subject, *(case.guard for case in cases)]):
                    self.evaluate(part, scope)
                self._branch([[], *(case.body for case in cases)], scope)
            case _:
                self.evaluate_children(node, scope)

    def enter_context(self, node: ast.expr, scope: Scope) -> Options:
        return self.evaluate(node, scope)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                path = alias.name if alias.asname else alias.name.partition(".")[0]
                scope.bind(alias.asname or path, (Foreign(path),))
            elif alias.name == "*":
                self.star_imports.append(node.module or "")
            else:
                scope.bind(alias.asname or alias.name, (Foreign(f"{node.module}.{alias.name}"),))

    def _branch(self, blocks: Sequence[Sequence[ast.stmt]], scope: Scope) -> None:
        before, outcomes = scope.names, []
        for block in blocks:
            scope.names = dict(before)
            scope.revision += 1
            self.run(block, scope)
            outcomes.append(scope.names)
        scope.names, *others = outcomes
        scope.revision += 1
        for names in others:
            for name, options in names.items():
                if options is not scope.names.get(name):
                    scope.names[name] = either(scope.names.get(name, ()), options)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, scope: Scope) -> None:
        was_in_loop, self.in_loop = self.in_loop, True
        # A second turn sees what the first one left. Inner loops get theirs from the outermost.
        for _ in range(1 if was_in_loop else 2):
            if isinstance(node, ast.While):
                self.evaluate(node.test, scope)
            else:
                self.assign(node.target, element_of(self.evaluate(node.iter, scope)), scope)
            self._branch([node.body, []], scope)
        self.in_loop = was_in_loop
        self.run(node.orelse, scope)

    def assign(self, target: ast.expr, options: Options, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope.bind(name, options)
            case ast.Starred(rest):
                self.assign(rest, (Items((options,)),), scope)
            case ast.Tuple(parts) | ast.List(parts):
                is_exact = not any(isinstance(part, ast.Starred) for part in parts)
                for index, part in enumerate(parts):
                    key = (Constant(index),) if is_exact else UNKNOWN
                    self.assign(part, either(*(looked_up(o, key) for o in options)), scope)
            case ast.Attribute(value, name):
                for owner in self.evaluate(value, scope):
                    if isinstance(owner, Scope):
                        owner.widen(name, options)
                    elif isinstance(owner, Foreign):
                        self.report(change_in_attribute(owner, name, options))
            case ast.Subscript(value, position):
                key, containers = self.evaluate(position, scope), self.evaluate(value, scope)
                self.update(value, either(after_store(c, key, options) for c in containers), scope)


def _parameters(function: Function, given: Given) -> dict[str, Options]:
    spec = function.node.args
    positional = [arg.arg for arg in spec.posonlyargs + spec.args]
    names: dict[str, Options] = {}
    if function.takes_self and positional:
        names[positional.pop(0)] = (function.scope,)
    for index, name in enumerate([*positional, *(arg.arg for arg in spec.kwonlyargs)]):
        passed = given.get(index if index < len(positional) else None, name)
        default = function.defaults.get(name, ())
        is_guess = given.is_open and passed in {(), UNKNOWN}
        names[name] = either(UNKNOWN, default) if is_guess else passed or default or UNKNOWN
    if spec.vararg:
        rest = [*given.positional[len(positional) :], *[UNKNOWN] * given.is_open]
        names[spec.vararg.arg] = (Items(tuple(rest)),)
    if spec.kwarg:
        extra = [((name,), value) for name, value in given.named.items() if name not in names]
        names[spec.kwarg.arg] = (Table(tuple(extra)),)
    return names


def _assigned_names(function: ast.AST) -> set[str]:
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
