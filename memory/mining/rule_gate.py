"""The gate of a mined rule. What can be shown wrong is refused, and what is in doubt waits."""

import re
from collections.abc import Iterator, Mapping, Sequence

from memory import projects
from memory.mining import contracts
from memory.mining.contracts import Claim, Evidence
from memory.models.profile import Domain, Kind, Register
from memory.profile import risks, wording
from memory.profile.drafts import Draft, sessions_of, strata_of

_LEAST_WORDS = {"text": 3, "implication": 4}
# True of everyone, and so no news to any model. A rule of these words alone is generic.
_STOCK = frozenset(
    wording.key_words(
        "be concise brief helpful clear clearly careful carefully thorough accurate professional "
        "direct honest polite friendly efficient consistent simple write writing clean good great "
        "high quality readable maintainable code follow best practices communicate pay attention "
        "detail think step well work job things answers responses possible very times right best"
    )
)
_PROGRAM = re.compile(r"`([^`\s]+)[^`]*`")
_ADDRESS = re.compile(r"https?://[^\s`]*[^\s`.,;)]")
_QUOTED = re.compile(r'["\u201c]([^"\u201c\u201d]+)["\u201d]')


def drafts_of(
    claims: Sequence[Claim], evidence: Mapping[str, Evidence], *, one_stratum: bool
) -> list[Draft]:
    """`one_stratum` is for a preview that has no second stratum to find anything in."""
    drafts: list[Draft] = []
    problems: list[str] = []
    first: dict[str, int] = {}
    for index, claim in enumerate(claims):
        found = list(_problems_of_wording(claim))
        if first.setdefault(wording.normal(claim.text), index) != index:
            found.append(f"It repeats rules.{first[wording.normal(claim.text)]}. Merge the two.")
        if unknown := [name[:80] for name in claim.evidence_ids if name not in evidence]:
            found.append(
                f"No report has {', '.join(unknown)}. Cite real evidence, or drop the rule."
            )
        else:
            cited = [evidence[name] for name in dict.fromkeys(claim.evidence_ids)]
            draft = _draft(claim, cited)
            found += _problems_of_evidence(claim, cited, draft)
            found += _contradictions(cited, evidence)
            found += _too_little(draft, one_stratum)
            draft.doubts = list(_doubts(draft, evidence))
            drafts.append(draft)
        problems += [f"rules.{index} ({claim.text[:40]!r}): {problem}" for problem in found]
    contracts.refuse_if_any(problems, "reduction")
    return drafts


def _draft(claim: Claim, cited: Sequence[Evidence]) -> Draft:
    voices = {item.voice for item in cited}
    return Draft(
        text=claim.text,
        implication=claim.implication,
        kind=Kind(claim.kind),
        domain=cited[0].domain,
        voice=voices.pop() if len(voices) == 1 else Register.SHARED,
        project=claim.project,
        quotes=list(dict.fromkeys(quote for item in cited for quote in item.quotes)),
    )


def _problems_of_wording(claim: Claim) -> Iterator[str]:
    for name, least in _LEAST_WORDS.items():
        text = getattr(claim, name)
        if flaw := wording.flaw_in(text):
            yield f"Its {name} {flaw}."
        elif _STOCK.issuperset(wording.key_words(text)):
            yield f"Its {name} is generic. Say what sets this person apart, or drop the rule."
        elif wording.word_count(text) < least:
            yield f"Its {name} needs at least {least} words."


def _problems_of_evidence(claim: Claim, cited: Sequence[Evidence], draft: Draft) -> Iterator[str]:
    for item in cited:
        if item.kind != claim.kind:
            yield f"It is {claim.kind}, but {item.evidence_id} is {item.kind}. Cite one kind only."
        if item.domain != (domain := claim.domain or draft.domain):
            yield f"It is about {domain}, but {item.evidence_id} is about {item.domain}."
    if claim.voice and claim.voice != draft.voice:
        right = f"must be {draft.voice}" if draft.domain == Domain.WRITE else "is for write only"
        yield f"Its register {right}."
    seen_in = {quote.project for quote in draft.quotes}
    if claim.project and not (
        claim.project in seen_in and all(projects.applies(claim.project, each) for each in seen_in)
    ):
        where = ", ".join(sorted(each or "no project" for each in seen_in))
        yield f"Its quotes are from {where}. Name their one project, or none."
    for span in _QUOTED.findall(f"{claim.text} {claim.implication}"):
        if any(wording.normal(quote.text) in wording.normal(span) for quote in draft.quotes):
            yield "It quotes the person, and quotes stay private. State the rule itself."


def _contradictions(cited: Sequence[Evidence], evidence: Mapping[str, Evidence]) -> Iterator[str]:
    """Also where the same quote is cited through an item that left the contradiction out."""
    disputed = [item for item in evidence.values() if item.contradictions]
    for item in cited:
        shared = (
            other
            for other in disputed
            if any(
                a.overlaps(b) for a in item.quotes for b in (*other.quotes, *other.contradictions)
            )
        )
        if other := item if item.contradictions else next(shared, None):
            against = other.contradictions[0]
            through = "" if other is item else f" shares a quote with {other.evidence_id}, which"
            yield (
                f"{item.evidence_id}{through} is contradicted by {against.text!r} of "
                f"{against.date}. Drop the rule."
            )


def _too_little(draft: Draft, one_stratum: bool) -> Iterator[str]:
    if draft.kind != Kind.INFERRED:
        return
    if len(sessions_of(draft.quotes)) < 2:
        yield "An inferred rule needs two sessions, and it has one. Cite more, or drop it."
    elif len(strata := strata_of(draft.quotes)) < 2 and not one_stratum:
        yield (
            "An inferred rule needs two strata (a host and a calendar quarter), and all its quotes "
            f"are from {strata.pop()}. Cite more, or drop it."
        )


def _doubts(draft: Draft, evidence: Mapping[str, Evidence]) -> Iterator[str]:
    """Real quotes do not make a rule true: it may say something that none of them says."""
    words = set(wording.key_words(draft.text))
    if words.isdisjoint(word for quote in draft.quotes for word in wording.key_words(quote.text)):
        yield "It has no key word in common with its quotes."
    whole, said = f"{draft.text} {draft.implication}", " ".join(q.text for q in draft.quotes)
    literals = _PROGRAM.findall(whole) + _ADDRESS.findall(whole)
    if any(wording.normal(literal) not in wording.normal(said) for literal in literals):
        yield "It names a command or an address that is in none of its quotes."
    if beyond := risks.risks_beyond(whole, said):
        yield f"It has a word of a risk that none of its quotes has: {', '.join(beyond)}."
    about = [q.text for q in draft.quotes if wording.alike(words, set(wording.key_words(q.text)))]
    if about and all(wording.opposed(draft.text, quote) for quote in about):
        yield "It seems to say the opposite of its quotes."
    for item in evidence.values():
        if item.contradictions and wording.alike(words, set(wording.key_words(item.instruction))):
            yield f"Something like it was contradicted on {item.contradictions[0].date}."
    if risk := risks.unknown_risk(draft.text, draft.implication):
        yield risk
