import pytest
from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, sign_in, visit
from tests.daemon import Daemon
from tests.memory.suggestions.past import ARCHIVE, Past

MARKUP = ["jq -r '.[\"<img src=x onerror=alert(1)>\"]' pages/{}.json", "sha256sum pages/{}.json"]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("suggestions")) as own:
        yield own


def test_a_newcomer_is_led_from_the_empty_overview_to_a_pipeline(page, complaints, daemon):
    past = Past(daemon)
    past.repeat()
    past.repeat(ARCHIVE)
    past.repeat(MARKUP)
    sign_in(page, daemon)

    page.get_by_role("link", name="See suggestions").click()
    expect(page.locator("#none")).to_contain_text("Find the work that your agents repeat")
    page.get_by_role("button", name="Read the logs now").click()
    cards = page.locator("article")
    expect(cards).to_have_count(3)
    expect(cards.filter(has_text="<img src=x").locator("img")).to_have_count(0)
    page.get_by_role("button", name="Turn on").click()
    expect(page.locator("#rerun .state")).to_have_text("On")
    check_it_suits_everyone(page)

    write = cards.filter(has_text="mkdir")
    expect(write.locator("h2 .state")).to_have_text("Write")
    write.get_by_role("button", name="Dismiss").click()
    expect(cards).to_have_count(2)
    visit(page, daemon, "/suggestions?show=dismissed")
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("#none")).to_be_visible()

    visit(page, daemon, "/")
    expect(page.locator("#suggestions")).to_contain_text("3 suggestions")
    page.locator("#suggestions").get_by_role("link").click()
    cards.filter(has_text="shipping.log").get_by_role("link", name="Adopt").click()
    assert complaints == []
    page.get_by_label("Signature").fill("trace")
    page.get_by_role("button", name="Adopt").click()
    expect(page.locator("#adopt-form")).to_contain_text("it needs three parts")
    check_it_suits_everyone(page)
    page.get_by_label("Signature").fill("shop.read.trace")
    page.get_by_role("button", name="Adopt").click()
    page.get_by_role("link", name="Open the intent").click()

    expect(page.locator("main")).to_contain_text("Proven")
    expect(page.locator("main")).to_contain_text("Found in the logs")
