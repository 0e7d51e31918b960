"""Values in a URL, each encoded for the part that it lands in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote, unquote

from journal.errors import InvalidInputError
from pipelines.effects import UNSEEN
from pipelines.steps.host import StepError
from pipelines.steps.templates import Context, Reference, Template, fill

_PARTS = re.compile(
    r"(?P<start>https?://|\0(?:://)?)(?P<user>[^/?#]*@)?(?P<host>[^/?#]*)"
    r"(?P<path>[^?#]*)(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_URL_MARKS = "%/:?#[]@!$&'()*+,;="


@dataclass(frozen=True)
class Url:
    template: Template
    parts: dict[str, str]

    @classmethod
    def parse(cls, source: str) -> "Url":
        template = Template.parse(source.strip())
        match = _PARTS.fullmatch(template.skeleton)
        if not match:
            raise InvalidInputError("start the URL with http://, https:// or a template for both.")
        parts = match.groupdict("")
        if re.search(r"[^/.:@-]\0", parts["start"][-1] + parts["user"][-1:] + parts["host"]):
            raise InvalidInputError(
                "a template runs on from the host's name, so its value could change the host."
                " Put a `/` before it."
            )
        return cls(template, parts)

    def text(self, context: Context) -> str:
        references = iter(self.template.references)

        def encoded(skeleton: str) -> str:
            return fill(skeleton, (quote(each.text(context), safe="") for each in references))

        start = fill(self.parts["start"], (each.text(context) for each in references))
        if self.parts["start"].startswith(UNSEEN):
            start = self._base(start)
        user = encoded(self.parts["user"])
        host = fill(self.parts["host"], _host_names(references, context))
        segments = []
        for skeleton in self.parts["path"].split("/"):
            segments.append(encoded(skeleton))
            if UNSEEN in skeleton and unquote(segments[-1]) in {"", ".", ".."}:
                raise StepError(
                    f"a value makes a path segment of `{self.template.source}` empty, `.` or `..`,"
                    " which would name another resource. Pass another value."
                )
        path = "/".join(segments) + encoded(self.parts["rest"])
        return start + user + host + quote(path, safe=_URL_MARKS)

    def _base(self, text: str) -> str:
        is_whole = self.template.skeleton == UNSEEN
        tail = r"\S*" if is_whole else r"[^\s?#]*"
        path = re.split("[?#]", text)[0]
        if not re.fullmatch(f"(?i)https?://{tail}", text) or ".." in unquote(path).split("/"):
            raise StepError(
                f"`{self.template.references[0].path}` starts a URL, so it must look like"
                " https://host/path, with no spaces or `..`, and no query if more follows it."
            )
        text = quote(text, safe=_URL_MARKS)
        return text.removesuffix("/") if self.parts["path"] and not text.endswith("://") else text


def _host_names(references: Iterator[Reference], context: Context) -> Iterator[str]:
    for reference in references:
        text = reference.text(context)
        if not re.fullmatch(r"[\w.:\[\]-]+", text):
            raise StepError(
                f"`{reference.path}` is part of a host, so it must be a name or a port."
            )
        yield text
