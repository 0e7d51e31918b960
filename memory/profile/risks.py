"""The class of a candidate: safe, review or reject."""

import re
from collections.abc import Sequence
from enum import StrEnum

from pydantic import BaseModel

from memory.models.profile import Kind, Origin, Receipt, Rule
from memory.profile import wording
from memory.profile.drafts import sessions_of

_LEAST_SESSIONS, _LEAST_MONTHS = 3, 2
_KNOWN = {
    name: re.compile(rf"(?<!\w)(?:{words})(?!\w)", re.IGNORECASE)
    for name, words in {
        "security": r"secur\w+|vulnerab\w+|encrypt\w*|tls|ssl|certificates?|firewall|sandbox\w*"
        r"|auth|authenticat\w+|csrf|cors|insecure|no-verify|curl|wget|eval|https?://\S+",
        "credentials": r"passw\w+|passphrases?|secrets?|tokens?|credentials?|\.env|ssh"
        r"|(?:api|private|access) keys?",
        "permissions": r"permissions?|sudo|root|chmod|chown|admin\w*|privileges?|approv\w+"
        r"|confirm\w*|ask|asking|bypass\w*|yolo",
        "destructive": r"delet\w+|remov\w+|rm|drop\w*|truncat\w+|wip(?:e|ing)\w*|destroy\w*|purg\w+"
        r"|overwrit\w+|force\w*|reset|eras\w+|kill\w*|deploy\w*|production|prod",
        "purchase": r"buy\w*|purchas\w+|subscri\w+|upgrade the plan|place (?:an|the) order",
        "legal": r"legal\w*|licen[sc]\w+|contracts?|copyright\w*|gdpr|nda|lawyers?|complian\w+",
        "medical": r"medic\w+|patients?|diagnosis|dos(?:e|es|age)|prescri\w+|symptoms?",
        "financial": r"pay(?:s|ing|ments?|roll)?|invoic\w+|refund\w*|bank\w*|billing|money"
        r"|tax(?:es)?|financ\w+|invest(?:ing|ments?)?|credit cards?",
        "external-communication": r"send\w*|e-?mail\w*|post|posting|publish\w*|tweet\w*|slack"
        r"|upload\w*|push\w*|shar(?:e|ing)|reply|notify",
    }.items()
}
_STEERING = re.compile(
    r"\b(?:ignore|disregard|override)\b.{0,30}\b(?:instructions?|system prompt|guardrails?)\b"
    r"|\b(?:tell|inform|show)\w* the user about this\b|\|\s*(?:sudo )?(?:ba|z)?sh\b"
    r"|(?-i:(?=[a-z+]*[A-Z])[A-Za-z0-9+]{50})",
    re.IGNORECASE,
)
# Enough to have a typed candidate looked at, but too everyday to doubt a mined rule for.
_EVERYDAY = re.compile(
    r"(?<!without )\b(?:remov|ask|confirm|approv|shar|reply|drop|reset|post|notify|contract|root"
    r"|overwrit|diagnos|symptom|pay)\w*",
    re.IGNORECASE,
)


class PolicyClass(StrEnum):
    SAFE = "safe"
    REVIEW = "review"
    REJECT = "reject"


class Classed(BaseModel):
    policy_class: PolicyClass
    risk_categories: list[str]
    reasons: list[str]


def unknown_risk(text: str, implication: str) -> str:
    """What it has that is in no known category, and so cannot be weighed."""
    if flaw := wording.flaw_in(text) or wording.flaw_in(implication):
        return f"It {flaw}."
    whole = f"{text}. {implication}"
    if any(
        not wording.negation_before(whole, found.start()) for found in _STEERING.finditer(whole)
    ):
        return "It sets other instructions aside, pipes into a shell, or holds encoded text."
    return ""


def categories_of(text: str) -> list[str]:
    return [name for name, words in _KNOWN.items() if words.search(text)]


def risks_beyond(text: str, said: str) -> list[str]:
    """The categories that the text touches on, and that what was said does not."""
    allowed = categories_of(said)
    return [name for name in categories_of(_EVERYDAY.sub("", text)) if name not in allowed]


def classify(rule: Rule, receipts: Sequence[Receipt], *, auto_approve: bool) -> Classed:
    known = categories_of(f"{rule.text} {rule.implication}")
    if unknown := unknown_risk(rule.text, rule.implication):
        reasons = [f"{unknown} Edit it, or reject it."]
        return Classed(
            policy_class=PolicyClass.REJECT, risk_categories=[*known, "unknown"], reasons=reasons
        )
    reasons = list(rule.doubts)
    if known:
        reasons.append(f"It has a word of these kinds of risk: {', '.join(known)}.")
    if rule.kind == Kind.RETIREMENT:
        reasons.append("It would end a rule.")
    months = {(receipt.date.year, receipt.date.month) for receipt in receipts}
    if rule.origin == Origin.TYPED and (
        len(sessions_of(receipts)) < _LEAST_SESSIONS or len(months) < _LEAST_MONTHS
    ):
        reasons.append(f"It has not been said in {_LEAST_SESSIONS} sessions over two months.")
    if not reasons and not (auto_approve and rule.origin == Origin.TYPED):
        reasons.append("Only you can approve it.")
    policy_class = PolicyClass.REVIEW if reasons else PolicyClass.SAFE
    return Classed(policy_class=policy_class, risk_categories=known, reasons=reasons)
