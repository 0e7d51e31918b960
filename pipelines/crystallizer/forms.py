"""A run's normal form: its code without what does not matter, and its literals judged."""

import ast
import functools
import json
import logging
import re
from collections.abc import Iterator

from pipelines.crystallizer import (
    command_text,
    command_values,
    labels,
    pieces,
    renaming,
    sql_text,
    syntax,
    tidying,
)
from pipelines.crystallizer.calls import Role
from pipelines.crystallizer.flow import Flows
from pipelines.crystallizer.pieces import Kind, Piece, Token
from pipelines.crystallizer.samples import NoPipelineError, Sample
from pipelines.crystallizer.uses import Use

logger = logging.getLogger(__name__)

LONGEST = 64_000
_VALUE = "value"
_LOOKS_LIKE_PATH = re.compile(r"[\w.~/-]*(?:/[\w.*-]+|[\w*]\.[A-Za-z]\w{0,7})")
_PATH_PUNCTUATION = " .,@/+=-"
# Where a literal has several uses, the first of these decides how it is read.
_STRICTEST_FIRST = [
    (Role.SQL, False),
    (Role.SHELL, False),
    (Role.URL, False),
    (Role.SHELL, True),
    (Role.WORD, False),
    (Role.PATH, False),
    (Role.SQL, True),
    (Role.SPLICED, False),
]


class Form:
    """Never changed once it is made, since forms are shared."""

    def __init__(self, source: str, script_args: dict[str, object], result_name: str) -> None:
        self.tree, self.keys = tidying.tidy(source, script_args, result_name)
        flows = Flows(self.tree)
        self._uses = flows.uses(_leaves(self.tree))
        self._previous_word: dict[ast.AST, str] = {}
        self._fixed = {leaf for leaf, uses in self._uses.items() if _decides_the_action(uses)}
        sequences = [node for node in ast.walk(self.tree) if isinstance(node, syntax.COLLECTIONS)]
        for node in sequences:
            self._note_command(node, flows)
        self._in_arguments = {part for node in self.keys for part in ast.walk(node)}
        # The texts that are SQL, with the quote that is open where each starts.
        self.statements: dict[ast.AST, str] = {}
        for leaf in self._uses.keys() - self._in_arguments:
            if isinstance(leaf, ast.Constant) and isinstance(leaf.value, str):
                use = self._use(leaf, leaf.value)
                if use and use.role is Role.SQL:
                    self.statements[leaf] = use.quote
        mappings = [node for node in ast.walk(self.tree) if isinstance(node, ast.Dict)]
        self.labels = {
            node: frozenset(labels.labels_of(node, flows))
            for node in (*self._uses, *sequences, *mappings, *self.keys)
            if len(getattr(flows.parents[node], "elts", ())) < 50
        }
        self.bound_values = {node for node in sequences if labels.is_bound_values(node, flows)}
        self.names = renaming.number_variables(self.tree)
        self.outline = functools.cache(self._outline)

    def may_vary(self, node: ast.AST) -> bool:
        """Whether this is a single value that another run might have otherwise."""
        return node in self._uses and node not in self._fixed

    def lands_in_text(self, node: ast.AST) -> bool:
        harmless = (Role.UNKNOWN, Role.FOREIGN, Role.FIRST_WORD)
        return any(use.role not in harmless for use in self._uses.get(node, ()))

    def leaves_sight(self, node: ast.AST) -> bool:
        return Use(Role.FOREIGN) in self._uses.get(node, ())

    def tokens(self, node: ast.AST, *, names: bool, squeeze: bool = False) -> list[Token]:
        """A string's fixed text and pieces. With `names`, SQL's tables and columns are pieces."""
        text = syntax.text_of(node)
        assert text is not None
        if squeeze and node in self.statements:
            text = sql_text.squeezed(text, self.statements[node])
        if node in self._fixed:
            return [text]
        # The agent has declared that the whole of an argument may vary.
        names = names or (node in self._in_arguments and text.isidentifier())
        return pieces.joined(self._tokens(node, text, names))

    def row_outline(self, node: ast.AST, *, names: bool) -> str | None:
        """What the items of a literal list, tuple or set have in common, if they are alike."""
        if not isinstance(node, syntax.COLLECTIONS) or not isinstance(
            getattr(node, "ctx", ast.Load()), ast.Load
        ):
            return None
        rows = {self._item_outline(item, names, top=True) for item in node.elts} or {_VALUE}
        return rows.pop() if len(rows) == 1 else None

    def is_flat_mapping(self, node: ast.AST, *, names: bool) -> bool:
        """Whether this is a literal dict of plain values by name, which could have other keys."""
        return (
            isinstance(node, ast.Dict)
            and all(map(syntax.text_of, node.keys))
            and all(
                part and self.may_vary(part) and self._item_outline(part, names) == _VALUE
                for part in (*node.keys, *node.values)
            )
        )

    def _outline(self, names: bool) -> str:
        """Equal for the runs of one family: everything but the values that may vary."""

        def abbreviate(node: ast.AST) -> str | None:
            if self.may_vary(node):
                return self._scalar_outline(node, names)
            if node in self.keys and node not in self._fixed:
                return f"List({_VALUE})" if isinstance(node, ast.List) else _VALUE
            if self.is_flat_mapping(node, names=names):
                return f"Dict({_VALUE})"
            rows = self.row_outline(node, names=names)
            return rows and f"{type(node).__name__}({rows})"

        return syntax.outline(self.tree, abbreviate)

    def _scalar_outline(self, node: ast.AST, names: bool) -> str:
        if syntax.text_of(node) is None:
            return _VALUE
        tokens = self.tokens(node, names=names, squeeze=True)
        if len(tokens) == 1 and isinstance(tokens[0], Piece):
            return _VALUE
        return repr([token if isinstance(token, str) else [token.kind] for token in tokens])

    def _item_outline(self, node: ast.AST, names: bool, *, top: bool = False) -> str | None:
        if self.may_vary(node):
            return None if node in self.keys else self._scalar_outline(node, names)
        if isinstance(node, ast.Dict) and node not in self.keys:
            parts = [
                *map(syntax.text_of, node.keys),
                *(self._item_outline(v, names) for v in node.values),
            ]
        elif isinstance(node, ast.Tuple) and top:
            parts = [self._item_outline(item, names) for item in node.elts]
        elif isinstance(node, ast.List) and node not in self.keys:
            parts = list({self._item_outline(item, names) for item in node.elts} or {_VALUE})
            parts = parts if len(parts) == 1 else [None]
        else:
            return None
        return None if None in parts else f"{type(node).__name__}{parts}"

    def _use(self, node: ast.AST, text: str) -> Use | None:
        uses = sorted(self._uses[node], key=_strictness)
        roles = {use.role for use in uses}
        if roles & {Role.UNKNOWN, Role.SPLICED} and not roles & {Role.SQL, Role.SHELL, Role.WORD}:
            # The function is not known, so the text has to speak for itself.
            if sql_text.LOOKS_LIKE_SQL.match(text) and not any(use.quote for use in uses):
                return Use(Role.SQL)
            if re.match(r"https?://", text):
                return Use(Role.URL)
            if _LOOKS_LIKE_PATH.fullmatch(text) and Role.URL not in roles:
                return Use(Role.PATH)
        for role, quoted in _STRICTEST_FIRST:
            for use in uses:
                if use.role is role and (
                    role not in (Role.SQL, Role.SHELL) or bool(use.quote) == quoted
                ):
                    return use
        return None

    def _tokens(self, node: ast.AST, text: str, names: bool) -> Iterator[Token]:
        match self._use(node, text):
            case None:
                yield Piece(Kind.FREE, text)
            case Use(Role.SQL, quote):
                yield from sql_text.tokens(text, quote=quote, names=names)
            case Use(Role.SHELL, quote, later, around):
                alone = command_text.line_tokens(text, quote=quote, later=later, names=names)
                yield from (
                    command_values.in_line(text, around, alone, names=names) if around else alone
                )
            case Use(Role.WORD, around=around, code=code) if around and code:
                yield from command_values.in_word(text, around, code, names=names)
            case Use(Role.URL):
                yield from command_text.url_tokens(text)
            case Use(Role.WORD, quote) if not quote:
                previous = self._previous_word.get(node, "")
                yield from command_text.word_tokens(text, previous=previous, names=names)
            case Use(Role.PATH):
                yield from pieces.split(text, _PATH_PUNCTUATION, Kind.PATH)
            case _:
                yield from pieces.split(text, pieces.PUNCTUATION, Kind.TEXT)

    def _note_command(self, node: ast.List | ast.Tuple | ast.Set, flows: Flows) -> None:
        """If this lists the words of a command, fix those that say what it does."""
        uses = {
            use for item in node.elts for use in self._uses.get(item, ()) if use.role is Role.WORD
        }
        words = [syntax.text_of(item) or "?" for item in node.elts]
        if not uses or node in self.keys:
            return
        starts = not all(use.later for use in uses)
        held = isinstance(flows.parents[node], ast.Assign | ast.For | ast.comprehension)
        if held and not starts and not any(word.startswith("-") for word in words):
            return
        if starts or not words[0].startswith("-"):
            fixed = command_text.fixed_words(words, program_known=starts)
            self._fixed |= {node.elts[index] for index in fixed}
        self._previous_word |= dict(zip(node.elts[1:], words, strict=False))


def form_of(sample: Sample) -> Form:
    if sample.obstacle:
        raise NoPipelineError(sample.obstacle)
    source = "\n".join([*sample.prelude, sample.code])
    arguments = json.dumps(sample.script_args)
    if len(source) + len(arguments) > LONGEST:
        raise NoPipelineError(f"with its arguments it is over {LONGEST:,} characters")
    made = _form_or_reason(source, arguments, sample.result_name)
    if isinstance(made, str):
        raise NoPipelineError(made)
    return made


@functools.lru_cache(maxsize=256)
def _form_or_reason(source: str, arguments: str, result_name: str) -> Form | str:
    try:
        form = Form(source, json.loads(arguments), result_name)
        form.outline(True)
    except NoPipelineError as reason:
        return str(reason)
    except SyntaxError:
        return "it uses syntax that is newer than the Python that runs Emerge"
    except RecursionError:
        return "it is nested too deeply"
    except Exception:
        # The code has run by now, so a fault here must not cost its caller the result.
        logger.exception("A run's code could not be read")
        return "Emerge failed while it read the code, and its output has the details"
    return form


def _leaves(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        if syntax.is_scalar(node := pending.pop()) or syntax.is_none(node):
            yield node
        else:
            # In `x is None`, None is no value of the run's.
            tests = isinstance(node, ast.Compare)
            pending += (n for n in ast.iter_child_nodes(node) if not (tests and syntax.is_none(n)))


def _strictness(use: Use) -> tuple[object, ...]:
    return not use.code, use.quote, use.later, not use.around, use.around or ()


def _decides_the_action(uses: frozenset[Use]) -> bool:
    roles = {use.role for use in uses}
    return Role.FIXED in roles or {Role.FIRST_WORD, Role.WORD} <= roles
