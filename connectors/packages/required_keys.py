"""The YAML keys that Emerge 0.3 insists on and we do not. Export adds them; import undoes it."""

from journal.errors import InvalidInputError
from pipelines import definitions
from pipelines.definitions import Text
from pipelines.yaml_text import dump_metadata, parse_yaml
from policy.signatures import Signature

_HEADING = "\n# Added on export, for Emerge 0.3.\n"


def added(signature: Signature, text: Text) -> Text | None:
    """None if its YAML is of a form to which nothing can be appended."""
    definition = definitions.load(signature, text)
    metadata, kind = definition.metadata, "write" if definition.acts else "read"
    needed: dict[str, object] = {
        "intent_signature": str(signature),
        "rollback_or_stop_policy": definition.policy,
    }
    if not metadata.get("steps"):
        needed |= {f"{kind}_steps": [f"run_{kind}"], "verify_steps": [f"verify_{kind}"]}
    missing = {key: value for key, value in needed.items() if key not in metadata}
    if not missing:
        return text
    longer = text.metadata_text + _HEADING + dump_metadata(missing)
    try:
        return Text(text.source, longer) if parse_yaml(longer) == metadata | missing else None
    except InvalidInputError:
        return None


def removed(signature: Signature, text: Text) -> Text:
    """The text that was exported, so that a version keeps its hash from one home to the next."""
    original, heading, _ = text.metadata_text.rpartition(_HEADING)
    shorter = Text(text.source, original)
    try:
        return shorter if heading and added(signature, shorter) == text else text
    except InvalidInputError:
        return text
