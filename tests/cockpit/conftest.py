import pytest
from playwright.sync_api import expect, sync_playwright

from cockpit import file_scan
from tests.conftest import require
from tests.plugin.session import Session

expect.set_options(timeout=30_000)


@pytest.fixture(autouse=True)
def no_scan_in_this_process(monkeypatch):
    """Its thread could not see into a test's transaction. Daemons still scan."""
    monkeypatch.setattr(file_scan, "latest", file_scan.Scan)


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright keeps an event loop running, under which the ORM refuses."""
    chromium = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def complaints(page):
    """Script errors, failed loads and whatever the content security policy blocked."""
    heard = []
    page.on("console", lambda message: message.type == "error" and heard.append(message.text))
    page.on("pageerror", heard.append)
    return heard


@pytest.fixture
def session(daemon, tmp_path):
    """A Claude Code session on the shared daemon, with a project and a connector of its own."""
    with Session(daemon, tmp_path) as started:
        yield started
