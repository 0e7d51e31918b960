"""The manual's links lead somewhere, and what it tells a newcomer to type works."""

import os
import re
import sys
from pathlib import Path

from tests.daemon import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links_in(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_page_and_a_heading():
    broken = [
        f"{page.name} -> {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]

    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES

    assert set(others) <= {target for target, _ in links_in(readme)}


def test_the_first_pipeline_runs_as_it_is_typed(start_daemon):
    typed = re.search(r"```sh\n(.*?)```", (REPOSITORY / "docs/pipelines.md").read_text(), re.DOTALL)
    daemon = start_daemon(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")

    done = daemon.run("sh", "-ec", typed[1].replace("~/.emerge", '"$EMERGE_HOME"'))

    assert "Hello, Ada" in done.stdout, done.stderr
