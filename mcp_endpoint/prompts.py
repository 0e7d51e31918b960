"""The `icc_explore` prompt."""

from collections.abc import Mapping

from django.template.loader import render_to_string
from django.utils.text import slugify
from mcp import types

from journal.errors import InvalidInputError, NotFoundError
from policy.signatures import CONNECTOR

EXPLORE = types.Prompt(
    name="icc_explore",
    title="Explore a system",
    description="Work through a system in a way that Emerge can learn pipelines from.",
    arguments=[
        types.PromptArgument(
            name="vertical", description="The system, such as shop", required=True
        ),
        types.PromptArgument(
            name="goal", description="What to find out or get done", required=False
        ),
    ],
)


def get(name: str, arguments: Mapping[str, str]) -> types.GetPromptResult:
    if name != EXPLORE.name:
        raise NotFoundError(f"There is no prompt {name!r}. There is {EXPLORE.name}.")
    if not (vertical := arguments.get("vertical", "").strip()):
        raise InvalidInputError(
            "icc_explore needs `vertical`: the system to explore, such as shop."
        )
    connector = slugify(vertical) if CONNECTOR.fullmatch(slugify(vertical)) else "connector"
    context = {"vertical": vertical, "connector": connector, "goal": arguments.get("goal", "")}
    text = types.TextContent(
        type="text", text=render_to_string("mcp_endpoint/explore.txt", context).strip()
    )
    return types.GetPromptResult(
        description=EXPLORE.description, messages=[types.PromptMessage(role="user", content=text)]
    )
