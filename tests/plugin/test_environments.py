"""Steps see the environment of the session that calls, not that of the session that taught."""

import json

from tests.plugin.claude import bash, emerge
from tests.plugin.session import Session

SIGNATURE = "fleet.read.target"
SECRET = "ghp_" + "a1B2" * 9
LINE = 'echo {} "$STAGE/${{#GITHUB_TOKEN}}/$REGION"'


def test_steps_run_in_each_sessions_own_environment_from_a_cold_start(new_claude):
    claude, sessions = new_claude(), []
    settings = ["--settings", json.dumps({"env": {"REGION": "north"}})]

    def teaching():
        for app in ("web", "api", "mail"):
            yield emerge("icc_span_open", intent_signature=SIGNATURE, args={"app": app})
            yield bash(LINE.format(app))
            yield emerge("icc_span_close", outcome="success")
        yield emerge("icc_crystallize", intent_signature=SIGNATURE)

    def both_ways(script=(), flags=(), **env):
        def asking():
            yield from script
            yield emerge("icc_run", intent_signature=SIGNATURE, args={"app": "shop"})
            yield bash(LINE.format("shop"))

        sessions.append(claude.run("Go.", asking, env=env, flags=[*settings, *flags]))
        *_, short, long = sessions[-1].results
        return short.json["rows"][0]["stdout"], long.text.splitlines()[0]

    assert both_ways(teaching(), STAGE="test", GITHUB_TOKEN=SECRET) == ("shop test/40/north",) * 2
    assert both_ways(STAGE="live", GITHUB_TOKEN="x") == ("shop live/1/north",) * 2
    fork = ["--resume", sessions[-1].id, "--fork-session"]
    assert both_ways(flags=fork, STAGE="dev", GITHUB_TOKEN="") == ("shop dev/0/north",) * 2
    stored = [path for path in claude.home.rglob("*") if path.is_file()]
    assert not [path for path in stored if SECRET.encode() in path.read_bytes()]


def test_a_secret_of_the_session_or_of_a_spans_arguments_is_never_stored(daemon, tmp_path):
    variable, argument = "Zq8vLr2mXw9Tk4Pn7Hs3", "Hunter8Hunter8"
    session = Session(daemon, tmp_path)
    session.hook("SessionStart", source="startup", environment={"SHOP_API_KEY": variable})
    signature = session.signature("write.sync")
    session.call("icc_span_open", intent_signature=signature, args={"password": argument})

    session.bash(f"echo refused {variable} with {argument}; exit 3")

    assert "refused [REDACTED:secret] with [REDACTED:secret]" in session.prompt("Next")
    stored = daemon.stored()
    assert variable.encode() not in stored and argument.encode() not in stored


def test_after_a_restart_steps_run_only_for_a_session_whose_environment_was_the_daemons(new_daemon):
    daemon = new_daemon(STAGE="test").start()
    path = daemon.home / "connectors/fleet/pipelines/read/target.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(
        "result_from: steps\nsteps: [{type: bash, run: printenv STAGE, save_as: stage}]"
    )
    same, other = Session(daemon, daemon.project), Session(daemon, daemon.project)
    live = daemon.env | {"STAGE": "live", "LATIN_1": "caf\udce9"}

    def start(session, environment):
        payload = {"hook_event_name": "SessionStart", "session_id": session.id}
        body = json.dumps(payload | {"environment": environment})
        daemon.http.post("/api/hook", content=body).raise_for_status()

    def stage_of(session):
        reply = session.attempt("icc_run", intent_signature=SIGNATURE)
        return reply["rows"][0]["stdout"] if reply["ok"] else reply["error"]

    start(same, daemon.env)
    start(other, live)
    assert (stage_of(same), stage_of(other), stage_of(other.subagent())) == ("test", "live", "live")

    daemon.stop()
    daemon.start()
    assert stage_of(same) == "test"
    assert "missed while it was down" in stage_of(other)
    assert "missed while it was down" in stage_of(Session(daemon, daemon.project))
    start(other, live)
    assert stage_of(other) == "live"
