"""Where each literal ends up: in SQL, a command, a path or a URL, or only as data.

Data may be anything. Text that some other program will parse may vary only in ways that leave its
meaning alone. The analysis ignores the order of statements, so it errs towards the narrow side.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipelines.crystallizer import command_text, command_values, syntax
from pipelines.crystallizer.calls import Effect, Role, effect_of
from pipelines.crystallizer.reach import ends_of
from pipelines.crystallizer.uses import Flow, Some, Use, Word
from runners.kernel import scopes, statements

_LONGEST_COMMAND = 50
# Stands for what is not known of a command.
_SOME_VALUE = "0"
_SPLICING_METHODS = {"format", "format_map", "join", "replace", "substitute", "safe_substitute"}
_COLLECTING_METHODS = {"append", "extend", "add", "insert", "update", "setdefault"}
_NUMERIC_METHODS = {"startswith", "endswith", "count", "index", "find", "isdigit"}
_PERCENT_FIELD = re.compile(r"%(?:\(\w+\))?[sdr]")
_BRACE_FIELD = re.compile(r"\{[^{}]*\}")


class Flows:
    def __init__(self, tree: ast.Module) -> None:
        self.parents = syntax.parents_in(tree)
        found = scopes.mentions(tree)
        self._variable = {mention.node: mention.variable for mention in found}
        self._loads: dict[object, list[ast.AST]] = defaultdict(list)
        self._bindings: dict[object, list[ast.AST]] = defaultdict(list)
        for mention in found:
            (self._bindings if mention.binds else self._loads)[mention.variable].append(
                mention.node
            )
        self._functions: dict[str, list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]] = (
            defaultdict(list)
        )
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._fields: dict[str, list[str]] = {}
        self._imported: dict[str, str] = {}
        packages = statements.packages_in(tree).items()
        self._foreign = {name for name, top in packages if top not in sys.stdlib_module_names}
        for node in ast.walk(tree):
            self._index(node)

    def _index(self, node: ast.AST) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                owner = self.parents[node]
                is_init = node.name == "__init__" and isinstance(owner, ast.ClassDef)
                self._functions[getattr(owner, "name", "") if is_init else node.name].append(node)
            case ast.Assign(targets=[ast.Name(name)], value=ast.Lambda() as function):
                self._functions[name].append(function)
            case ast.ClassDef():
                declared = (line for line in node.body if isinstance(line, ast.AnnAssign))
                self._fields[node.name] = [syntax.dotted(line.target) for line in declared]
            case ast.Call():
                self._calls[syntax.dotted(node.func).rpartition(".")[2]].append(node)
            case ast.Attribute(ctx=ast.Load()):
                self._loads[node.attr].append(node)
            case ast.ImportFrom():
                self._imported |= {
                    scopes.bound_by(a): f"{node.module}.{a.name}" for a in node.names
                }
            case ast.Import():
                self._imported |= {alias.asname: alias.name for alias in node.names if alias.asname}

    def uses(self, leaves: Iterable[ast.AST]) -> dict[ast.AST, frozenset[Use]]:
        starts = {leaf: self._start_of(leaf) for leaf in leaves}
        reached = ends_of(set(starts.values()), self._next, Use)
        return {leaf: frozenset(reached[start]) for leaf, start in starts.items()}

    def _start_of(self, leaf: ast.AST) -> Flow:
        """The items of a long list share one."""
        start = Flow(leaf)
        while isinstance(self.parents[start.node], ast.List | ast.Tuple | ast.Set | ast.Dict):
            (start,) = [step for step in self._next(start) if isinstance(step, Flow)]
        return start

    def text_at(self, node: ast.AST, unknown: str = " ") -> str:
        """What is known of an expression's text."""
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.BinOp(left, ast.Add(), right):
                return self.text_at(left, unknown) + self.text_at(right, unknown)
            case ast.Call() if syntax.is_marker(node, syntax.FSTRING):
                return "".join(self.text_at(part, unknown) for part in node.args)
            case ast.Attribute(ast.Name("sys"), "executable"):
                return "python"
            case ast.Name() if len(bindings := self._bindings[self._variable[node]]) == 1:
                assignment = self.parents[bindings[0]]
                if isinstance(assignment, ast.Assign):
                    return syntax.text_of(assignment.value) or unknown
        return unknown

    def parameters_for(self, call: ast.Call, argument: ast.AST) -> Iterator[tuple[ast.arg, bool]]:
        """The parameter of the code's own function that takes this, and whether it gathers many."""
        for function in self._functions.get(syntax.dotted(call.func).rpartition(".")[2], []):
            signature = function.args
            positional = [*signature.posonlyargs, *signature.args]
            if isinstance(self.parents[function], ast.ClassDef):
                positional = positional[1:]
            elif not isinstance(call.func, ast.Name):
                continue
            if isinstance(argument, ast.keyword):
                named = [*positional, *signature.kwonlyargs]
                takers = [p for p in named if argument.arg in (None, p.arg)]
                rest = signature.kwarg
            else:
                index = next(i for i, given in enumerate(call.args) if given is argument)
                takers = positional[
                    index : None if isinstance(argument, ast.Starred) else index + 1
                ]
                rest = signature.vararg
            yield from ((taker, False) for taker in takers)
            if rest and (not takers or isinstance(argument, ast.Starred)):
                yield rest, True

    def _next(self, flow: Flow) -> Iterator[Flow | Use]:
        node = flow.node
        match parent := self.parents[node]:
            case ast.Assign(targets=targets) if node is parent.value:
                for target in targets:
                    yield from self._stored(flow, target)
            case ast.AugAssign(target=target) if node is parent.value:
                yield from self._stored(flow.splice(node, " "), target)
            case ast.AugAssign(target=target):
                yield from self._stored(flow.splice(node, None), target)
            case ast.AnnAssign(target=target) | ast.NamedExpr(target=target) if (
                node is parent.value
            ):
                yield from self._stored(flow, target)
                yield replace(flow, node=parent)
            case ast.For(target=target) | ast.comprehension(target=target) if node is parent.iter:
                for item in flow.out_of(node):
                    yield from self._stored(item, target)
            case ast.Tuple(elts=items) if node in items:
                yield flow.into(parent, items.index(node))
            case ast.Dict(keys=keys, values=values) if node in values and keys[values.index(node)]:
                yield flow.into(parent, syntax.text_of(keys[values.index(node)]) or Some.ITEM)
            case ast.List(elts=items):
                yield self._among(flow, items).into(parent, Some.ITEM)
            case ast.Set() | ast.Dict() | ast.DictComp():
                yield flow.into(parent, Some.ITEM)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                yield flow.into(parent, Some.ITEM)
            case ast.Starred():
                yield from flow.after_other_words().out_of(parent)
            case ast.Subscript(slice=index) if node is parent.value:
                yield from flow.out_of(
                    parent, index.value if isinstance(index, ast.Constant) else Some.ITEM
                )
            case ast.Subscript() | ast.Slice() if not isinstance(syntax.text_of(node), str):
                if isinstance(parent, ast.Subscript) and syntax.is_scalar(node):
                    yield Use(Role.FIXED)
            case ast.IfExp() if node is parent.test:
                pass
            case ast.IfExp() | ast.BoolOp() | ast.UnaryOp() | ast.Await():
                yield replace(flow, node=parent)
            case ast.BinOp():
                yield from self._operand(flow, parent)
            case ast.Attribute():
                yield from self._received(flow, parent)
            case ast.Call() if node is not parent.func:
                yield from self._passed(flow, parent, node)
            case ast.keyword() if isinstance(call := self.parents[parent], ast.Call):
                given = [flow] if parent.arg else flow.out_of(node)
                for each in given:
                    yield from self._passed(each, call, parent)
            case ast.arguments():
                if parameter := defaulted_by(parent, node):
                    yield from self._stored(flow, parameter)
            case ast.Return() | ast.Lambda() | ast.Yield():
                yield from self._returned(flow, parent)
            case ast.MatchValue() | ast.MatchMapping():
                yield Use(Role.FIXED)

    def _stored(self, flow: Flow, target: ast.AST) -> Iterator[Flow]:
        match target:
            case ast.Name() | ast.arg():
                yield from (
                    replace(flow, node=load) for load in self._loads[self._variable[target]]
                )
            case ast.Attribute():
                yield from (replace(flow, node=load) for load in self._loads[target.attr])
            case ast.Subscript():
                key = syntax.text_of(target.slice) or Some.ITEM
                yield from self._stored(flow.into(target, key), target.value)
            case ast.Starred():
                yield from self._stored(flow.into(target, Some.ITEM), target.value)
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                counted = not any(isinstance(part, ast.Starred) for part in parts)
                for index, part in enumerate(parts):
                    for item in flow.out_of(part, index if counted else Some.ITEM):
                        yield from self._stored(item, part)

    def _operand(self, flow: Flow, operation: ast.BinOp) -> Iterator[Flow | Use]:
        first = flow.node is operation.left
        if isinstance(operation.op, ast.Mod) and not first:
            yield from self._formatted(flow, operation, operation.left)
        elif isinstance(operation.op, ast.Add | ast.Mod) and not flow.keys:
            adds = isinstance(operation.op, ast.Add)
            parts = [operation.left, operation.right] if adds else [operation.left]
            yield self._joined(flow, operation, parts, 0 if first else 1)
        elif isinstance(operation.op, ast.Div):
            # Text can be divided only by a path.
            yield Use(Role.PATH, later=not first)
        else:
            keys = (*flow.keys[:-1], Some.ITEM) if flow.keys else ()
            yield replace(flow if first else flow.after_other_words(), node=operation, keys=keys)

    def _joined(self, flow: Flow, result: ast.AST, parts: list[ast.expr], index: int) -> Flow:
        texts = [self.text_at(part, _SOME_VALUE) for part in parts]
        before, after = "".join(texts[:index]), "".join(texts[index + 1 :])
        return flow.splice(result, before if index else None, (before, after))

    def _formatted(self, flow: Flow, result: ast.AST, pattern: ast.AST) -> Iterator[Flow]:
        """The literal fills a field of a format string: the one with its name or place, or any."""
        text = self.text_at(pattern)
        fields = _PERCENT_FIELD if isinstance(result, ast.BinOp) else _BRACE_FIELD
        found = list(fields.finditer(text))
        key = flow.keys[-1] if flow.keys else 0
        if isinstance(key, int) and not any(re.search(r"\{\w|\(", field[0]) for field in found):
            own = found[key : key + 1]
        else:
            own = [field for field in found if str(key) in re.findall(r"\w+", field[0])[:1]]
        for start, end in [field.span() for field in own or found] or [(len(text), len(text))]:
            around = fields.sub(_SOME_VALUE, text[:start]), fields.sub(_SOME_VALUE, text[end:])
            yield flow.splice(result, text[:start], around if found else None)

    def _received(self, flow: Flow, attribute: ast.Attribute) -> Iterator[Flow]:
        """A method is called on the literal, or on what holds it."""
        call = self.parents[attribute]
        if not isinstance(call, ast.Call) or call.func is not attribute:
            yield from flow.out_of(attribute, attribute.attr)
        elif attribute.attr in ("get", "pop") and flow.keys:
            key = syntax.text_of(call.args[0]) if call.args else None
            yield from flow.out_of(call, key or Some.ITEM)
        elif attribute.attr in self._functions and flow.keys:
            # What the code's own method does with a field is followed from that field.
            pass
        elif attribute.attr in _SPLICING_METHODS:
            joins = attribute.attr == "join"
            yield flow.splice(call, " ") if joins else flow.splice(call, None, ("", ""))
        elif attribute.attr not in _NUMERIC_METHODS | _COLLECTING_METHODS:
            yield replace(flow, node=call, keys=())

    def _passed(self, flow: Flow, call: ast.Call, argument: ast.AST) -> Iterator[Flow | Use]:
        index = next((i for i, given in enumerate(call.args) if given is argument), None)
        keyword = getattr(argument, "arg", None) if index is None else None
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        if syntax.is_marker(call, syntax.FSTRING):
            yield self._joined(flow, call, call.args, index or 0)
        elif syntax.is_marker(call, *syntax.FORMATS.values()):
            yield Use(Role.FIXED) if index else replace(flow, node=call)
        elif takers := list(self.parameters_for(call, argument)):
            for parameter, gathers in takers:
                gathered = self._among(flow, call.args).into(call, keyword or Some.ITEM)
                yield from self._stored(gathered if gathers else flow, parameter)
                if gathers and index == 0:
                    yield Use(Role.FIRST_WORD)
        elif isinstance(call.func, ast.Attribute) and method in _COLLECTING_METHODS:
            item = flow if method in ("extend", "update") else flow.into(call, Some.ITEM)
            yield from self._stored(item.after_other_words(), call.func.value)
        elif isinstance(call.func, ast.Attribute) and method == "format":
            given = flow.into(
                call, Some.ITEM if index is None and not keyword else keyword or index
            )
            yield from self._formatted(given, call, call.func.value)
        elif method in _SPLICING_METHODS and not syntax.dotted(call.func).startswith("os."):
            yield flow.splice(call, " ")
        else:
            first, dot, rest = syntax.dotted(call.func).partition(".")
            effect = effect_of(
                self._imported.get(first, first) + dot + rest, call, keyword or index
            )
            if effect in (Effect.PASSES, Effect.UNKNOWN):
                yield from self._called_back(flow, call)
            if effect is Effect.PASSES:
                yield flow.into(call, keyword) if keyword else replace(flow, node=call, keys=())
            elif effect is Effect.UNKNOWN:
                yield Use(Role.SPLICED if flow.spliced else Role.UNKNOWN, flow.quote, flow.later)
                # Whatever comes back, or is handed to the code's own functions, may hold it.
                yield flow.into(call, keyword or Some.ITEM)
                yield from self._in_fields(flow, call, keyword, index)
                if first in self._foreign:
                    yield Use(Role.FOREIGN)
            elif isinstance(effect, Role):
                yield from flow.use_as(effect)

    def _among(self, flow: Flow, items: list[ast.expr]) -> Flow:
        """The flow, as one of what may be the words of a command."""
        items = items[:_LONGEST_COMMAND]
        index = next((i for i, item in enumerate(items) if item is flow.node), len(items))
        is_prose = command_text.takes_prose(list(map(syntax.text_of, items[:index])))
        if flow.keys:
            return replace(flow, word=replace(flow.word, is_prose=is_prose))
        if index == len(items) or isinstance(flow.node, ast.Starred):
            return replace(flow, word=Word(is_prose))
        words = tuple(self.text_at(item, _SOME_VALUE) for item in items)
        chosen, code = command_values.parts_of(words)
        # What is put together for `sh -c` or `ssh` has values of its own.
        chooses = index in chosen and not (flow.spliced and " " in words[index])
        return replace(flow, word=Word(is_prose, chooses, code.get(index)))

    def _called_back(self, flow: Flow, call: ast.Call) -> Iterator[Flow]:
        for given in [*call.args, *(keyword.value for keyword in call.keywords)]:
            named = self._functions.get(syntax.dotted(given).rpartition(".")[2], [])
            for function in [given] if isinstance(given, ast.Lambda) else named:
                for parameter in ast.walk(function.args):
                    if isinstance(parameter, ast.arg):
                        yield from self._stored(replace(flow, keys=()), parameter)

    def _in_fields(
        self, flow: Flow, call: ast.Call, keyword: str | None, index: int | None
    ) -> Iterator[Flow]:
        """The call may make a dataclass, whose methods read its fields through `self`."""
        fields = self._fields.get(syntax.dotted(call.func), [])
        for name in [keyword] if keyword in fields else fields[index:][:1]:
            yield from (replace(flow, node=load) for load in self._loads[name])

    def _returned(self, flow: Flow, node: ast.AST) -> Iterator[Flow]:
        while not isinstance(node, (*scopes.FUNCTIONS, ast.Lambda)):
            node = self.parents[node]
        for name, functions in self._functions.items():
            if node in functions:
                yield from (replace(flow, node=call) for call in self._calls[name])


def defaulted_by(signature: ast.arguments, default: ast.AST) -> ast.arg | None:
    positional = reversed([*signature.posonlyargs, *signature.args])
    pairs = [
        *zip(reversed(signature.defaults), positional, strict=False),
        *zip(signature.kw_defaults, signature.kwonlyargs, strict=True),
    ]
    return next((parameter for value, parameter in pairs if value is default), None)
