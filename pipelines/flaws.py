"""What reading alone finds wrong with a pipeline that loads."""

import ast
import builtins
from collections.abc import Collection

from journal.redaction import holds_secret
from pipelines.definitions import Definition, Text
from runners.kernel import scopes

_ALWAYS_DEFINED = {*dir(builtins), "__file__", "__class__"}
_COPIED = "Emerge 0.3 copied it from one run. Check that none of that run's values is fixed in it."


def flaws_of(text: Text, *, defined: Collection[str] = ()) -> list[str]:
    flaws = []
    if holds_secret(text.source) or holds_secret(text.metadata_text):
        flaws.append("It would hold a secret. Read that from an environment variable.")
    found = [mention for mention in scopes.mentions(ast.parse(text.source)) if mention.is_global]
    bound = {mention.name for mention in found if mention.binds}
    undefined = {mention.name for mention in found} - bound - _ALWAYS_DEFINED - set(defined)
    if undefined and "*" not in bound:
        flaws.append(f"It uses {_listed(undefined)}, which nothing defines.")
    return flaws + stubs_in(text)


def stubs_in(text: Text) -> list[str]:
    return [
        f"{function.name} is a stub."
        for function in ast.parse(text.source).body
        if isinstance(function, ast.FunctionDef)
        and function.name.startswith(("run_", "verify_"))
        and any(
            isinstance(statement, ast.Raise) and "NotImplemented" in ast.unparse(statement)
            for statement in function.body
        )
    ]


def doubts_about(text: Text, definition: Definition) -> list[str]:
    """What a person should know of a text that no gate has seen."""
    return flaws_of(text) + ([_COPIED] if is_one_run_copy(definition) else [])


def is_one_run_copy(definition: Definition) -> bool:
    """Emerge 0.3 pasted one run's code into a function, values and all. Ours declare `args`."""
    return bool(definition.metadata.get("synthesized")) and "args" not in definition.metadata


def ignored_arguments(definition: Definition) -> list[str]:
    """An argument that is taken and never read gets west the answer for east."""
    if definition.reads is None or not (
        unread := {*definition.parameters.names} - definition.reads
    ):
        return []
    return [f"It takes {_listed(unread)}, which it never reads."]


def _listed(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))
