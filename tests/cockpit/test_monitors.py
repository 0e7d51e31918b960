"""Runners, questions and patterns in a real browser, with real runners."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, confirm, sign_in, visit
from tests.pipelines.shop import Shop
from tests.runner import Runner
from tests.runners.machine import Machine
from tests.runners.operators.desk import Desk

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def runner(daemon, tmp_path_factory):
    with Runner(daemon, tmp_path_factory.mktemp("monitored"), tags=["excel"]) as started:
        yield started


@pytest.fixture
def ask(agent):
    with ThreadPoolExecutor() as threads:
        yield lambda where, **spec: threads.submit(
            agent.attempt, "runner_notify", runner_profile=where, ui_spec=spec
        )


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_a_pasted_line_turns_the_page_green(page, complaints, daemon, tmp_path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    sign_in(page, daemon, "/monitors")
    page.get_by_role("link", name="Add runner").click()
    expect(page.locator("main")).to_contain_text("To open it up")
    page.get_by_label("Capability tags").fill("gpu, c#")
    press(page, "Make the lines")
    expect(page.get_by_role("alert").filter(has_text="cannot be a tag")).to_be_visible()
    page.get_by_label("Profile").fill("pasted-line")
    page.get_by_label("Capability tags").fill("gpu, cad")
    press(page, "Make the lines")

    expect(page.locator("#progress")).to_contain_text("expires in 30 minutes")
    expect(page.locator("#powershell-line")).to_contain_text("runner-install.ps1")
    check_it_suits_everyone(page)
    press(page, "Copy the bash line")
    expect(page.locator("#toasts")).to_contain_text("Copied")
    line = page.evaluate("navigator.clipboard.readText()")
    with Machine(tmp_path) as machine:
        machine.install(line)

        expect(page.locator("#progress .state.good")).to_have_text("Connected")
        expect(page.locator("#bash-line")).to_have_count(0)
        page.get_by_role("link", name="See the runner").click()
        expect(page.locator("#facts .tag")).to_have_text(["cad", "gpu"])
    assert [complaint for complaint in complaints if "422" not in str(complaint)] == []


def test_a_runner_is_updated_and_revoked_from_its_page(page, complaints, daemon, tmp_path):
    with Machine(tmp_path) as machine:
        profile = machine.install_earlier_build(daemon)["profile"]
        sign_in(page, daemon, f"/monitors?q={profile}")
        page.locator("#runners tr", has_text="Out of date").get_by_role("link").click()

        press(page.locator("main"), "Update")
        confirm(page, "Update")
        expect(page.locator("#toasts")).to_contain_text("the new build")
        expect(page.locator("#facts")).to_contain_text("Up to date")
        expect(page.locator("#update")).to_have_count(0)
        press(page.locator("main"), "Revoke")
        confirm(page, "Revoke")

        expect(page.locator("#health")).to_contain_text("Revoked")
    assert complaints == []


def test_the_list_follows_a_runner_that_goes_and_comes_back(page, complaints, daemon, runner):
    sign_in(page, daemon, "/monitors")
    page.get_by_label("Search").fill(f"{runner.profile} excel")
    row = page.locator("#runners tbody tr")
    expect(row).to_have_count(1)
    expect(row).to_contain_text("Online")
    check_it_suits_everyone(page)

    runner.kill()
    expect(row).to_contain_text("Offline")
    row.get_by_role("link").click()
    page.get_by_role("link", name="Log", exact=True).click()
    expect(page.locator("#log")).to_contain_text("did not send its log")
    runner.start()

    expect(page.locator("#log pre")).to_contain_text("Connected to")
    check_it_suits_everyone(page)
    assert complaints == []


def test_questions_are_answered_where_no_runner_can_show_them(
    page, complaints, daemon, runner, ask
):
    sign_in(page, daemon, "/")
    confirming = ask(runner.profile, type="confirm", title=f"Pay {MARKUP}?", body="7\u202e0")
    page.locator("#needs li", has_text=MARKUP).get_by_role("link", name="Answer").click()
    expect(page.locator("#asked")).to_contain_text("7\\u202e0")
    press(page.locator("main"), "No")
    assert confirming.result()["outcome"] == "declined"
    expect(page.locator("#answer")).to_contain_text("Answered no")

    visit(page, daemon, "/monitors")
    typing = ask("local", type="input", title="Say why", prefill="\nBecause")
    text = page.locator(".question", has_text="Say why")
    expect(text.get_by_role("textbox")).to_have_value("\nBecause")
    text.get_by_role("textbox").fill("One\nTwo")
    picking = ask("local", type="choice", title="Pick one", options=["Walls", MARKUP])
    closing = ask("local", type="confirm", title="Delete it all")
    expect(page.locator(".question", has_text="Delete it all")).to_be_visible()
    check_it_suits_everyone(page)
    press(page.locator(".question", has_text="Pick one"), MARKUP)
    expect(page.get_by_role("dialog")).to_contain_text("Pick one")
    confirm(page, MARKUP)
    expect(page.locator(".question", has_text="Pick one")).to_have_count(0)
    press(page.locator(".question", has_text="Delete it all"), "Close")
    expect(page.locator(".question", has_text="Delete it all")).to_have_count(0)
    press(text, "Send")

    assert (picking.result()["value"], typing.result()["value"]) == (MARKUP, "One\nTwo")
    assert (closing.result()["ok"], closing.result()["outcome"]) == (False, "dismissed")
    assert complaints == []


def test_a_pattern_is_judged_on_its_evidence_and_its_runs_are_followed(
    page, complaints, daemon, runner
):
    desk = Desk(daemon)
    sign_in(page, daemon, "/monitors")
    for order in (1, 2, 3):
        desk.send(vars(runner), desk.event("paid", payload={"order": order, "note": MARKUP}))
    found = page.locator("li.action", has_text=desk.app).filter(has_text="Done 3 times")
    expect(found).to_contain_text(f'order=3 note="{MARKUP}"')

    press(found, "Dismiss")
    expect(found).to_have_count(0)
    visit(page, daemon, f"/monitors/patterns?state=dismissed&profile={runner.profile}")
    press(found, "Reopen")
    expect(found).to_have_count(0)
    visit(page, daemon, "/")
    page.locator("#needs li", has_text=desk.app).get_by_role("link", name="Review").click()
    expect(page.locator("#evidence .happening")).to_have_count(3)
    check_it_suits_everyone(page)
    page.get_by_label("Intent", exact=True).fill(desk.signature)
    press(page, "Accept")
    expect(found).to_contain_text("Waiting for the agent")
    assert desk.patterns()[0]["intent_signature"] == desk.signature

    desk.automate("stable")
    visit(page, daemon, f"/monitors/runners/{runner.name}")
    desk.send(vars(runner), desk.event("paid", payload={"order": 4}))
    expect(page.locator("#events")).to_contain_text("order=4")
    expect(page.locator("#reactions li", has_text=desk.signature)).to_contain_text("Ran")
    check_it_suits_everyone(page)
    assert complaints == []


def test_a_version_of_a_runner_profile_is_approved_and_run_there(page, complaints, agent, runner):
    signature = agent.signature("read.where")
    agent.call(
        "icc_propose",
        intent_signature=signature,
        source="import os\n\ndef run_read(metadata, args):\n    return [{'in': os.getcwd()}]\n\n"
        "def verify_read(metadata, args, rows):\n    return {'ok': bool(rows)}\n",
        metadata={"description": "Where it runs"},
        target_profile=runner.profile,
    )
    sign_in(page, agent.daemon, f"/intents/{signature}")
    expect(page.locator(".review")).to_contain_text(f"The runner profile {runner.profile}")

    press(page, "Approve")
    press(page, "Run")

    expect(page.get_by_role("group", name="Result")).to_contain_text(str(runner.work))
    expect(page.locator("#runs")).to_contain_text(f"on {runner.name}")
    expect(page.locator("main")).not_to_contain_text(str(agent.project))
    assert complaints == []


def test_a_portable_version_runs_on_the_runner_that_is_named(page, agent, runner):
    source = "import os\n\ndef run_read(metadata, args):\n    return [{'in': os.getcwd()}]\n"
    sign_in(page, agent.daemon, f"/intents/{Shop(agent).write('read.where', source)}")

    page.get_by_label("Runner (optional)").fill(runner.profile)
    press(page, "Run")

    expect(page.get_by_role("group", name="Result")).to_contain_text(str(runner.work))
