import pytest
from playwright.sync_api import expect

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
