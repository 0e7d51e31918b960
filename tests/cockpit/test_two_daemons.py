"""Browsers share their cookies between the ports of one host."""

import re

from playwright.sync_api import expect

# The title begins with a count when anything needs the person.
OVERVIEW = re.compile(r"^(\(\d+\) )?Overview · Emerge$")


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
        expect(unguarded).to_have_title(OVERVIEW)
        unguarded.evaluate(post, other.url)
    assert other.http.get("/api/settings").json()["settings"]["policy"]["window_size"] == 20

    page.goto(daemon.url)
    expect(page).to_have_title(OVERVIEW)
    page.goto(other.url)
    expect(page).to_have_title(OVERVIEW)
