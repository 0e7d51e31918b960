from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, confirm, sign_in, visit
from tests.connectors.hub.team import Mate, Remote, pipeline, sharing

NOTES = "# Shop\n\nAmounts are in euros.\n"
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_hub_is_set_up_and_its_conflicts_are_settled(page, complaints, start_daemon, tmp_path):
    remote = Remote(tmp_path)
    alice, bob = (Mate(start_daemon(), name, remote, "shop") for name in ("Alice", "Bob"))
    alice.notes = NOTES
    alice.join(), alice.sync()

    sign_in(page, bob.daemon, "/hub")
    page.get_by_label("Git remote").fill(str(bob.link))
    page.get_by_label("Your name and address").fill("Bob")
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_role("alert")).to_contain_text("Name <mail>")
    page.get_by_label("Your name and address").fill(bob.author)
    page.get_by_role("button", name="Connect").click()
    expect(page.locator("#connector-shop")).to_contain_text("On the hub")
    page.get_by_role("button", name="Share", exact=True).click()
    expect(page.locator("#connector-shop")).to_contain_text("Shared")

    names = ["kept", "taken", "merged"]
    for name in names:
        sharing(alice, bob, name=name)
    with bob.offline():
        for mate, word in ((alice, "hers"), (bob, "his")):
            mate.notes = NOTES.replace("euros", f"{word} {MARKUP}")
            for name in names:
                mate.write(word, name)
        alice.sync()
    page.get_by_role("button", name="Sync now").click()
    expect(page.locator("#conflicts li")).to_have_count(4)
    check_it_suits_everyone(page)

    def compare(name):
        visit(page, bob.daemon, "/hub")
        page.get_by_role("link", name=name).click()
        expect(page.locator("#connection")).to_have_text("Live")

    compare("shop/NOTES.md")
    for side, mate in enumerate((bob, alice)):
        expect(page.locator("th").nth(side)).to_contain_text(mate.author)
        expect(page.locator("th").nth(side).locator("time")).to_be_visible()
    cells = page.locator("tr.differs td:not(.number)")
    expect(cells).to_have_text([f"Amounts are in {word} {MARKUP}." for word in ("his", "hers")])
    check_it_suits_everyone(page)
    page.get_by_role("button", name="Skip").click()
    expect(page.locator("#outcome")).to_contain_text("Skipped")
    page.get_by_role("button", name="Save the merge").click()
    expect(page.get_by_role("alert")).to_contain_text("still has a line")
    page.get_by_role("textbox", name="NOTES.md").fill("# Shop\n\nBoth.\n")
    page.get_by_role("button", name="Save the merge").click()
    expect(page.locator("#outcome")).to_contain_text("Saved the merge")

    compare("read/kept")
    page.get_by_role("button", name="Keep ours").click()
    expect(page.locator("#outcome")).to_contain_text("Kept ours")
    compare("read/taken")
    page.get_by_role("button", name="Take theirs").click()
    expect(page.locator("#outcome")).to_contain_text("once it is approved")
    compare("read/merged")
    page.get_by_role("textbox", name="merged.py").fill(pipeline("", "both")[".py"])
    page.get_by_role("button", name="Save the merge").click()
    expect(page.locator("#outcome")).to_contain_text("Saved the merge")

    assert bob.sync()["conflicts"] == alice.sync()["conflicts"] == []
    assert alice.notes == bob.notes == "# Shop\n\nBoth.\n"
    assert [bob.answer(name) for name in names] == ["his", "his", "both"]
    assert [alice.states(name)[-1] for name in names] == ["pending", "active", "pending"]
    visit(page, bob.daemon, "/hub")
    expect(page.locator("#conflicts")).to_contain_text("None")
    expect(page.locator("#connector-shop")).to_contain_text("1 pipeline to review")
    page.get_by_role("button", name="Leave the hub").click()
    confirm(page, "Leave the hub")
    expect(page.get_by_role("button", name="Connect")).to_be_visible()
    assert [line for line in complaints if "422" not in line] == []
