"""Finding the rules in a you.md, or in any Markdown list."""

import re
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from markdown_it.tree import SyntaxTreeNode

from memory import marks
from memory.files import blocks
from memory.files.documents import Document, line_of, tree_of
from memory.models.profile import Domain, Register
from memory.profile import serving, wording

_DOMAINS = {
    word: domain
    for domain, words in {
        Domain.WORK: "work working",
        Domain.DESIGN: "design designer designing",
        Domain.WRITE: "write writer writing voice",
        Domain.VIDEO: "video videos",
    }.items()
    for word in words.split()
}
# "Design rules" names a domain, and "API design" does not.
_FILLER = {
    *("you", "emulo", "ditto", "emerge", "profile", "my", "how", "i", "edit", "editing"),
    *("rules", "laws", "taste", "style", "habits", "preferences", "register"),
}
_LISTS = ("bullet_list", "ordered_list")
_ACTION = re.compile(
    r"(?:^[ \t]*(?i:[*_]{0,2}action)|(?<=[.!)]) [*_]{0,2}Action)[*_]{0,2}:[*_]{0,2}\s", re.MULTILINE
)
_EVIDENCE = re.compile(
    r"^[ \t]*[*_]{0,2}(?:evidence|quotes?|receipts?|sources?|confidence)[*_]{0,2}:",
    re.IGNORECASE | re.MULTILINE,
)
_REMARKS = re.compile(r" \((?:(?P<here>in this project)|weak evidence: [\w ]+)(?:; [\w :]+)*\)$")
_CHECKBOX, _BOLD = re.compile(r"^\[[ xX]\] "), re.compile(r"^\*\*(\w[^*]*)\*\*")
_COMMENT = re.compile(r"<!--.{0,2000}?-->", re.DOTALL)
# A list under one of these means something else without it.
_FORBIDS = re.compile(r"\b(?:never|avoid|not|don['\u2019]?ts?|forbidden|banned)\b", re.IGNORECASE)
_CONDITION = re.compile(r"(?:when|whenever|if|unless|before|after|for|in|on)\b", re.IGNORECASE)
# "Do's and don'ts" says nothing of any one item.
_NEUTRAL = re.compile(
    r"in (?:general|short)\b|.*\b(?:do['\u2019]?s?|always|like|prefer|use),? ?(?:and|or|vs|[&/])"
    r".*\b(?:never|avoid|not|don['\u2019]?ts?)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(r"(?:instead|always|prefer|exceptions?|do)\b", re.IGNORECASE)
_OUR_NOTE = re.compile(r"\d+ more did not fit\.")


@dataclass
class Found:
    line: int
    text: str
    implication: str
    domain: Domain
    voice: str
    # It was marked as holding in one project.
    only_here: bool


@dataclass(frozen=True)
class _Section:
    domain: Domain
    level: int = 0
    voice: str = Register.SHARED
    lead: str = ""


@dataclass
class Reading:
    rules: list[Found] = field(default_factory=list)
    # Each line that was left out, and why.
    skipped: list[tuple[int, str]] = field(default_factory=list)


def read(document: Document) -> Reading:
    """Of a file with a marked block, only that block."""
    fields, text = document.parts()
    reading = Reading()
    if marked := blocks.find(text.encode(), document.path):
        above, inside = marked.before.count(b"\n"), marked.block.decode()
        for first, part in ((1, marked.before), (above + inside.count("\n") + 1, marked.after)):
            if part.strip():
                blank = part.removesuffix(part.lstrip()).count(b"\n")
                reading.skipped.append((first + blank, "It is outside the marked block."))
        text = "\n" * above + inside.removeprefix(marks.BLOCK_START).removesuffix(marks.BLOCK_END)
    names = (fields.get("domain", ""), fields.get("name", ""), PurePath(document.path).stem)
    sections = [_Section(next(filter(None, map(_domain_named, names)), Domain.WORK))]
    ours, lead = tuple(filter(None, serving.render([])[0].splitlines())), ""
    for node in tree_of(text).children:
        if node.type in _LISTS:
            _take_list(reading, node, sections[-1], lead or sections[-1].lead)
            continue
        said, lead = _plain(_content(node)), ""
        if node.type == "heading":
            level = int(node.tag[1])
            sections = [each for each in sections if each.level < level]
            sections.append(_section(said, level, sections))
        elif said.endswith(":") and (
            _is_lead(said) or (_ASKS.match(said) and _FORBIDS.search(sections[-1].lead))
        ):
            lead = said
        elif node.type != "hr" and not said.endswith(ours) and not _OUR_NOTE.match(said):
            reading.skipped.append((line_of(node), "It is not an item of a list."))
    return reading


def _is_lead(text: str) -> bool:
    return bool(_FORBIDS.search(text) or _CONDITION.match(text)) and not _NEUTRAL.match(text)


def _topic(name: str) -> str:
    return " ".join(word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in _FILLER)


def _domain_named(name: str) -> Domain | None:
    return _DOMAINS.get(_topic(name))


def _section(heading: str, level: int, above: list[_Section]) -> _Section:
    section, topic = replace(above[-1], level=level), _topic(heading)
    if topic in Register.values and (
        section.domain == Domain.WRITE or "register" in heading.lower()
    ):
        section = replace(section, domain=Domain.WRITE, voice=topic)
    elif topic in _DOMAINS:
        section = _Section(_DOMAINS[topic], level)
    elif _is_lead(heading) if level > 1 else _FORBIDS.match(heading):
        section = replace(section, lead=heading)
    elif _ASKS.match(heading) and _FORBIDS.search(section.lead):
        section = replace(section, lead="")
    # A file of one domain stays in it, whatever its headings are called.
    return section if above[0].domain == Domain.WORK else replace(section, domain=above[0].domain)


def _take_list(reading: Reading, items: SyntaxTreeNode, section: _Section, lead: str) -> None:
    # An action goes to the last rule found, and a nested one belongs to its parent.
    is_nested = bool(items.parent and items.parent.type == "list_item")
    for item in sorted(items.children, key=lambda i: is_nested and not _opens_with(_ACTION, i)):
        paragraphs = [child for child in item.children if child.type == "paragraph"]
        nested = [child for child in item.children if child.type in _LISTS]
        said = "\n".join(map(_content, paragraphs))
        if evidence := _EVIDENCE.search(said):
            said = said[: evidence.start()]
            line = line_of(item) + said.count("\n")
            reading.skipped.append((line, "It is evidence, which is not imported."))
            if not said.strip():
                continue
        text, *actions = map(_plain, _ACTION.split(said))
        if nested and not actions and _is_label(text, nested[0]):
            inner = f"{lead.rstrip(':')}: {text}" if lead else text
        else:
            inner = lead
            _take_item(reading, line_of(item), text, " ".join(actions), section, lead)
        for child in item.children:
            if child.type in _LISTS:
                _take_list(reading, child, section, inner)
            elif child.type != "paragraph":
                reading.skipped.append((line_of(child), "It is a quotation, code or a heading."))


def _is_label(text: str, nested: SyntaxTreeNode) -> bool:
    """Such as "Never:", over the things that it is about."""
    if any(_opens_with(mark, item) for item in nested.children for mark in (_ACTION, _EVIDENCE)):
        return False
    return bool(text) and not text.endswith((".", "!", "?", "\u3002"))


def _opens_with(mark: re.Pattern[str], item: SyntaxTreeNode) -> bool:
    return bool(item.children and mark.match(_content(item.children[0])))


def _take_item(
    reading: Reading, line: int, text: str, action: str, section: _Section, lead: str
) -> None:
    if not text and action and reading.rules:
        above = reading.rules[-1]
        above.implication = f"{above.implication} {action}".strip()
        return
    remarks = _REMARKS.search(text)
    text = text[: remarks.start()] if remarks else text
    if not re.search(r"\w", text):
        reading.skipped.append((line, "It states no rule."))
        return
    if lead and not (_FORBIDS.search(lead) and wording.is_negative(text)):
        text = f"{lead.rstrip(':')}: {text}"
    voice = section.voice if section.domain == Domain.WRITE else ""
    only_here = bool(remarks and remarks["here"])
    reading.rules.append(Found(line, text, action, section.domain, voice, only_here))


def _content(node: SyntaxTreeNode) -> str:
    return node.children[0].content if node.type in ("paragraph", "heading") else ""


def _plain(text: str) -> str:
    return _BOLD.sub(r"\1", _CHECKBOX.sub("", wording.tidy(_COMMENT.sub("", text))))
