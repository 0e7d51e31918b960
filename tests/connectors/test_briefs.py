import json

import pytest

NOTES = "# Café\n\nAmounts are in cents.\n"
HINTS = """\
api_imports:
  - import café
verify_guidance:
  read: |
    Count the rows.
since: 2026-01-02
"""


def brief_of(agent):
    uri = f"connector://{agent.connector}/synthesis"
    return json.loads(agent.ask("read_resource", uri).contents[0].text)


def test_a_job_carries_its_reason_and_samples_until_a_pipeline_is_accepted(agent):
    signature = agent.signature("read.total")
    agent.exec("rate = len(open(__import__('os').devnull).read()) + 2")
    for n in range(5):
        reply = agent.exec(
            "__result = [{'total': __args['n'] * rate}]", signature, script_args={"n": n}
        )

    assert f"connector://{agent.connector}/synthesis" in reply["next_step"]
    brief = brief_of(agent)
    (job,) = brief["jobs"]
    assert "icc_propose" in brief["instructions"]
    assert "`rate`" in job["reason"]
    assert job["reason"] == agent.intent(signature)["synthesis_skipped_reason"]
    assert [(s["script_args"], json.loads(s["result"])) for s in job["samples"]] == [
        ({"n": n}, [{"total": 2 * n}]) for n in (4, 3, 2, 1, 0)
    ]

    source = agent.pipeline_file(signature, ".py")
    source.parent.mkdir(parents=True)
    source.write_text("def run_read(metadata, args):\n    return [{'total': args['n'] * 2}]\n")
    source.with_suffix(".yaml").write_text(f"intent_signature: {signature}\n")
    (version,) = agent.intent(signature)["versions"]
    assert (version["state"], version["origin"], version["writes"]) == ("active", "person", False)
    assert brief_of(agent)["jobs"] == []


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")]
)
def test_notes_and_hints_read_the_same_however_they_were_saved(agent, folder, encoding, newline):
    (folder / "NOTES.md").write_text(NOTES, encoding, newline=newline)
    (folder / "synthesis_hints.yaml").write_text(HINTS, encoding, newline=newline)

    brief = brief_of(agent)

    assert (brief["notes"], brief["problems"]) == (NOTES, [])
    assert brief["synthesis_hints"] == {
        "api_imports": ["import café"],
        "verify_guidance": {"read": "Count the rows.\n"},
        "since": "2026-01-02",
    }


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"a:\n\tb: 1\n", "line 2"),
        (b"- a\n", "mapping"),
        (HINTS.encode("cp1252"), "Save it as UTF-8"),
        ("a: 1".encode("utf-16-le"), "Save it as UTF-8"),
        (b"a: " + b"x" * 2**20, "over 1 MiB"),
    ],
    ids=["tab", "list", "cp1252", "utf-16", "huge"],
)
def test_broken_hints_are_named_and_cost_nothing_else(agent, folder, saved, cause):
    (folder / "NOTES.md").write_text(NOTES)
    (folder / "synthesis_hints.yaml").write_bytes(saved)

    brief = brief_of(agent)

    assert (brief["notes"], brief["synthesis_hints"]) == (NOTES, {})
    assert "synthesis_hints.yaml" in brief["problems"][0]
    assert cause in brief["problems"][0]


def test_a_brief_holds_no_secret(agent, folder):
    (folder / "NOTES.md").write_text("Connect to postgres://app:hunter2-x9k@db/shop")
    (folder / "synthesis_hints.yaml").write_text("login:\n  password: hunter2-x9k\n")

    assert json.dumps(brief_of(agent)).count("[REDACTED:secret]") == 2
