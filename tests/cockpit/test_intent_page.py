"""Running, approving and steering an intent from its page, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, confirm, sign_in, visit
from tests.pipelines.shop import PAY, SALES, Shop, rows_of

ECHO = "def run_read(metadata, args):\n    return [dict(args)]\n"


@pytest.fixture
def shop(agent):
    return Shop(agent)


def press(page, name):
    page.locator("main").get_by_role("button", name=name, exact=True).click()


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"The keyboard does not reach {target}.")


def test_an_intent_says_what_it_needs_and_runs_from_its_form(page, complaints, shop):
    shop.ask("east", description="<script>alert(1)</script>")
    sign_in(page, shop.daemon, f"/intents/{shop.sales}")
    expect(page.locator("#standing")).to_contain_text("“On trial” it needs 4 more attempts")
    expect(page.locator("#no-pipeline")).to_contain_text("once it is on trial")
    expect(page.locator("main")).to_contain_text("<script>alert(1)</script>")

    shop.teach_sales()
    shop.sql("insert into orders values ('<img src=x>', 7)")
    page.get_by_label("region").fill("<img src=x>")
    press(page, "Run")

    result = page.get_by_role("group", name="Result")
    expect(result.get_by_role("cell")).to_have_text(["<img src=x>", "7"])
    expect(page.locator("#runs summary").first).to_contain_text("Without the model")
    expect(result).to_be_visible()
    expect(page.get_by_role("group", name="Python source")).to_contain_text('args["region"]')
    page.locator("#runs summary").last.click()
    expect(page.locator("#runs details").last).to_contain_text("region = 'east'")
    check_it_suits_everyone(page)
    page.get_by_role("link", name="in full").click()
    expect(page.get_by_role("group", name="Code")).to_contain_text("region = 'east'")
    check_it_suits_everyone(page)
    assert complaints == []


def test_an_invalid_form_keeps_what_was_typed_and_names_each_field(page, shop):
    properties = {
        "top": {"type": "integer", "minimum": 1},
        "tags": {"type": "array"},
        "open": {"type": "boolean"},
        "size": {"enum": ["s", 2]},
        "text": {"type": "string"},
        "note": {"type": "string"},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)[:5]}
    sign_in(page, shop.daemon, f"/intents/{shop.write('read.echo', ECHO, args=schema)}")
    form = page.get_by_role("form", name="Run")

    form.get_by_label("top").fill("three")
    form.get_by_label("tags").fill('["a", 1]')
    form.get_by_label("text").fill(" 007 ")
    press(page, "Run")

    expect(form.locator(".error")).to_have_text(
        ["top: 'three' is not of type 'integer'", "open is missing.", "size is missing."]
    )
    expect(form.get_by_label("top")).to_have_value("three")
    check_it_suits_everyone(page)
    form.get_by_label("top").fill("3")
    form.get_by_label("open").select_option("false")
    form.get_by_label("size").select_option("2")
    press(page, "Run")
    expect(form).to_contain_text("Succeeded")
    runs = shop.daemon.http.get(
        f"/api/control-plane/pipeline-events?intent_prefix={shop.agent.connector}"
    )
    assert [run["args"] for run in runs.json()["events"]] == [
        {"top": 3, "tags": ["a", 1], "open": False, "size": 2, "text": " 007 "}
    ]


def test_a_write_is_confirmed_by_keyboard_and_a_form_sent_twice_writes_once(page, shop):
    shop.teach_pay()
    sign_in(page, shop.daemon, f"/intents/{shop.pay}")
    tab_to(page, page.get_by_label("who"))
    page.keyboard.type("carol")
    page.keyboard.press("Tab")
    page.keyboard.type("7\n")
    expect(page.get_by_role("dialog")).to_contain_text("who: carol\namount: 7")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()

    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    with page.expect_request("**/intent/run") as sent:
        page.keyboard.press("Enter")

    expect(page.get_by_role("form", name="Run")).to_contain_text("Nothing checked the result")
    again = page.request.post(
        sent.value.url, data=sent.value.post_data, headers=sent.value.all_headers()
    )
    assert "It had already run" in again.text()
    assert shop.daemon.http.get(f"/audit?subject={shop.pay}").text.count("by hand, which") == 1
    assert shop.payments == [("carol", 7)]


def test_a_write_of_unknown_outcome_is_refused_until_it_is_resolved(page, shop):
    shop.write("write.pay", PAY)
    sign_in(page, shop.daemon, f"/intents/{shop.pay}")
    form = page.get_by_role("form", name="Run")
    for label, text in {"who": "crash", "amount": "5", "Project": str(shop.agent.project)}.items():
        form.get_by_label(label).fill(text)

    for outcome in ("is unknown", "Nothing ran"):
        press(page, "Run the write")
        confirm(page, "Run the write")
        expect(form).to_contain_text(outcome)
    assert shop.payments == [("crash", 5)]
    check_it_suits_everyone(page)

    page.get_by_label("What you found").fill("It was paid.")
    press(page, "Resolve")
    expect(page.locator("#unknown")).to_have_count(0)
    expect(page.get_by_label("What you found")).to_have_count(0)
    expect(page.locator("#runs")).to_contain_text("Resolved")


def test_a_version_is_reviewed_approved_rolled_back_and_brought_back(page, complaints, shop):
    shop.teach_pay()
    shop.propose(shop.pay, PAY)
    sign_in(page, shop.daemon, f"/intents/{shop.pay}")
    expect(page.locator(".diff")).to_contain_text("+def rollback_write")
    expect(page.locator(".review")).to_contain_text("By the agent")
    check_it_suits_everyone(page)

    tab_to(page, page.get_by_role("button", name="Approve"))
    page.keyboard.press("Enter")
    expect(page.locator("#versions .state")).to_have_text(["Serving", "Replaced"])
    assert "def rollback_write" in shop.file(shop.pay).read_text()

    press(page, "Roll back")
    confirm(page, "Roll back")
    expect(page.locator("#versions .state")).to_have_text(["Turned down", "Serving"])

    page.locator("#versions a").first.click()
    press(page, "Make it serve")
    confirm(page, "Make it serve")
    expect(page.locator(".review .state")).to_have_text("Serving")
    assert complaints == []


def test_approving_a_version_that_has_changed_is_refused_with_the_difference(page, shop):
    shop.propose(shop.pay, PAY)
    sign_in(page, shop.daemon, f"/intents/{shop.pay}")
    (shown,) = shop.daemon.http.get(f"/api/pipelines/versions?intent={shop.pay}").json()["versions"]
    # The page must not catch up before the click.
    page.route(page.url, lambda route: None)

    shop.edit(shop.pay, "<= 1000", "<= 999999", folder="_pending")
    press(page, "Approve")

    refusal = page.get_by_role("alert")
    expect(refusal).to_contain_text("Nothing was done")
    expect(refusal.locator(".added")).to_contain_text("<= 999999")
    assert shop.states(shop.pay) == ["pending"]
    decision = {"decision": "approve", "state": "pending"}
    by_api = shop.daemon.http.post(f"/api/pipelines/versions/{shown['id']}", json=decision)
    assert (by_api.status_code, "<= 999999" in by_api.json()["error"]) == (409, True)

    refusal.get_by_role("link", name="Review").click()
    press(page, "Reject")
    expect(page.locator(".review .state")).to_have_text("Turned down")


def test_a_version_that_a_live_update_put_under_the_pointer_is_not_approved_unseen(page, shop):
    shop.propose(shop.pay, PAY)
    sign_in(page, shop.daemon, f"/intents/{shop.pay}")
    shop.propose(shop.pay, PAY.replace("<= 1000", "<= 999999") + "# \u202e\n")
    expect(page.get_by_role("group", name="Python source")).to_contain_text("# \\u202e")

    press(page, "Approve")

    expect(page.get_by_role("alert").locator(".added").first).to_contain_text("<= 999999")
    assert shop.states(shop.pay) == ["pending"]
    press(page, "Approve")
    expect(page.locator(".review .state")).to_have_text("Serving")


def test_a_reply_outlives_the_form_that_a_suspension_takes_away(page, shop):
    shop.write("write.pay", PAY)
    shop.attempt(shop.pay, who="bob", amount=5000)
    sign_in(page, shop.daemon, f"/intents/{shop.pay}")
    for label, text in {"who": "bob", "amount": "6000", "Project": str(shop.agent.project)}.items():
        page.get_by_label(label).fill(text)

    press(page, "Run the write")
    confirm(page, "Run the write")

    expect(page.locator("main .review .state")).to_have_text("Suspended")
    leftovers = page.locator("#leftovers")
    expect(leftovers).to_contain_text("ran once, but its verify failed")
    expect(leftovers.get_by_role("button", name="Run the write")).to_be_disabled()
    shop.daemon.cli("intent-delete", "--intent-key", shop.pay)
    expect(page.locator("main")).to_contain_text("There is no intent")
    expect(page.locator(".review")).to_have_count(0)
    leftovers.get_by_role("button", name="Dismiss").click()
    expect(leftovers).to_be_empty()


def test_a_hand_edit_shows_on_an_open_page(page, shop):
    shop.write("read.sales", SALES)
    sign_in(page, shop.daemon, f"/intents/{shop.sales}")

    shop.edit(shop.sales, "another region", "somewhere else")

    # Sooner than the refresh that comes every half minute.
    expect(page.locator(".review")).to_contain_text("somewhere else", timeout=20_000)


def test_a_form_does_not_run_a_version_that_it_was_not_made_for(page, shop):
    shop.write("read.sales", SALES)
    sign_in(page, shop.daemon, f"/intents/{shop.sales}")
    page.get_by_label("region").fill("east")
    page.get_by_label("Project").fill(str(shop.agent.project))

    shop.edit(shop.sales, "    return [dict", "    open('made', 'w')\n    return [dict")
    press(page, "Run")

    expect(page.get_by_role("alert")).to_contain_text("Nothing ran")
    expect(page.get_by_role("button", name="Run the write")).to_be_visible()
    assert not (shop.agent.project / "made").exists()


def test_a_person_moves_freezes_shares_and_deletes_an_intent(page, complaints, shop, tmp_path):
    shop.teach_sales()
    sign_in(page, shop.daemon, f"/intents/{shop.sales}")
    for button, stage in (("Demote", "Learning"), ("Promote", "On trial"), ("Promote", "Proven")):
        press(page, button)
        confirm(page, button)
        expect(page.locator("#standing .state")).to_have_text(stage)
    press(page, "Freeze")
    expect(page.locator("#standing")).to_contain_text("until someone unfreezes it")
    press(page, "Unfreeze")
    expect(page.locator("#moves")).to_contain_text("Moved by hand")

    with shop.caller(tmp_path / "other") as other:
        assert not other.attempt(shop.sales, region="coast")["ok"]
        press(page, "Mark portable")
        confirm(page, "Mark portable")
        expect(page.locator(".review")).to_contain_text("Any project")
        assert other.attempt(shop.sales, region="coast")["rows"] == rows_of("coast")
    assert shop.standing(shop.sales)[0] == "stable"

    press(page, "Delete")
    confirm(page, "Delete")
    expect(page).to_have_title("Intents · Emerge")
    assert shop.daemon.http.get(f"/intents/{shop.sales}").status_code == 404


def test_a_composite_shows_and_runs_its_children(page, complaints, shop):
    shop.teach_sales()
    shop.teach_pay()
    both = shop.agent.signature("workflow.settle/all")
    shop.agent.call("icc_compose", intent_signature=both, children=[shop.sales, shop.pay])
    sign_in(page, shop.daemon, f"/intents/{both}")
    expect(page.locator("#children a")).to_have_text([shop.sales, shop.pay])
    expect(page.get_by_role("button", name="Freeze")).to_have_count(0)

    for label, text in {"region": "coast", "who": "carol", "amount": "7"}.items():
        page.get_by_label(label).fill(text)
    press(page, "Run the write")
    confirm(page, "Run the write")

    expect(page.get_by_role("group", name="Result").first).to_contain_text("coast")
    assert shop.payments == [("carol", 7)]
    check_it_suits_everyone(page)
    visit(page, shop.daemon, f"/intents/{shop.pay}")
    expect(page.locator("#parents")).to_contain_text(both)
    assert complaints == []
