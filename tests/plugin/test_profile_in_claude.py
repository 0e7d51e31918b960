"""Mining and loading the profile in the real client, with its skills and agents."""

from tests.memory.person import BUTTONS, HISTORY, MOCKS, Person
from tests.plugin.claude import TOOL_PREFIX, call, emerge, subagent


def memory(action, **arguments):
    return emerge("icc_memory", action=action, **arguments)


def test_what_one_session_mines_reaches_the_model_in_the_next(new_claude, start_daemon):
    daemon = start_daemon()
    claude = new_claude(daemon)
    with Person(daemon) as person:
        for message in HISTORY:
            person.types(*message)
        # With nobody there to say yes, no log is read, even where the tool is allowed.
        unasked = claude.run("/emerge:mine", [memory("ingest")])
        assert (unasked.results[0].is_error, person.get()["messages"]) == (True, 0)
        (segment,) = person.has_said([]).approve_plan()["to_read"]
        person.post("/settings", capture=True)

        def reader():
            yield memory("segment", segment_hash=segment)
            yield memory("report", report=person.report_on(segment))

        def reducer():
            yield memory("evidence")
            yield memory("reduce", rules=[person.claim(MOCKS), person.claim(BUTTONS)])

        # No tool of Emerge's is allowed in advance.
        mining = claude.run(
            "/emerge:mine",
            [
                memory("status"),
                subagent("Read it.", "emerge:profile-reader"),
                subagent("Reduce them.", "emerge:profile-reducer"),
            ],
            subagents={"Read it.": reader, "Reduce them.": reducer},
            allowed=["Agent"],
        )
        later = claude.run(
            "Always answer in JSON.",
            [call("Skill", skill="emerge:design"), emerge("load_emulo_profile", domain="design")],
            allowed=["Skill"],
        )
        waiting = [rule["text"] for rule in person.rules(status="pending")]

    status, page = mining.results[:2]
    assert status.json["plan"]["to_read"] == [segment]
    assert MOCKS["quote"] in page.json["text"]
    assert set(page.request.tools) <= {f"{TOOL_PREFIX}icc_memory", "DeferredToolPlaceholder"}
    assert MOCKS["quote"] not in mining.requests[-1].text
    assert MOCKS["text"] in later.requests[0].text
    assert BUTTONS["text"] in later.results[-1].json["text"]
    # It was a script's prompt, and no person's.
    assert "Always answer in JSON." not in waiting
