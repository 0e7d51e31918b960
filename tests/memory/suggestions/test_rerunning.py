from tests.agent import Agent
from tests.daemon import wait_until
from tests.memory.suggestions.past import ARCHIVE, Past, args_for
from tests.plugin.session import Session


def end_a_session(past):
    """Gives the states of all of discovery's jobs, once they have run."""
    with Session(past.daemon, past.project):
        pass

    def states():
        rows = past.daemon.sql("SELECT state FROM journal_job WHERE kind = 'discovery'")
        return [state for (state,) in rows]

    wait_until(lambda: set(states()) <= {"done"})
    return states()


def held(past):
    reply = past.daemon.http.get("/api/suggestions").json()
    own = [found for found in reply["suggestions"] if found["folder"] == str(past.project)]
    return reply | {"suggestions": own}


def test_logs_are_searched_at_a_sessions_end_only_once_asked_and_only_if_changed(past):
    past.repeat()
    assert end_a_session(past) == []
    assert held(past)["suggestions"] == []

    assert past.json("rerun", "on", "--home", past.logs.home)["rerun"]
    assert end_a_session(past) == ["done"]
    first = held(past)
    assert [found["occurrences"] for found in first["suggestions"]] == [4]

    end_a_session(past)
    assert held(past)["last"] == first["last"]

    past.repeat(orders=[1045])
    end_a_session(past)
    assert [found["occurrences"] for found in held(past)["suggestions"]] == [5]

    assert not past.json("rerun", "off")["rerun"]
    past.repeat(orders=[1056])
    assert end_a_session(past) == ["done"] * 3


def test_decisions_outlast_reruns_and_a_restart_where_every_version_needs_approval(start_daemon):
    past = Past(start_daemon(EMERGE_REQUIRE_APPROVE=1))
    past.repeat()
    past.repeat(ARCHIVE)
    read, write = sorted(past.discover(), key=lambda found: found["writes"])
    past.json("dismiss", write["signature"])
    signature = past.adopt(read)["intent_signature"]

    past.daemon.stop()
    past.daemon.start()
    past.repeat(ARCHIVE, orders=[1045])

    assert past.json() == []
    assert "Restore it first" in past.adopt(write, "write.archive")["error"]
    with Agent(past.daemon, past.project) as agent:
        assert agent.run(signature, **args_for(read, 1077))["rows"]
    past.json("restore", write["id"])
    assert [found["occurrences"] for found in past.json("list")] == [5]


def test_a_suggestion_outlives_its_logs(past):
    logs = past.repeat()
    (suggestion,) = past.discover()

    for log in logs:
        log.unlink()
    past.discover()
    past.session("pwd")

    assert past.discover() == [suggestion | {"outlived_logs": True}]


def test_a_suggestion_goes_when_its_logs_are_there_and_no_longer_bear_it_out(past):
    logs = past.repeat()
    past.discover()

    for log in logs:
        log.write_text(log.read_text().replace('"content": "done"', '"is_error": true'))

    assert past.discover() == []
