"""Live updates, signing in, and the Audit, Jobs, Settings and API screens, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, sign_in, visit
from tests.cockpit.seeding import seed, set_thresholds
from tests.daemon import EMERGE, Daemon
from tests.emerge_site.people import PASSWORD, new_user

HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>{0}'


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """These tests change the settings, and restart it."""
    with Daemon(tmp_path_factory.mktemp("live")) as own:
        seed(
            own,
            f"""
            text = {HOSTILE!r}
            for number in range(45):
                events.record("intent_frozen", subject=f"shop.read.r{{number}}", actor="ann")
            events.record("synthesis_needed", subject=text, actor=text, reason=text)
            jobs.enqueue("synthesis", key="shop.read.sales", payload={{"reason": text}})
            for key in ("north", text):
                jobs.enqueue("export", key=key, payload={{"to": text}}, max_attempts=1)
                jobs.fail(jobs.claim(["export"]), text)
            """,
        )
        yield own


def with_password(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def thresholds(daemon):
    return daemon.http.get("/api/settings").json()["settings"]["policy"]


def test_an_update_keeps_focus_and_half_typed_text(page, daemon, complaints):
    sign_in(page, daemon, "/settings")
    box = page.get_by_label("Attempts for a trial")
    box.fill("half typ")
    page.keyboard.press("Shift+ArrowLeft")
    page.evaluate("document.querySelector('h1').textContent = 'Before'")

    set_thresholds(daemon, promote_min_attempts=6)

    expect(page.locator("h1")).to_have_text("Settings")
    expect(box).to_be_focused()
    state = box.evaluate("box => [box.value, box.selectionStart, box.selectionEnd]")
    assert state == ["half typ", 7, 8]
    assert complaints == []


def test_new_rows_above_move_neither_what_is_being_read_nor_the_focus(page, daemon):
    sign_in(page, daemon, "/audit")
    link = page.get_by_role("link", name="shop.read.r25")
    link.evaluate("link => { link.focus(); link.scrollIntoView({block: 'center'}) }")
    top = link.bounding_box()["y"]

    set_thresholds(daemon, window_size=41)

    expect(page.get_by_text("Recent runs that count: 41")).to_be_attached()
    expect(link).to_be_focused()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_an_update_keeps_selected_text_and_what_was_unfolded(page, daemon):
    sign_in(page, daemon, "/jobs")
    row = page.locator("li", has_text="shop.read.sales")
    row.get_by_text("Payload").click()
    row.locator("kbd").select_text()

    seed(daemon, "jobs.enqueue('export', key='newcomer'); events.record('intent_frozen')")

    expect(page.get_by_text("newcomer")).to_be_visible()
    expect(row.locator("pre")).to_be_visible()
    assert page.evaluate("String(getSelection())") == "connector://shop/synthesis"


def test_a_hidden_tab_fetches_nothing_and_then_catches_up_at_one_go(page, daemon):
    sign_in(page, daemon, "/jobs")
    with page.expect_websocket() as opened:
        visit(page, daemon, "/audit")
    hide = (
        "hidden => Object.defineProperty(document, 'hidden', {value: hidden, configurable: true})"
    )
    page.evaluate(f"{hide} && null", True)
    fetched = []
    page.on("request", lambda request: request.resource_type == "fetch" and fetched.append(request))

    for size in range(50, 60):
        with opened.value.expect_event("framereceived"):
            set_thresholds(daemon, window_size=size)
    assert fetched == []

    page.evaluate(f"{hide} && document.dispatchEvent(new Event('visibilitychange'))", False)
    expect(page.get_by_text("Recent runs that count: 59")).to_be_visible()
    assert len(fetched) <= 2


def test_a_quiet_page_still_refreshes_twice_a_minute(page, daemon):
    page.clock.install()
    sign_in(page, daemon, "/settings")
    page.evaluate("document.querySelector('h1').textContent = 'Aged'")

    page.clock.fast_forward(20_000)
    expect(page.locator("h1")).to_have_text("Aged")
    page.clock.fast_forward(11_000)

    expect(page.locator("h1")).to_have_text("Settings", timeout=5_000)


def test_a_page_says_when_it_is_offline_and_catches_up_after_a_restart(page, daemon):
    sign_in(page, daemon, "/audit")
    page.evaluate("window.neverReloaded = true")

    daemon.kill()
    expect(page.locator("#connection.bad")).to_have_text("Offline")
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    seed(daemon, "events.record('intent_deleted', subject='shop.read.meanwhile')")
    daemon.start(command=(EMERGE, "serve", "--port", str(daemon.port)))

    expect(page.get_by_text("shop.read.meanwhile")).to_be_visible()
    expect(page.locator("#connection.good")).to_have_text("Live")
    expect(page.locator("#stale")).to_be_hidden()
    assert page.evaluate("window.neverReloaded")


def test_a_new_password_leads_an_open_page_to_sign_in_and_then_back(page, daemon):
    name = new_user(daemon, staff=True)
    page.goto(f"{daemon.url}/audit?actor=ann")
    with_password(page, name)
    expect(page.locator("#connection")).to_have_text("Live")

    daemon.http.post("/api/users/password", json={"name": name, "password": "quince by the river"})

    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    with_password(page, name)
    expect(page.get_by_role("alert")).to_have_text("That name and password do not match.")
    expect(page.get_by_label("Name")).to_have_value(name)
    check_it_suits_everyone(page)
    with_password(page, name, "quince by the river")
    expect(page).to_have_url(f"{daemon.url}/audit?actor=ann")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_viewer_is_offered_no_change_and_is_refused_one_from_an_old_page(page, daemon):
    sign_in(page, daemon, "/settings")
    other = page.context.new_page()
    page.get_by_label("Attempts for a trial").fill("77")
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true}) && null")
    visit(other, daemon, "/jobs")
    other.get_by_role("button", name="Sign out").click()
    name = new_user(daemon, staff=False)
    other.goto(f"{daemon.url}/jobs")
    with_password(other, name)

    expect(other.get_by_text("View only")).to_be_visible()
    expect(other.get_by_role("heading", name="Needs you")).to_be_visible()
    expect(other.get_by_role("button", name="Retry")).to_have_count(0)
    visit(other, daemon, "/settings")
    expect(other.locator("#settings :is(input, button):enabled")).to_have_count(0)
    page.get_by_role("button", name="Save changes").click()
    expect(page.locator("#toasts")).to_contain_text(f"{name} can look, but not change")
    assert thresholds(daemon)["promote_min_attempts"] != 77


def test_settings_keep_a_mistake_name_it_and_save_only_what_changed(page, daemon):
    sign_in(page, daemon, "/settings")
    attempts = page.get_by_label("Attempts for a trial")
    page.get_by_label("Success for a trial").fill("57.5")
    page.get_by_label("Require approval").check()
    attempts.fill("a few")
    set_thresholds(daemon, stable_min_attempts=99)
    attempts.press("Enter")

    expect(page.locator("#toasts")).to_contain_text("Correct “Attempts for a trial”")
    expect(attempts).to_have_value("a few")
    expect(attempts).to_be_focused()
    expect(page.get_by_text("Give a whole number from 1 to 10,000.")).to_be_visible()
    check_it_suits_everyone(page)
    attempts.fill("3")
    attempts.press("Enter")

    expect(page.locator("#toasts")).to_contain_text("Saved")
    expect(page.get_by_label("Attempts to be proven")).to_have_value("99")
    changed, approval = daemon.http.get("/api/audit?limit=2").json()["events"]
    saved = {"promote_min_attempts": 3, "promote_min_success_rate": 0.575}
    assert (changed["data"]["changes"], approval["kind"]) == (saved, "approval_required")
    set_thresholds(daemon, promote_min_attempts=4)
    expect(attempts).to_have_value("4")


def test_a_dead_job_is_retried_and_a_synthesis_job_is_explained(page, daemon, complaints):
    sign_in(page, daemon, "/jobs")
    expect(page.locator("li", has_text="shop.read.sales")).to_contain_text("Waiting for the agent")

    page.locator("li", has_text="north").get_by_role("button", name="Retry").press("Enter")

    expect(page.locator("#jobs li", has_text="north")).to_contain_text("Queued")
    page.get_by_label("State").select_option("Dead")
    expect(page).to_have_url(f"{daemon.url}/jobs?state=dead")
    expect(page.locator("li.job")).to_have_count(1)
    assert complaints == []


def test_audit_filters_and_pages_are_kept_in_the_address(page, daemon):
    sign_in(page, daemon, "/audit")
    page.get_by_label("Who").fill("ann")
    expect(page.locator("tbody tr").first).to_contain_text("Froze shop.read.r44")
    page.get_by_role("link", name="Older").click()

    expect(page.locator("tbody tr")).to_have_count(5)
    expect(page.get_by_label("Who")).to_have_value("ann")


@pytest.mark.parametrize("address", ["/jobs", "/audit?kind=synthesis_needed"])
def test_hostile_text_stays_text_through_an_update(page, daemon, complaints, address):
    sign_in(page, daemon, address)
    page.evaluate("document.querySelector('main').replaceChildren()")

    set_thresholds(daemon, window_size=20)

    expect(page.locator("main")).to_contain_text(HOSTILE)
    expect(page.locator("main :is(img, script)")).to_have_count(0)
    check_it_suits_everyone(page)
    assert complaints == []


def test_the_api_docs_work_with_nothing_from_elsewhere(page, daemon, complaints):
    sign_in(page, daemon, "/settings")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.get_by_role("link", name="API docs").click()

    route = page.locator(".opblock-post", has_text="/api/settings")
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    route.locator("textarea").fill('{"policy": {"window_size": 33}}')
    route.get_by_role("button", name="Execute").click()

    expect(route.locator(".live-responses-table")).to_contain_text('"window_size": 33')
    assert thresholds(daemon)["window_size"] == 33
    assert [url for url in fetched if not url.startswith((daemon.url, "data:", "blob:"))] == []
    assert complaints == []
