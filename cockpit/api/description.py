"""The API's OpenAPI document: each model under a name of its own, and each route's refusal."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from ninja import NinjaAPI
from ninja.openapi.schema import REF_TEMPLATE, OpenAPISchema
from ninja.operation import Operation

from cockpit.api.conventions import Refusal

T = TypeVar("T")


class DescribedAPI(NinjaAPI):
    def get_openapi_schema(
        self, *, path_prefix: str | None = None, path_params: dict[str, Any] | None = None
    ) -> OpenAPISchema:
        return _Document(self, path_prefix or self.get_root_path(path_params or {}))


class _Document(OpenAPISchema):
    """Ninja files a model under its class's name, where a namesake would take its place."""

    def operation_parameters(self, operation: Operation) -> list[dict[str, Any]]:
        return self._filed(super().operation_parameters, operation)

    def request_body(self, operation: Operation) -> dict[str, Any]:
        return self._filed(super().request_body, operation)

    def responses(self, operation: Operation) -> dict[Any, dict[str, Any]]:
        own = self._filed(super().responses, operation)
        refusal = {"application/json": {"schema": self._filed(self._create_ref_schema, Refusal)}}
        return {**own, "4XX": {"description": "Refused, and nothing has run", "content": refusal}}

    def _filed(self, describe: Callable[[Any], T], subject: object) -> T:
        """Describe it, and file its models. One whose name is taken gets a number."""
        filed, self.schemas = self.schemas, {}
        part = describe(subject)
        models, self.schemas = self.schemas, filed
        tries = Counter[str]()
        while True:
            names = {name: f"{name}{tries[name] + 1}" if tries[name] else name for name in models}
            moved = {_ref(old): _ref(new) for old, new in names.items()}
            wanted = {name: _repointed(model, moved) for name, model in models.items()}
            taken = [old for old, new in names.items() if filed.get(new) not in (None, wanted[old])]
            if not taken:
                filed.update({names[name]: model for name, model in wanted.items()})
                described: T = _repointed(part, moved)
                return described
            tries.update(taken)


def _ref(name: str) -> str:
    return REF_TEMPLATE.format(model=name)


def _repointed(node: Any, moved: dict[str, str]) -> Any:
    if isinstance(node, dict):
        return {key: _repointed(value, moved) for key, value in node.items()}
    if isinstance(node, list):
        return [_repointed(value, moved) for value in node]
    return moved.get(node, node) if isinstance(node, str) else node
