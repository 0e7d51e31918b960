"""The Notes screen, in Chromium."""

import json

from playwright.sync_api import expect

from tests.cockpit.browsing import check_it_suits_everyone, confirm, sign_in, visit
from tests.memory.evolution.project import Project

MARKUP = "Lesson: <img src=x onerror=alert(1)> is text"


def test_a_person_searches_edits_and_deletes_notes_and_replays_a_dead_letter(
    page, start_daemon, tmp_path
):
    project = Project(daemon := start_daemon(), tmp_path)
    sign_in(page, daemon, "/notes")
    expect(page.locator("#no-notes")).to_contain_text("emerge evolve")

    project.take(current_goal="Ship it", done=[MARKUP, "Weights are in grams"], blockers=["Frozen"])
    expect(page.locator("#notes li")).to_have_count(3)
    expect(page.locator("#notes")).to_contain_text(MARKUP)
    check_it_suits_everyone(page)

    visit(page, daemon, "/notes?q=gram")
    page.get_by_role("link", name="Edit").click()
    page.locator("#id_text").fill(MARKUP)
    page.locator("#save-note").click()
    expect(page.locator("#edit-form")).to_contain_text("says that already")
    page.locator("#id_text").fill("Weights are in kilos")
    page.locator("#save-note").click()
    expect(page.locator("#note")).to_contain_text("Weights are in kilos")
    check_it_suits_everyone(page)

    visit(page, daemon, "/notes?scope=feedback")
    page.get_by_role("button", name="Delete").click()
    confirm(page, "Delete")
    expect(page.locator("#no-notes")).to_be_visible()
    assert set(project.notes()) == {MARKUP, "Weights are in kilos"}

    broken = project.archive(done=7)
    project.call("/evolve/enqueue", {})
    while project.tasks()[0]["status"] != "dead":
        project.call("/evolve/work", {})
    visit(page, daemon, "/notes/tasks")
    page.get_by_role("link", name="See the dead letters").click()
    expect(page.locator("#tasks")).to_contain_text("state.done")
    check_it_suits_everyone(page)
    broken.write_text(json.dumps({"archive_id": "a", "state": {"done": ["Mended"]}}))
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("#no-tasks")).to_be_visible()
    project.settle()
    assert "Mended" in project.notes()
