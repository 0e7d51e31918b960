"""Turning runs of the same code with other values into a pipeline. Nothing here runs any code.

tidying and renaming give each run a normal form, and flow says what each literal in it is used as
(forms). The largest family of like forms (families) is laid over itself (holes), what varied
becomes parameters (parameters, schemas, labels, today), and the result is written out (body,
rendering).
"""

import ast
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipelines.crystallizer import families, labels, syntax, today
from pipelines.crystallizer.body import body_of
from pipelines.crystallizer.families import SMALLEST
from pipelines.crystallizer.forms import form_of
from pipelines.crystallizer.holes import Overlay
from pipelines.crystallizer.parameters import parameterise
from pipelines.crystallizer.rendering import render, render_step
from pipelines.crystallizer.samples import NoPipelineError, Sample
from pipelines.crystallizer.template import fit, gives_back, resembles
from pipelines.definitions import Text
from policy.signatures import Mode, Signature

__all__ = [
    "SMALLEST",
    "Crystal",
    "NoPipelineError",
    "Pattern",
    "Sample",
    "family_of",
    "fit",
    "generalise",
    "gives_back",
    "named_values",
    "resembles",
]


@dataclass(frozen=True)
class Crystal:
    text: Text
    template: str
    # The arguments of each run of the family, by run id.
    cases: dict[int, dict[str, Any]]


class Pattern:
    """What the largest family of runs has in common."""

    def __init__(self, signature: Signature, family: families.Family) -> None:
        self.samples = family.samples
        forms = [form_of(sample) for sample in family.samples]
        overlay = Overlay(forms, names=family.names)
        tree, self._parameters = parameterise(overlay, family.samples)
        today.ask_for_it(tree, self._parameters, family.samples)
        self._signature, self._names = signature, forms[0].names
        taken = {parameter.name for parameter in self._parameters}
        self.template = ast.unparse(ast.fix_missing_locations(tree))
        days = [sample.day for sample in family.samples]
        if current := today.current_in(self.template, days, months=False):
            raise NoPipelineError(
                f"Its code holds {current}, which was the date then and would go stale. Pass it "
                "in script_args, or have the code work it out."
            )
        self._fixed = {
            name: value
            for name, value in overlay.fixed.items()
            if name not in taken and not today.was_opened(value, self.template)
        }
        self.cases = {
            sample.run_id: {
                parameter.name: parameter.values[index] for parameter in self._parameters
            }
            for index, sample in enumerate(family.samples)
        }

    def crystal(self, *, description: str = "", shapes_after: int = 0) -> Crystal:
        """The pipeline. Its verify is learned from the runs whose id is above `shapes_after`."""
        text = render(
            self._signature,
            body_of(self.template, self._names),
            self._parameters,
            shapes=[s.shape for s in self.samples if s.shape and s.run_id > shapes_after],
            fixed=self._fixed,
            description=description,
        )
        return Crystal(text, self.template, self.cases)

    @property
    def schemas(self) -> dict[str, dict[str, Any]]:
        return {parameter.name: parameter.schema for parameter in self._parameters}

    def step_code(self) -> str:
        acts = all(sample.result_name == "__action" for sample in self.samples)
        return render_step(body_of(self.template, self._names), "__action" if acts else "__result")


def generalise(
    signature: Signature, samples: Sequence[Sample], *, earlier: Sequence[Sample] = ()
) -> Pattern:
    """`samples` come newest first. Raises NoPipelineError with the reason."""
    return Pattern(signature, families.largest(signature, samples, earlier))


def family_of(sample: Sample, signature: Signature) -> str:
    """A key that the runs of any one family share. Empty if no pipeline could repeat this run."""
    try:
        outline = families.learnable_form(sample, signature).outline(signature.mode is Mode.READ)
    except NoPipelineError:
        return ""
    return hashlib.sha256(outline.encode(errors="backslashreplace")).hexdigest()[:16]


def named_values(sample: Sample) -> dict[str, Any]:
    """The literals of a run under each name that its code gives them. The first one wins."""
    try:
        form = form_of(sample)
    except NoPipelineError:
        return {}
    values: dict[str, Any] = {}
    named = sorted(
        ((label, node) for node, found in form.labels.items() for label in found),
        key=lambda pair: (pair[0].source, getattr(pair[1], "lineno", 0)),
    )
    for label, node in named:
        try:
            values.setdefault(labels.identifier(label.text), syntax.value_of(node))
        except ValueError:
            continue
    return values
