"""The text that an agent is given. It is made from the generation's rules and nothing else."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

from pydantic import BaseModel

from connectors.words import hits, query_words
from journal.errors import InvalidInputError, NotFoundError
from memory import marks, projects
from memory.models.profile import Domain, Profile, Register
from memory.profile import generations
from memory.profile.generations import Served

BUDGET = 6000

_ABOUT = "These are their habits. What they ask for now comes first."
_HEADINGS = {
    (Domain.WORK, ""): "Work",
    (Domain.DESIGN, ""): "Design",
    (Domain.WRITE, Register.SHARED): "Voice laws",
    (Domain.WRITE, Register.CASUAL): "Casual register",
    (Domain.WRITE, Register.PROFESSIONAL): "Professional register",
    (Domain.VIDEO, ""): "Video",
}
_MOST_FOUND = 5


class Loaded(BaseModel):
    generation: str
    domain: Domain
    text: str
    rules: int
    # How many more there are than fit the budget.
    left_out: int


def rules_for(project: str) -> list[Served]:
    """The served rules that hold there, the strongest first. An altered generation raises."""
    current = Profile.read().current
    return _holding(generations.content_of(current).rules, project) if current else []


def load(domain: Domain, project: str, *, register: Register | None = None) -> Loaded:
    """The work rules, and the domain's."""
    if register and domain != Domain.WRITE:
        raise InvalidInputError("Only the domain write has registers.")
    if (current := Profile.read().current) is None:
        raise NotFoundError(
            "There is no profile yet, so go on without one. The user makes one with /emerge:mine."
        )
    rules = _asked_for(_holding(generations.content_of(current).rules, project), domain, register)
    text, shown = render(rules, about=f"Generation {current}. {_ABOUT}")
    return Loaded(
        generation=str(current), domain=domain, text=text, rules=shown, left_out=len(rules) - shown
    )


def left_out_of(loaded: Loaded, project: str, *, register: Register | None = None) -> list[Served]:
    """The rules that `load` had no room for."""
    rules = _asked_for(rules_for(project), loaded.domain, register) if loaded.left_out else []
    return [rule for rule in rules if f"\n{_bullet(rule)}\n" not in loaded.text]


def render(rules: Sequence[Served], *, about: str = _ABOUT, most: int = BUDGET) -> tuple[str, int]:
    """As many whole rules as fit, and how many that is. The domains take turns for the room."""

    def page(shown: Sequence[Served]) -> str:
        lines = [f"# {marks.PROFILE_HEADING}", "", about]
        for section, heading in _HEADINGS.items():
            if own := [rule for rule in shown if (rule.domain, rule.voice) == section]:
                lines += ["", f"## {heading}", "", *map(_bullet, own)]
        if len(shown) < len(rules):
            lines += [
                "",
                f"{len(rules) - len(shown)} more did not fit. icc_find searches them all.",
            ]
        return "\n".join(lines if rules else [*lines, "", "There are no rules here."]) + "\n"

    turns = zip_longest(*([rule for rule in rules if rule.domain == each] for each in Domain))
    shown = _fitting([rule for rule in chain(*turns) if rule], page, most)
    return page(shown), len(shown)


def for_prompt(project: str, most: int) -> str:
    """The work rules, a line each. Blank if there are none, or if they cannot be trusted."""
    rules = [rule for rule in _trusted(project) if rule.domain == Domain.WORK]

    def section(shown: Sequence[Served]) -> str:
        lines = [f"{marks.PROFILE_HEADING}. {_ABOUT}", *(f"- {line_of(rule)}" for rule in shown)]
        if len(shown) < len(rules):
            lines.append(f"- and {len(rules) - len(shown)} more (load_emulo_profile)")
        return "\n".join(lines)

    return section(_fitting(rules, section, most)) if rules else ""


def matching(query: str, project: str, most: int) -> list[str]:
    """The rules that have most of the query's words, within `most` characters."""
    words = query_words(query)
    scored = [(len(hits(words, f"{r.text} {r.implication}")), r) for r in _trusted(project)]
    best = [rule for score, rule in sorted(scored, key=lambda pair: -pair[0]) if score]
    shown = _fitting(best[:_MOST_FOUND], lambda some: "".join(map(line_of, some)), most)
    return [line_of(rule) for rule in shown]


def line_of(rule: Served) -> str:
    return _statement(rule) + (f" Action: {rule.implication}" if rule.implication else "")


def _bullet(rule: Served) -> str:
    return f"- {_statement(rule)}" + (
        f"\n  - Action: {rule.implication}" if rule.implication else ""
    )


def _statement(rule: Served) -> str:
    remarks = ["in this project"] if rule.project else []
    if rule.weakness:
        remarks += [f"weak evidence: {rule.weakness}", *(["approved"] if rule.decided_at else [])]
    return f"{rule.text} ({'; '.join(remarks)})" if remarks else rule.text


def _trusted(project: str) -> list[Served]:
    content = generations.intact(Profile.read().current)
    return _holding(content.rules, project) if content else []


def _asked_for(rules: Sequence[Served], domain: Domain, register: Register | None) -> list[Served]:
    return [
        rule
        for rule in rules
        if rule.domain in (Domain.WORK, domain)
        if not register or rule.voice in ("", Register.SHARED, register)
    ]


def _holding(rules: Sequence[Served], project: str) -> list[Served]:
    return sorted(
        (rule for rule in rules if projects.applies(rule.project, project)),
        key=lambda r: (r.decided_at is None, bool(r.weakness), not r.project, -r.sessions),
    )


def _fitting(
    rules: Sequence[Served], text_of: Callable[[Sequence[Served]], str], most: int
) -> list[Served]:
    if len(text_of(rules)) <= most:
        return list(rules)
    shown: list[Served] = []
    for rule in rules:
        if len(text_of([*shown, rule])) <= most:
            shown.append(rule)
    return shown
