"""The MCP servers that a connector declares, which are the only ones that its steps may call."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from django.conf import settings
from pydantic import BaseModel, ValidationError, model_validator

from journal.errors import InvalidInputError
from journal.redaction import MARK, redact_json
from pipelines import files
from pipelines.yaml_text import line_of_no_break_space, parse_yaml
from runners.mcp_clients import Address, as_claude_names_it

FILE = "mcp_servers.yaml"
_REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_EXAMPLE = "such as `desk: {command: desk-mcp}` or `desk: {url: https://desk.example/mcp}`"


class Server(BaseModel, extra="forbid", frozen=True):
    """The keys are those of an entry in `.mcp.json`, and `read_only`."""

    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    # A server's own readOnlyHint is only its claim, so the connector's owner names these.
    read_only: list[str] = []

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give it either a `command` or a `url`")
        if (self.args or self.env or self.type == "stdio") if self.url else self.headers:
            raise ValueError("`args` and `env` go with a `command`, and `headers` with a `url`")
        if self.url and not re.match(r"https?://|\$\{", self.url):
            raise ValueError("its `url` must start with http:// or https://")
        written = [self.command, " ".join(self.args), self.env, self.url, self.headers]
        if MARK.search(str(redact_json(written))):
            raise ValueError("it holds a secret. Put that in the environment, and write ${NAME}")
        return self

    def only_reads(self, tool: str) -> bool:
        return as_claude_names_it(tool) in map(as_claude_names_it, self.read_only)

    def address(self, environment: Mapping[str, str]) -> Address:
        hidden = []

        def value(reference: re.Match[str]) -> str:
            if reference[1] in environment:
                hidden.append(environment[reference[1]])
                return environment[reference[1]]
            if reference[2] is None:
                raise InvalidInputError(
                    f"{FILE} uses {reference[0]}, which the caller's environment lacks. "
                    "Set it where the session, or else Emerge, starts."
                )
            return reference[2]

        def filled(texts: Mapping[str, str]) -> dict[str, str]:
            return {name: _REFERENCE.sub(value, text) for name, text in texts.items()}

        argv = [_REFERENCE.sub(value, word) for word in (self.command, *self.args)]
        url = _REFERENCE.sub(value, self.url)
        return Address(argv, {**environment, **filled(self.env)}, url, filled(self.headers), hidden)


def path_of(connector: str) -> Path:
    return Path(settings.EMERGE_CONNECTOR_ROOT, connector, FILE)


def declared_by(connector: str) -> dict[str, Server]:
    """By the name that stands in `mcp__<name>__<tool>`."""
    return read(path_of(connector))


def read(path: Path) -> dict[str, Server]:
    try:
        text = files.read_text(path)
        if line := line_of_no_break_space(text):
            raise InvalidInputError(
                f"Line {line} holds a no-break space: retype it as a plain one."
            )
        entries = parse_yaml(text)
        if isinstance(entries, dict) and list(entries) == ["mcpServers"]:
            entries = entries["mcpServers"]
        if not isinstance(entries, dict | None):
            raise InvalidInputError(f"It must map each server's name to its settings, {_EXAMPLE}.")
        return {
            as_claude_names_it(name): _server(name, entry)
            for name, entry in (entries or {}).items()
        }
    except InvalidInputError as error:
        raise InvalidInputError(f"{path} is not used: {error}") from None


def named(connector: str, name: str) -> Server:
    if server := declared_by(connector).get(as_claude_names_it(name)):
        return server
    raise InvalidInputError(
        f"The MCP server {name} is not declared, so no step may call it. "
        f"Add it to {path_of(connector)}."
    )


def _server(name: str, entry: object) -> Server:
    if not isinstance(entry, dict):
        raise InvalidInputError(f"{name} must be a mapping, {_EXAMPLE}.")
    try:
        return Server.model_validate(entry)
    except ValidationError as error:
        raise InvalidInputError.about(name, error) from None
