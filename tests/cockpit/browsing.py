"""What the browser tests share."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def sign_in(page, daemon, path="/"):
    page.goto(daemon.http.post("/api/sign-in-link").json()["link"])
    visit(page, daemon, path)


def visit(page, daemon, path):
    page.goto(daemon.url + path)
    expect(page.locator("#connection")).to_have_text("Live")


def confirm(page, button):
    page.get_by_role("dialog").get_by_role("button", name=button).click()


def check_it_suits_everyone(page):
    """No serious finding of axe-core, light or dark, and nothing wider than a phone."""
    for scheme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        serious = [
            (finding["id"], [node["html"] for node in finding["nodes"]])
            for finding in Axe().run(page).response["violations"]
            if finding["impact"] in ("serious", "critical")
        ]
        assert serious == [], page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
    page.set_viewport_size({"width": 1280, "height": 800})
