"""Reading a request's JSON, so that no route meets what it could neither walk nor store."""

import json
import sys
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from journal import json_limits
from journal.errors import InvalidInputError

# A hook is never refused, and the environment that it carries need not be UTF-8.
_HOOK = "/api/hook"


class Bodies(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        body = _json_in(request)
        if request.path == _HOOK or not isinstance(body, dict):
            return body
        json_limits.check_width(body)
        if json_limits.is_too_deep(body):
            raise InvalidInputError(json_limits.TOO_DEEP)
        _refuse_broken_text(body)
        return body


def _json_in(request: HttpRequest) -> Any:
    try:
        return json.loads(request.body)
    except RecursionError:
        raise InvalidInputError(json_limits.TOO_DEEP) from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"The body is not valid JSON: {error}.") from None
    except ValueError:
        raise InvalidInputError(
            f"A number has over {sys.get_int_max_str_digits():,} digits, which is the limit. "
            "Send it as text."
        ) from None


def _refuse_broken_text(fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        try:
            json.dumps([name, value], ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise InvalidInputError(
                f"The request is not valid: {name[:100]!a} holds half of a surrogate pair, so "
                "check its encoding."
            ) from None
