"""Finding, in an English message, the sentences in which a person lays down how to work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memory.models.profile import Domain, Kind
from memory.profile import wording

LONGEST_QUOTE = 200
# A longer message is mostly pasted, and its orders are somebody else's.
_LONGEST_MESSAGE = 4000


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace("'", "['\u2019]?"), re.IGNORECASE)


_NOT_THEIRS = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
# A bare "No." belongs to the sentence that follows it, and ", and never" starts one.
_SENTENCE_END = _pattern(
    r"(?<=[.!?])(?<!^no[.!])(?<!\bwrong[.!])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+"
    r"|[,;]\s+(?=(?:and|but|so) (?:please )?(?:always|never) )"
)
_HERE = _pattern(r",? ?\b(?:in|for|on) this (?:repo|repository|project|codebase)\b,?")
_BOLD = re.compile(r"\*\*(\w[\w ]*)\*\*")
_LEAD_IN = _pattern(
    r"(?:[-*•]\s+|\d+[.)]\s+|(?:please|and|also|but|so|ok|okay|oh|btw|note|important"
    r"|remember(?: to)?|(?:you|we) (?:should|must)|make sure (?:to|you)|i (?:want|need) you to"
    r"|we(?= (?:always|never) use))\b[\s,:]*)*"
)
# What follows "always" in a complaint: "always fails", "never mind".
_NO_VERB = (
    r"(?!(?:mind|the|an?|on|in|at|so|it|this|that|i|we|you|too|been|seen|heard|had|got|thought"
    r"|knew|said|saw|did|ran|has|was|again\W*$|happy|true|false|null|empty|slow|red|green"
    r"|\w+(?<![sua])s|\w{2,}(?<!e)(?<!emb)ed|\w{3,}(?<!str)ing)\b)"
)
_ORDER = rf"(?:always|never),? (?:ever )?+{_NO_VERB}"
_LASTING = r"(?:from now on|going forward(?! with)|in (?:the )?future)"
# A sentence that opens with its subject tells of something, and orders nothing.
_NO_SUBJECT = r"(?!(?:i|we|it|this|that|they|there|the|maybe|perhaps)\b)"
_ANY_MORE = r"any ?more"
# The first that matches decides. `it` is what the sentence is about.
_FORMS = [
    (kind, _pattern(rf"{form}[\s.!]*"), statement)
    for kind, form, statement in (
        (
            Kind.RETIREMENT,
            r"(?:forget|drop|retire|remove) (?:the|that|my) rule "
            r"(?:about |that |to |on )?(?P<it>.+?)",
            "End the rule about {it}",
        ),
        (
            Kind.RETIREMENT,
            rf"(?:you |we )?(?:no longer (?:need|have) to (?P<it>.+?)(?: {_ANY_MORE})?)",
            "No longer {it}",
        ),
        (
            Kind.RETIREMENT,
            rf"(?:(?:you |we )?(?:don't|do not) (?:need|have)|no need) to (?P<it>.+?) {_ANY_MORE}",
            "No longer {it}",
        ),
        (
            Kind.CORRECTION,
            rf"(?:no\W+)?(?:don't|do not) (?P<it>.+?) {_ANY_MORE}",
            "Do not {it} any more",
        ),
        (Kind.CORRECTION, r"(?:no\W+|you can )?stop (?P<it>\w{2,}ing (?!.* and ).+?)", "Stop {it}"),
        (Kind.DIRECTIVE, rf"(?P<it>{_ORDER}.+?)", "{it}"),
        (
            Kind.DIRECTIVE,
            rf"(?P<when>(?:when|whenever|in|for|on|if|before|after|while) "
            rf"(?!(?:the )?future)[^,]+), (?:please )?(?P<it>{_ORDER}.+?)",
            "{it} {when}",
        ),
        (Kind.DIRECTIVE, r"(?:don't|do not) ever (?P<it>.+?)", "Never {it}"),
        (Kind.DIRECTIVE, rf"{_LASTING}[\s,:]+(?:please )?(?P<it>{_NO_SUBJECT}.+?)", "{it}"),
        (Kind.DIRECTIVE, rf"(?P<it>{_NO_SUBJECT}.+?),? {_LASTING}", "{it}"),
        (
            Kind.CORRECTION,
            r"(?:(?:no|nope|(?:that's )?wrong)[\s,.!:;\u2013\u2014-]+)++(?:please |just )?"
            rf"(?P<it>(?:use |{_ORDER}|prefer |(?:don't|do not) (?!worry|bother|know|think)).+?)",
            "{it}",
        ),
        (
            Kind.CORRECTION,
            r"(?P<it>use (?:\S+ not|.+?(?:, not| instead of| rather than)) .+?)",
            "{it}",
        ),
        (
            Kind.PREFERENCE,
            r"i (?:always |much |really |generally )?prefer (?P<it>.+?)",
            "Prefer {it}",
        ),
    )
]
_CALLING_OFF = re.compile(r"^Stop | any more\.$")
_DOMAINS = {
    Domain.VIDEO: _pattern(r"\b(?:videos?|b-roll|footage|subtitles|voice-?overs?|jump cuts?)\b"),
    Domain.DESIGN: _pattern(
        r"\b(?:fonts?|typography|colou?r palettes?|gradients?|rounded corners|border[- ]radius"
        r"|drop shadows?|dark mode|mock-?ups?)\b"
    ),
    Domain.WRITE: _pattern(
        r"\b(?:blog posts?|newsletters?|marketing copy|tone of voice|essays?)\b"
    ),
}


@dataclass(frozen=True)
class Directive:
    kind: Kind
    statement: str
    # Verbatim in the message.
    quote: str
    domain: Domain
    only_here: bool

    @property
    def names_a_rule(self) -> bool:
        return self.statement.startswith("End the rule")

    @property
    def calls_off(self) -> bool:
        """Whether it ends a habit, where there is one to end."""
        return self.kind == Kind.RETIREMENT or bool(_CALLING_OFF.search(self.statement))


def directives_in(message: str) -> Iterator[Directive]:
    if len(message) > _LONGEST_MESSAGE:
        return
    for line in _NOT_THEIRS.sub("\n", message).splitlines():
        for sentence in _SENTENCE_END.split(line.strip()):
            if len(sentence) < wording.LONGEST - 100 and (found := _read(sentence)):
                yield found


def _read(sentence: str) -> Directive | None:
    plain = _HERE.sub("", wording.tidy(_BOLD.sub(r"\1", sentence))).strip()
    text = _LEAD_IN.sub("", plain, count=1)
    for kind, form, statement in () if "?" in text[-3:] else _FORMS:
        if (match := form.fullmatch(text)) and wording.key_words(match["it"]):
            when = match.groupdict().get("when", "")
            said = statement.format(it=match["it"], when=when[:1].lower() + when[1:])
            domain = next((name for name, words in _DOMAINS.items() if words.search(text)), None)
            return Directive(
                kind,
                f"{said[0].upper()}{said[1:]}.",
                sentence[:LONGEST_QUOTE],
                domain or Domain.WORK,
                bool(_HERE.search(sentence)),
            )
    return None
