"""Works out what Python expressions may hold, and judges each call on the way."""

import ast
from abc import ABC, abstractmethod

from pipelines.effects import builtin_calls
from pipelines.effects.sinks import Sinks, change_in_reference
from pipelines.effects.unseen import UNSEEN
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
    Value,
    added,
    chained,
    concatenated,
    either,
    element_of,
    listed,
    looked_up,
)

_MAX_EXPRESSIONS = 200_000


class ChangeFoundError(Exception):
    """Ends the walk at the first change. Its message is the reason."""


class Evaluator(ABC):
    """The expression half of a walk. A subclass supplies the statements."""

    def __init__(self) -> None:
        self.sinks = Sinks()
        self.evaluated = 0

    @property
    def exhausted(self) -> bool:
        return self.evaluated > _MAX_EXPRESSIONS

    @abstractmethod
    def undefined(self, name: str) -> Options:
        """What a name that the source never binds may be."""

    @abstractmethod
    def define(self, node: ast.Lambda, scope: Scope) -> Function:
        """Note a function, so that it is judged even if nothing calls it."""

    @abstractmethod
    def enter(self, function: Function, given: Given) -> Options:
        """Walk a function's body, and give what it may return."""

    @abstractmethod
    def assign(self, target: ast.expr, options: Options, scope: Scope) -> None:
        """Bind the names in an assignment's target."""

    def report(self, reason: str) -> None:
        if reason:
            raise ChangeFoundError(reason)

    def evaluate(self, node: ast.expr, scope: Scope) -> Options:
        self.evaluated += 1
        if self.exhausted:
            self.report("it is too large to check")
        match node:
            case ast.Name(name):
                holder = scope.holder(name)
                return holder.names[name] if holder else self.undefined(name)
            case ast.Constant(literal):
                if isinstance(literal, bytes):
                    return (literal.decode("latin-1"),)
                return (literal if isinstance(literal, str) else Constant(literal),)
            case ast.Call():
                return self._call(node, scope)
            case ast.Attribute(value, name):
                return either(*(_attribute(owner, name) for owner in self.evaluate(value, scope)))
            case ast.Subscript(value, ast.Slice() as bounds):
                self.evaluate_children(bounds, scope)
                return either(_sliced(whole, bounds) for whole in self.evaluate(value, scope))
            case ast.Subscript(value, position):
                containers, key = self.evaluate(value, scope), self.evaluate(position, scope)
                return either(*(looked_up(container, key) for container in containers))
            case ast.JoinedStr(parts):
                return concatenated([self.evaluate(part, scope) for part in parts])
            case ast.FormattedValue(value) | ast.Await(value) | ast.Starred(value):
                return self.evaluate(value, scope)
            case ast.BinOp():
                return self._operations(node, scope)
            case ast.BoolOp(_, parts):
                *firsts, last = [self.evaluate(part, scope) for part in parts]
                return either(*(_without_none(first) for first in firsts), last)
            case ast.IfExp(test, body, orelse):
                truth = self.truth(test, scope)
                taken = [body, orelse] if truth is None else [body if truth else orelse]
                return either(*(self.evaluate(part, scope) for part in taken))
            case ast.NamedExpr(target, value):
                options = self.evaluate(value, scope)
                self.assign(target, options, scope)
                return options
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return chained([self._spread(part, scope) for part in parts])
            case ast.Dict():
                return (self._table(node, scope),)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return (Items((self.evaluate(node.elt, self._inside(node.generators, scope)),)),)
            case ast.DictComp(name_part, value, generators):
                inner = self._inside(generators, scope)
                return (Table(((self.evaluate(name_part, inner), self.evaluate(value, inner)),)),)
            case ast.Lambda():
                return (self.define(node, scope),)
        self.evaluate_children(node, scope)
        return UNKNOWN

    def evaluate_children(self, node: ast.AST, scope: Scope) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.evaluate(child, scope)

    def truth(self, test: ast.expr, scope: Scope) -> bool | None:
        """Decided only for a parameter that is never assigned, as in `if data is not None`."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                truth = self.truth(operand, scope)
                return None if truth is None else not truth
            case ast.Name(name) if known := _fixed(name, scope):
                return bool(known.value)
            case ast.Compare(ast.Name(name), [operator], [ast.Constant(other)]) if known := _fixed(
                name, scope
            ):
                if isinstance(operator, ast.Eq | ast.NotEq) or other is None:
                    return (known.value == other) == isinstance(operator, ast.Is | ast.Eq)
        self.evaluate(test, scope)
        return None

    def update(self, holder: ast.expr, options: Options, scope: Scope) -> None:
        """Record that the list or dict which `holder` names was changed in place."""
        if isinstance(holder, ast.Name) and (owner := scope.holder(holder.id)):
            (owner.bind if owner is scope else owner.widen)(holder.id, options)
        elif isinstance(holder, ast.Attribute):
            self.assign(holder, options, scope)

    def _spread(self, part: ast.expr, scope: Scope) -> Options:
        options = self.evaluate(part, scope)
        return options if isinstance(part, ast.Starred) else (Items((options,)),)

    def _table(self, node: ast.Dict, scope: Scope) -> Table:
        entries: list[tuple[Options, Options]] = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                entries.append((self.evaluate(key, scope), self.evaluate(value, scope)))
                continue
            for other in self.evaluate(value, scope):
                entries += other.entries if isinstance(other, Table) else [(UNKNOWN, UNKNOWN)]
        return Table(tuple(dict.fromkeys(entries)))

    def _inside(self, generators: list[ast.comprehension], scope: Scope) -> Scope:
        inner = Scope(scope)
        for generator in generators:
            self.assign(generator.target, element_of(self.evaluate(generator.iter, inner)), inner)
            for condition in generator.ifs:
                self.evaluate(condition, inner)
        return inner

    def _operations(self, node: ast.BinOp, scope: Scope) -> Options:
        # `a + b + c + ...` nests to the left as deep as it is long, so it is read in a loop.
        operations = [node]
        while isinstance(operations[-1].left, ast.BinOp):
            operations.append(operations[-1].left)
        left = self.evaluate(operations[-1].left, scope)
        for operation in reversed(operations):
            right = self.evaluate(operation.right, scope)
            if isinstance(operation.op, ast.Add):
                left = added(left, right)
            else:
                left = either(*(_operated(value, operation.op, right) for value in left))
        return left

    def _given(self, node: ast.Call, scope: Scope) -> Given:
        positional: list[Options] = []
        named: dict[str, Options] = {}
        is_open = False
        for argument in node.args:
            options = self.evaluate(argument, scope)
            if not isinstance(argument, ast.Starred):
                positional.append(options)
            elif len(options) == 1 and isinstance(options[0], Items):
                positional += options[0].items
            else:
                positional.append(element_of(options))
                is_open = True
        for keyword in node.keywords:
            options = self.evaluate(keyword.value, scope)
            if keyword.arg:
                named[keyword.arg] = options
                continue
            for table in options:
                is_open |= not isinstance(table, Table)
                for (key, *_), value in table.entries if isinstance(table, Table) else ():
                    if isinstance(key, str):
                        named[key] = either(named.get(key, ()), value)
        return Given(positional, named, is_open)

    def _call(self, node: ast.Call, scope: Scope) -> Options:
        if not isinstance(node.func, ast.Attribute):
            functions, given = self.evaluate(node.func, scope), self._given(node, scope)
            return either(*(self._invoke(function, given) for function in functions))
        method = node.func.attr
        receivers, given = self.evaluate(node.func.value, scope), self._given(node, scope)
        results = []
        for receiver in receivers:
            if isinstance(receiver, str | Items | Table):
                results.append(builtin_calls.result_of_method(receiver, method, given))
            else:
                results += [self._invoke(found, given) for found in _attribute(receiver, method)]
        if any(isinstance(receiver, Items | Table) for receiver in receivers):
            after = either(*(builtin_calls.after_method(r, method, given) for r in receivers))
            if after != receivers:
                self.update(node.func.value, after, scope)
        return either(*results)

    def _invoke(self, function: Value, given: Given) -> Options:
        if isinstance(function, Function):
            return self.enter(function, given)
        if isinstance(function, Scope):
            for initialiser in function.names.get("__init__", ()):
                self._invoke(initialiser, given)
            return (function,)
        if not isinstance(function, Foreign):
            return UNKNOWN
        self.report(self.sinks.change_in_call(function, given))
        for index, options in enumerate([*given.positional, *given.named.values()]):
            for callback in options:
                self._call_back(
                    function, callback, Given(given.positional[index + 1 :], given.named)
                )
        return builtin_calls.result_of_function(function, given)

    def _call_back(self, function: Foreign, callback: Value, rest: Given) -> None:
        """Judge a function that is handed to `map`, a thread pool, `sorted` or the like."""
        method = function.path.rpartition(".")[2]
        if method == "map":
            self._invoke(callback, Given([element_of(each) for each in rest.positional]))
        elif method in {"submit", "to_thread"} or (
            method == "partial" and (rest.positional or rest.named)
        ):
            self._invoke(callback, rest)
        elif isinstance(callback, Function):
            self.enter(callback, Given(is_open=True))
        elif isinstance(callback, Foreign):
            self.report(change_in_reference(callback))


def _without_none(options: Options) -> Options:
    return tuple(value for value in options if value not in NONE)


def _fixed(name: str, scope: Scope) -> Constant | None:
    if name in scope.fixed_names:
        match scope.names[name]:
            case (Constant() as constant,):
                return constant
            case (str(text),) if UNSEEN not in text:
                return Constant(text)
    return None


def _attribute(owner: Value, name: str) -> Options:
    if isinstance(owner, Foreign):
        return (Foreign(name) if owner.path == "builtins" else owner.then(f".{name}"),)
    if isinstance(owner, Scope) and name in owner.names:
        return owner.names[name]
    return () if isinstance(owner, Constant) else (Foreign(f"?.{name}"),)


def _sliced(whole: Value, bounds: ast.Slice) -> Value:
    if isinstance(whole, Items):
        match bounds:
            case ast.Slice(None, _, None):
                return whole
            case ast.Slice(ast.Constant(int(start)), _, None):
                return listed(whole.items[start:])
    # Cutting the end off, as in `sql[:-4]`, leaves the verb where it was.
    keeps_start = isinstance(whole, str) and not bounds.lower and not bounds.step
    return whole if keeps_start or isinstance(whole, Foreign) else UNKNOWN[0]


def _operated(left: Value, operator: ast.operator, right: Options) -> Options:
    if isinstance(left, str) and isinstance(operator, ast.Mod):
        return either(*(builtin_calls.percent_formatted(left, value) for value in right))
    if isinstance(left, Foreign) and isinstance(operator, ast.Div):
        return (left.then(".joinpath()"),)
    return UNKNOWN
