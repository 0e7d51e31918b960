"""Callers written for Emerge 0.3 find the names that they know."""


def test_runner_id_names_the_machine_and_an_unknown_one_runs_nothing(agent):
    code = "open('ran', 'w')"

    assert "Known profiles: default" in agent.fails("icc_exec", code=code, runner_id="x")["error"]
    both = agent.fails("icc_exec", code=code, runner_id="default", target_profile="x")
    assert "different machines" in both["error"]
    assert not (agent.project / "ran").exists()
    assert agent.exec("__result = 1", runner_id="default")["result"] == 1


def test_result_var_is_answered_under_its_old_names_only_when_it_is_given(agent):
    found = agent.exec("out = [1]", result_var="out")
    missing = agent.fails("icc_exec", code="1", result_var="absent")

    assert (found["result_var_name"], found["result_var_value"]) == ("out", [1])
    assert "did not set `absent`" in missing["result_var_error"]
    assert set(agent.exec("__result = 1")) == {"ok", "stdout", "stderr", "result"}
