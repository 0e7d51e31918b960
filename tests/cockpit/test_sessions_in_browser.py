"""The Sessions screen, in a real browser."""

import json

from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, confirm, sign_in

MARKUP = "<b>bold</b>"


def open_tab(page, name):
    page.get_by_role("navigation", name="Records").get_by_role("link", name=name).click()
    expect(page.locator("#connection")).to_have_text("Live")


def test_a_session_is_followed_as_it_works_then_exported_and_reset(
    page, complaints, daemon, session, tmp_path
):
    sign_in(page, daemon, f"/sessions?q={tmp_path.name}")
    page.get_by_role("link", name=session.id[:8]).click()
    session.call("icc_exec", code=f"markup = {MARKUP!r}")
    expect(page.get_by_role("region", name="Kernels")).to_contain_text("Saved markup")
    expect(page.get_by_role("region", name="Latest runs")).to_contain_text(MARKUP)
    check_it_suits_everyone(page)

    open_tab(page, "Tool calls")
    session.call("icc_span_open", intent_signature=session.signature("read.x"))
    expect(page.locator("#calls")).to_contain_text("icc_span_open")
    # This leaves no event, and the wait is shorter than a page's own refresh.
    session.bash(f"echo '{MARKUP}'")
    expect(page.locator("#calls")).to_contain_text(MARKUP, timeout=20_000)

    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    snapshot = json.loads(download.value.path().read_text())["snapshot"]
    assert snapshot["session"]["session_id"] == session.id
    page.get_by_role("button", name="Reset", exact=True).click()
    assert session.state()["active_span_id"]
    confirm(page, "Reset")
    expect(page.locator("#toasts")).to_contain_text("Its runs are kept")

    open_tab(page, "Spans")
    page.get_by_label("Outcome").select_option("Abandoned")
    page.get_by_role("link", name=session.signature("read.x")).click()
    expect(page.locator("#lesson")).to_contain_text("cannot teach, because its session was reset")
    page.locator("#calls summary").click()
    expect(page.locator("#calls")).to_contain_text(f"stdout: {MARKUP}")
    check_it_suits_everyone(page)
    assert complaints == []


def test_a_person_judges_a_delta_raises_a_risk_and_sees_what_the_agent_is_told(
    page, complaints, daemon, session, agent
):
    pay = session.signature("write.pay")
    session.call("icc_exec", code="1", intent_signature=pay)
    sign_in(page, daemon, f"/sessions/deltas?session_id={session.id}")
    page.get_by_role("button", name="It was right").click()
    expect(page.locator("#deltas .state")).to_have_text("Was right")
    page.get_by_role("button", name="I fixed it").click()
    confirm(page, "I fixed it")
    expect(page.locator("#deltas .state")).to_have_text("Fixed by hand")
    assert agent.intent(pay)["human_fix_rate"] == 1

    open_tab(page, "Risks")
    page.get_by_label("A new risk").fill(MARKUP)
    page.keyboard.press("Enter")
    risk = page.get_by_role("listitem").filter(has_text=MARKUP)
    expect(page.get_by_label("A new risk")).to_be_empty()
    risk.get_by_role("button", name="Snooze an hour").click()
    expect(risk).to_have_count(0)
    page.get_by_role("link", name="Snoozed").click()
    risk.get_by_role("button", name="Reopen").click()
    expect(risk).to_have_count(0)

    open_tab(page, "Context")
    with page.expect_response(lambda response: "prompt=pay" in response.url):
        page.get_by_label("Prompt", exact=True).fill("pay")
    preview = page.locator("#for-prompt pre").text_content()
    expect(page.locator("#for-prompt")).to_contain_text(f"{len(preview):,} of 2,000 characters")
    assert MARKUP in preview == session.prompt("pay")
    expect(page.locator("#injected pre").first).to_have_text(preview)
    expect(page.locator("#for-prompt")).not_to_contain_text(MARKUP)
    check_it_suits_everyone(page)

    page.get_by_role("link", name="Overview").click()
    risk.get_by_role("link", name="Look").click()
    risk.get_by_role("textbox").fill("It was fine")
    risk.get_by_role("button", name="Mark handled").click()
    expect(risk).to_contain_text("Handled just now: It was fine")
    assert complaints == []
