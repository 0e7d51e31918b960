"""The direct runners that runner-map.json and the EMERGE_RUNNER_* variables name."""

import functools
from typing import Annotated

from django.conf import settings
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from journal.addresses import base_url
from journal.errors import InvalidInputError
from journal.json_text import parse_json
from runners.remote.protocol import LOCAL_PROFILE, NAME

Url = Annotated[str, AfterValidator(base_url)]
Token = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[!-~]*$")]
Profile = Annotated[str, StringConstraints(strip_whitespace=True, pattern=f"^{NAME}$")]


class RouteMap(BaseModel):
    model_config = ConfigDict(extra="forbid")

    default_url: Annotated[str, AfterValidator(lambda url: url and base_url(url))] | None = None
    map: dict[Profile, Url] = {}
    pool: list[Url] = []
    # For every runner but those in `tokens`.
    token: Token = Field("", repr=False)
    tokens: dict[Url, Token] = Field({}, repr=False)

    @property
    def labels(self) -> dict[str, str]:
        """The URL under each of Emerge 0.3's names for an endpoint."""
        mapped = {f"map:{profile}": url for profile, url in self.map.items()}
        pooled = {f"pool:{number}": url for number, url in enumerate(self.pool)}
        return mapped | pooled | ({"default": self.default_url} if self.default_url else {})

    @property
    def fallback(self) -> list[str]:
        """Those that take the profiles which have no runner of their own."""
        return self.pool or ([self.default_url] if self.default_url else [])

    @property
    def warnings(self) -> list[str]:
        unused = (
            f"The map's entry `{LOCAL_PROFILE}` is never used, since that name always means the "
            "daemon's own machine. Give the runner another name."
        )
        return [unused] if LOCAL_PROFILE in self.map else []

    def token_of(self, url: str) -> str:
        return self.tokens.get(url, self.token)


def current() -> RouteMap:
    """A map that cannot be read is an error, since guessing would run code on the wrong machine."""
    path = settings.EMERGE_RUNNER_CONFIG_PATH
    try:
        saved = path.read_bytes()
    except FileNotFoundError:
        saved = b"{}"
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    return _merged(saved)


def in_file(path: str, saved: bytes) -> RouteMap:
    return _checked(path, parse_json(path, saved))


@functools.lru_cache(maxsize=1)
def _merged(saved: bytes) -> RouteMap:
    file = in_file(str(settings.EMERGE_RUNNER_CONFIG_PATH), saved)
    given = {
        "default_url": settings.EMERGE_RUNNER_URL,
        "map": parse_json("EMERGE_RUNNER_MAP", settings.EMERGE_RUNNER_MAP or "{}"),
        "pool": settings.EMERGE_RUNNER_URLS,
        "token": settings.EMERGE_RUNNER_TOKEN,
    }
    variables = _checked("EMERGE_RUNNER_MAP, _URLS or _TOKEN", given)
    return RouteMap(
        default_url=variables.default_url or file.default_url,
        map=file.map | variables.map,
        pool=variables.pool or file.pool,
        token=variables.token or file.token,
        tokens=file.tokens,
    )


def _checked(source: str, content: object) -> RouteMap:
    try:
        return RouteMap.model_validate(content)
    except ValidationError as error:
        raise InvalidInputError.about(f"{source} is not valid", error) from None
