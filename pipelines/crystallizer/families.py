"""Choosing the runs that are one piece of work with different values."""

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pipelines.crystallizer import syntax
from pipelines.crystallizer.forms import Form, form_of
from pipelines.crystallizer.samples import NoPipelineError, Sample
from policy.signatures import Mode, Signature

SMALLEST = 3
_HABIT = 5


@dataclass(frozen=True)
class Family:
    # Oldest first.
    samples: list[Sample]
    # Whether tables and columns are among what varies.
    names: bool


def learnable_form(sample: Sample, signature: Signature) -> Form:
    form = form_of(sample)
    last = form.tree.body[-1] if form.tree.body else None
    returns = syntax.is_marker(getattr(last, "value", None), syntax.RETURN)
    prints = any(getattr(node, "id", "") == "print" for node in ast.walk(form.tree))
    silent = not returns and not prints and (sample.shape is None or sample.shape.empty)
    if last is None or (silent and signature.mode is Mode.READ):
        raise NoPipelineError("it neither sets `__result` nor prints, so it has no answer to give")
    return form


def largest(signature: Signature, samples: Sequence[Sample], earlier: Sequence[Sample]) -> Family:
    """`samples` come newest first. Those of `earlier` that belong join in, but have no vote."""
    forms: list[Form] = []
    reasons: Counter[str] = Counter()
    for sample in samples:
        try:
            forms.append(learnable_form(sample, signature))
        except NoPipelineError as reason:
            reasons[str(reason)] += 1

    forms = _since_the_last_habit(forms)
    names, outline, size = False, *_commonest([form.outline(False) for form in forms])
    if signature.mode is Mode.READ and size < len(forms):
        # One stray query of another table is other work. Three tables make the table a parameter.
        loose, loose_size = _commonest([form.outline(True) for form in forms])
        variants = {form.outline(False) for form in forms if form.outline(True) == loose}
        if loose_size > size and len(variants) >= SMALLEST:
            names, outline, size = True, loose, loose_size
    if size < SMALLEST:
        raise NoPipelineError(_why_not(len(samples), size, reasons))

    members = {}
    for sample in [*earlier, *samples]:
        try:
            if learnable_form(sample, signature).outline(names) == outline:
                members[sample.run_id] = sample
        except NoPipelineError:
            continue
    return Family([members[run_id] for run_id in sorted(members)], names)


def _since_the_last_habit(forms: list[Form]) -> list[Form]:
    """Code that was sent five times running has replaced the code before it, however common."""
    outlines = [form.outline(False) for form in forms]
    for start in range(len(forms) - _HABIT + 1):
        if len(set(outlines[start : start + _HABIT])) == 1:
            older = (form for form in forms[start:] if form.outline(False) == outlines[start])
            return [*forms[:start], *older]
    return forms


def _commonest(outlines: list[str]) -> tuple[str, int]:
    return Counter(outlines).most_common(1)[0] if outlines else ("", 0)


def _why_not(runs: int, size: int, reasons: Counter[str]) -> str:
    if not runs:
        return "No code has run for it with icc_exec here, so there is nothing to learn from."
    if reasons and (reasons.total() >= SMALLEST or reasons.total() * 2 > runs):
        return f"Its code cannot run on its own: {reasons.most_common(1)[0][0]}."
    if runs < SMALLEST:
        return f"It needs {SMALLEST} successful runs here that are alike, and has {runs}."
    return (
        f"No {SMALLEST} of its last {runs} successful runs are the same code with other values "
        f"(at most {size} are)."
    )
