"""Values in an HTTP request's headers and body."""

import html
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus, urlencode

from journal.errors import InvalidInputError
from pipelines.effects import UNSEEN
from pipelines.steps.host import Host, HttpResult, StepError
from pipelines.steps.templates import Context, Reference, Template, Tree, as_text, fill
from pipelines.steps.urls import Url

_JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_XML = "application/xml"
_TEXT = "text/plain; charset=utf-8"
_ESCAPES: dict[str, Callable[[str], str]] = {_FORM: quote_plus, _XML: html.escape, _TEXT: str}
_JSON_STRING_OR_GAP = re.compile(r'"(?:[^"\\]|\\.)*"|\0', re.DOTALL)


def parse_header(name: str, value: Any) -> Template:
    template = Template.parse(as_text(value))
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise InvalidInputError(f"`{name}` is not a header's name. Use letters, digits and `-`.")
    if not _fits_a_header(template.skeleton.replace(UNSEEN, "")):
        raise InvalidInputError("a header must be one line of Latin-1 text. Shorten or encode it.")
    return template


def _fits_a_header(text: str) -> bool:
    return bool(re.fullmatch(r"[\t\x20-\x7e\xa0-\xff]*", text))


@dataclass(frozen=True)
class Body:
    tree: Tree
    media_type: str

    @classmethod
    def parse(cls, value: Any, declared_type: str) -> "Body":
        tree = Tree.parse(value)
        if not isinstance(tree.root, Template):
            is_form = _FORM in declared_type and isinstance(value, Mapping)
            return cls(tree, _FORM if is_form else _JSON)
        skeleton = tree.root.skeleton.strip()
        if _FORM in declared_type:
            return cls(tree, _FORM)
        if "json" in declared_type or (not declared_type and skeleton.startswith(("{", "[", '"'))):
            if _is_json(skeleton):
                return cls(tree, _JSON)
            if tree.references:
                raise InvalidInputError(
                    "the body is not valid JSON, so its values cannot be escaped. Write it as a"
                    " mapping, or give another Content-Type under `headers`."
                )
        if "xml" in declared_type or (not declared_type and skeleton.startswith("<")):
            return cls(tree, _XML)
        looks_like_form = re.fullmatch(r"[\w.%\[\]-]+=\S*", skeleton) and not declared_type
        return cls(tree, _FORM if looks_like_form else _TEXT)

    def render(self, context: Context) -> tuple[str, str]:
        """The text to send, and its media type."""
        root = self.tree.root
        if not isinstance(root, Template) or root.skeleton == UNSEEN:
            value = self.tree.value(context)
            if isinstance(value, str):
                return value, _JSON if value.startswith(("{", "[")) else self.media_type
            if self.media_type == _FORM and isinstance(value, dict):
                return urlencode({key: as_text(item) for key, item in value.items()}), _FORM
            return _dumped(value), _JSON
        if self.media_type == _JSON:
            return _filled_json(root, context), _JSON
        escape = _ESCAPES[self.media_type]
        texts = (escape(reference.text(context)) for reference in root.references)
        return fill(root.skeleton, texts), self.media_type


def _is_json(skeleton: str) -> bool:
    def stand_in(match: re.Match[str]) -> str:
        return "null" if match[0] == UNSEEN else match[0].replace(UNSEEN, "x")

    try:
        json.loads(_JSON_STRING_OR_GAP.sub(stand_in, skeleton))
    except json.JSONDecodeError:
        return False
    return True


def _filled_json(template: Template, context: Context) -> str:
    references = iter(template.references)

    def filled(match: re.Match[str]) -> str:
        if match[0] == UNSEEN:
            return _dumped(next(references).value(context))
        return fill(match[0], (_dumped(each.text(context))[1:-1] for each in references))

    return _JSON_STRING_OR_GAP.sub(filled, template.skeleton)


def _dumped(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False, default=str)
    except ValueError as error:
        raise StepError("the body holds NaN or infinity, which JSON cannot carry.") from error


@dataclass(frozen=True)
class Request:
    method: str
    url: Url
    headers: Mapping[str, Template]
    body: Body | None

    def __str__(self) -> str:
        """As written, since the filled URL may hold a secret."""
        return f"{self.method} {self.url.template.source}"

    @property
    def references(self) -> tuple[Reference, ...]:
        in_headers = (each for header in self.headers.values() for each in header.references)
        in_body = self.body.tree.references if self.body else ()
        return (*self.url.template.references, *in_headers, *in_body)

    def prepare(self, context: Context, host: Host) -> Callable[[float | None], HttpResult]:
        """Fill in the values, and give a function that sends the request with a time-out."""
        url = self.url.text(context)
        headers = {name: template.text(context) for name, template in self.headers.items()}
        for name, text in headers.items():
            if not _fits_a_header(text):
                raise StepError(f"the {name} header must be one line of Latin-1 text.")
        body = None
        if self.body:
            body, media_type = self.body.render(context)
            if "content-type" not in map(str.lower, headers):
                headers["Content-Type"] = media_type
        return lambda timeout_s: host.http(
            self.method, url, headers=headers, body=body, timeout_s=timeout_s
        )
