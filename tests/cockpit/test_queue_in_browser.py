import pytest
from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, confirm, sign_in, visit
from tests.cockpit.queueing import Connector, Watching, withdraw_all
from tests.daemon import wait_until

HOSTILE = '<img src=x onerror="document.title=1"></pre><script>document.title=1</script>'
PANEL = """<!doctype html><html lang="en"><title>Refunds</title>
<script src="/api/cockpit-sdk.js"></script>
<button onclick="emerge.enqueue({type: 'core.prompt', prompt: 'Refund order 7'})">Refund</button>
"""


@pytest.fixture
def shop(daemon, page):
    connector = Connector(daemon, "# Shop\n\nSales are in cents.\n")
    connector.write("cockpit/refunds.html", PANEL)
    sign_in(page, daemon, f"/connectors/{connector.name}")
    yield connector
    withdraw_all(daemon)


def panel_of(page):
    page.frame_locator("iframe").get_by_role("button").wait_for()
    return page.frames[1]


def tab_to(page, target):
    for _ in range(120):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"The keyboard does not reach {target}")


def test_a_panels_action_goes_through_the_tray_to_a_watcher(daemon, page, shop, complaints):
    signature = shop.intent("sales")
    expect(page.get_by_role("link", name=signature)).to_have_attribute(
        "href", f"/intents/{signature}"
    )
    panel_of(page).get_by_role("button", name="Refund").click()
    expect(page.locator("#tray-toggle")).to_contain_text("1 to submit")
    check_it_suits_everyone(page)

    visit(page, daemon, "/queue")
    page.locator("#tray-toggle").click()
    expect(page.locator("#staged")).to_contain_text(f"from the panel {shop.name}/refunds.html")
    check_it_suits_everyone(page)
    page.get_by_role("button", name="Submit 1 action").click()
    row = page.locator(".action").first
    expect(row).to_contain_text("Refund order 7")
    expect(row.locator(".state")).to_have_text("Queued")
    expect(page.locator("#unwatched")).to_contain_text("1 action waits for a watcher")

    with Watching(daemon, "--name", shop.name) as watcher:
        expect(row.locator(".state")).to_have_text("Delivered")
        visit(page, daemon, "/watchers")
        listed = page.locator(f"#watcher-{shop.name}")
        expect(listed).to_contain_text("Alive")
    expect(listed).to_contain_text("Stopped")
    expect(listed.locator("[data-label='Events delivered']")).to_have_text("1")
    check_it_suits_everyone(page)
    listed.get_by_role("button", name="Forget").click()
    confirm(page, "Forget")
    expect(listed).to_have_count(0)
    assert watcher.prompts() == ["Refund order 7"]
    assert complaints == []


def test_a_panel_can_stage_and_take_back_but_reach_nothing_else(daemon, page, shop):
    page.evaluate(
        "htmx.ajax('POST', '/queue/stage', {values: {type: 'core.prompt', prompt: 'Mine'}})"
    )
    mine = page.request.get(f"{daemon.url}/api/tray").json()["actions"][0]["id"]
    panel, answered = panel_of(page), []
    page.on("response", lambda reply: reply.frame == panel and answered.append(reply.url))

    outcomes = panel.evaluate(
        """async (mine) => {
          const attempt = (act) => Promise.resolve().then(act).catch(() => "refused");
          const prompt = (prompt) => emerge.enqueue({type: "core.prompt", prompt});
          parent.postMessage({type: "emerge:submit", ids: [mine]}, "*");
          return [
            await emerge.dequeue(prompt("a")),
            (prompt("b"), prompt("c"), await emerge.clear()),
            (await emerge.actionTypes()).some((each) => each.type === "core.prompt"),
            await attempt(() => emerge.dequeue(mine)),
            await attempt(() => emerge.dequeue()),
            await attempt(() => fetch("/api/status", {mode: "no-cors", credentials: "include"})),
            await attempt(() => parent.document.title),
            await attempt(() => document.cookie),
            await attempt(() => prompt("")),
          ];
        }""",
        mine,
    )
    assert outcomes == [1, 2, True, *["refused"] * 6]
    expect(page.locator(".framed [role=status]")).to_contain_text("must not be blank")
    with page.expect_console_message(lambda message: "frame-src" in message.text):
        panel.evaluate("location.href = '/api/status'")

    assert answered == []
    page.locator("#tray-toggle").click()
    expect(page.locator("#staged pre")).to_have_text(["Mine"])
    assert daemon.http.get("/api/tray").json()["actions"] == []
    page.get_by_role("button", name="Remove all").click()
    expect(page.locator("#tray-toggle")).to_contain_text("empty")


def test_a_notes_conflict_shows_the_difference_and_keeps_what_was_typed(page, shop):
    page.get_by_role("link", name="Edit the notes").click()
    editor = page.get_by_label("Notes, in Markdown")
    editor.fill(f"\nSales are in euros. </textarea>{HOSTILE}\n")
    typed = editor.input_value()
    shop.notes.write_text("Sales are in yen.\n")

    page.get_by_role("button", name="Save", exact=True).click()

    expect(page.locator(".diff .removed")).to_have_text("-Sales are in yen.")
    expect(editor).to_have_value(typed)
    assert shop.notes.read_text() == "Sales are in yen.\n"
    check_it_suits_everyone(page)
    page.get_by_role("button", name="Save over their edit").click()
    confirm(page, "Save over their edit")
    expect(page.locator(".prose")).to_have_text(typed)
    assert shop.notes.read_text() == typed
    expect(page.locator("main img")).to_have_count(0)


def test_the_keyboard_is_enough_and_hostile_text_stays_text(daemon, page, shop, complaints):
    visit(page, daemon, "/queue")
    editor, keys = page.get_by_label("Prompt for the agent"), page.keyboard
    for count, text in enumerate(("Never mind", HOSTILE), 1):
        tab_to(page, editor)
        keys.insert_text(text)
        tab_to(page, page.get_by_role("button", name="Add to the tray"))
        keys.press("Enter")
        expect(page.locator("#tray-toggle")).to_contain_text(f"{count} to submit")
        expect(editor).to_have_value("")

    for control in ("#tray-toggle", "[aria-label='Remove action 1']"):
        tab_to(page, page.locator(control))
        keys.press("Enter")
    expect(page.locator("#staged pre")).to_have_text([HOSTILE])
    expect(page.locator("#tray-toggle")).to_be_focused()
    tab_to(page, page.locator("#tray-submit"))
    keys.press("Enter")

    row = page.locator(".action").first
    expect(row.locator("pre")).to_have_text(HOSTILE)
    tab_to(page, row.get_by_role("button", name="Withdraw"))
    keys.press("Enter")
    wait_until(lambda: "Withdrawn by cockpit" in row.inner_text())
    row.get_by_role("link").click()
    expect(page.locator("main pre")).to_have_text(HOSTILE)
    expect(page).to_have_title("Action · Emerge")
    assert complaints == []
