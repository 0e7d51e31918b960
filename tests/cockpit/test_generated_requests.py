"""Schemathesis, on the API's own description. For a long run, set GENERATED_REQUESTS=100."""

import json
import os

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.cockpit import generated
from tests.daemon import PATIENCE_S, Daemon

EXAMPLES = int(os.environ.get("GENERATED_REQUESTS", "4"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# These come last, since they take away what the others look at.
REMOVALS = ("delete", "DELETE", "forget", "reset", "rollback", "leave", "dismiss", "decide")

schemathesis.serializer.alias("application/zip", "application/octet-stream")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("generated")) as private:
        yield private


@pytest.fixture(scope="module")
def document(daemon):
    return daemon.http.get("/api/openapi.json").json()


def unreviewed(daemon, document):
    """The text fields, by operation, that are neither pinned nor known to be harmless."""
    reviewed, found = generated.HARMLESS | generated.pins(daemon).keys(), {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            bodies = operation.get("requestBody", {}).get("content", {}).values()
            fields = generated.text_fields([*operation["parameters"], *bodies], document)
            label = f"{method.upper()} {path}"
            if fields - reviewed and label not in generated.LEFT_OUT:
                found[label] = fields - reviewed
    return found


def test_each_text_field_is_pinned_or_known_to_be_harmless(daemon, document):
    assert unreviewed(daemon, document) == {}


def test_models_of_one_name_keep_their_own_schemas(document):
    def fields_of(path):
        body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        model = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
        return set(model["properties"])

    assert fields_of("/api/runners/revoke") == {"runner"}
    assert fields_of("/api/control-plane/watchers/forget") == {"watcher_id"}


def test_every_reply_is_as_described_and_none_is_a_failure_of_ours(daemon, document):
    skipped = generated.LEFT_OUT.keys() | unreviewed(daemon, document).keys()
    known, faults = generated.give_a_history(daemon), {}
    operations = [
        each.ok() for each in schemathesis.openapi.from_dict(document).get_all_operations()
    ]
    operations.sort(key=lambda o: (any(w in o.label for w in REMOVALS), o.method.lower() != "get"))

    with requests.Session() as session:
        session.trust_env = False
        for operation in operations:
            if operation.label not in skipped and (
                fault := fault_in(operation, daemon, session, known)
            ):
                faults[operation.label] = fault

    assert not faults, "\n\n".join(f"{label}: {fault}" for label, fault in faults.items())
    assert "Traceback" not in daemon.output


def fault_in(operation, daemon, session, known):
    pins, faults = generated.pins(daemon), []
    cases = operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE)

    @settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(cases, st.booleans())
    def send(case, made_up):
        held = pins if made_up else known | pins
        for part in ("path_parameters", "query", "body"):
            if isinstance(value := getattr(case, part), dict | list):
                setattr(case, part, generated.pinned(value, held))
        response = case.call(
            daemon.url,
            session,
            headers={"Authorization": f"Bearer {daemon.token}"},
            timeout=PATIENCE_S,
            allow_redirects=False,
        )
        try:
            case.validate_response(response, checks=CHECKS)
        except schemathesis.errors.FailureGroup as group:
            sent = json.dumps([case.path_parameters, case.query, case.body], default=repr)
            faults.append(f"{group.exceptions[0]}\n{sent[:1000]}\n{response.text[:300]}")

    send()
    return faults[0] if faults else ""
