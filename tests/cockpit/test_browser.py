import pytest
from playwright.sync_api import expect

from tests.agent import Agent
from tests.cockpit.seeding import seed, set_thresholds


@pytest.fixture
def complaints(page):
    """Script errors, failed loads and whatever the content security policy blocked."""
    heard = []
    page.on("console", lambda message: message.type == "error" and heard.append(message.text))
    page.on("pageerror", heard.append)
    return heard


def test_a_new_user_signs_in_and_watches_an_intent_move(page, complaints, start_daemon):
    daemon = start_daemon()
    page.goto(daemon.url)
    expect(page.locator("main")).to_contain_text("emerge open")

    page.goto(daemon.sign_in_link)
    expect(page.locator("main")).to_contain_text(f"{daemon.url}/mcp")
    expect(page.locator("main")).to_contain_text("emerge demo")
    expect(page.get_by_role("status")).to_have_text("Live")
    assert daemon.token not in page.content()

    seed(daemon, "attempt('shop.read.sales', '+++', '<b>Sales</b> by region')")
    set_thresholds(daemon, promote_min_attempts=4)
    row = page.get_by_role("row", name="shop.read.sales")
    expect(row).to_contain_text("Learning explore")
    expect(row).to_contain_text("Needs 1 more attempt")
    expect(row).to_contain_text("<b>Sales</b> by region")

    set_thresholds(daemon, promote_min_attempts=3)
    expect(row).to_contain_text("On trial canary")
    assert complaints == []


def test_many_intents_are_paged_and_fit_a_phone(page, start_daemon):
    daemon = start_daemon()
    seed(daemon, "for n in range(30): attempt(f'shop.read.n{n}_' + 'long' * 30, '+')")
    page.set_viewport_size({"width": 390, "height": 800})

    page.goto(daemon.sign_in_link)
    expect(page.locator("tbody tr")).to_have_count(25)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody tr")).to_have_count(5)
    set_thresholds(daemon, promote_min_attempts=1)
    expect(page.locator("tbody tr").last).to_contain_text("On trial")
    expect(page.locator("tbody tr")).to_have_count(5)


def test_a_browser_stays_signed_in_to_two_daemons_that_cannot_call_each_other(
    page, daemon, start_daemon
):
    other = start_daemon()
    page.goto(daemon.cli("open", "--no-browser").stdout.strip())
    page.goto(other.sign_in_link)
    post = """url => fetch(url + "/api/settings", {
        method: "POST", mode: "no-cors", credentials: "include",
        body: '{"policy": {"window_size": 7}}',
    }).then(response => response.status, () => 0)"""

    with page.context.browser.new_context(
        storage_state=page.context.storage_state(), bypass_csp=True
    ) as context:
        unguarded = context.new_page()
        unguarded.goto(daemon.url)
        expect(unguarded).to_have_title("Intents · Emerge")
        unguarded.evaluate(post, other.url)
    assert other.http.get("/api/settings").json()["settings"]["policy"]["window_size"] == 20

    assert page.evaluate(post, other.url) == 200


def test_the_page_follows_a_pipeline_live_and_its_commands_clear_what_needs_a_person(
    page, complaints, start_daemon
):
    daemon, note = start_daemon(), "shop.write.note"
    page.goto(daemon.sign_in_link)
    row, needs = page.get_by_role("row", name=note), page.get_by_role("region", name="Needs you")
    code = (
        "import os\ntext = {!r}\nwith open('notes', 'a') as notes:\n    notes.write(text)\n"
        "if len(text) > 5:\n    os._exit(1)\n__action = {{'ok': True}}"
    )
    with Agent(daemon) as agent:
        agent.exec(code.format("one"), note)
        expect(row).to_contain_text("No pipeline yet")
        for text in ("two", "three", "four", "five"):
            agent.exec(code.format(text), note)
        expect(row).to_contain_text("Runs without the model")
        expect(needs).to_have_count(0)
        for text in ("<b>six</b>", "<b>seven</b>"):
            agent.fails("icc_run", intent_signature=note, args={"text": text})

    expect(needs).to_contain_text('text="<b>six</b>"')
    expect(row).to_contain_text("Suspended")
    expect(needs.locator("kbd")).to_have_count(3)
    for command in needs.locator("kbd").all_inner_texts():
        assert daemon.cli(*command.split()[1:]).returncode == 0
    expect(needs).to_have_count(0)
    assert complaints == []
