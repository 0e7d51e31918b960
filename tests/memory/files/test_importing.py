"""An existing profile becomes candidates, and nothing more."""

import json
import re

import pytest

from memory import marks
from tests.memory.person import MOCKS

YOU = """---
name: emulo-work-profile
description: How I work
---
# You

Some words first.

- Commit in small steps, each with a green build.
  - Action: Split a change that touches two subjects.
  - Evidence: "small commits please"
- Name files for their subject.
"""
RULES = [
    (
        "Commit in small steps, each with a green build.",
        "Split a change that touches two subjects.",
    ),
    ("Name files for their subject.", ""),
]


def imported(person, text, name="/notes/you.md"):
    reply = person.post("/import", files=[{"path": name, "text": text}])
    return reply | {"rules": sorted(reply["added"] + reply["known"], key=lambda r: r["line"])}


def test_imported_rules_wait_unverified_and_a_no_to_one_sticks(person, tmp_path):
    (file := tmp_path / "you.md").write_text(YOU)

    done = person.daemon.cli("profile", "import", file)

    assert "2 added, 0 known, 2 skipped." in done.stdout
    assert re.findall(r"line (\d+): skipped", done.stdout) == ["7", "11"]
    rule = person.rule(RULES[0][0])
    assert (rule["status"], rule["origin"], rule["quotes"]) == ("pending", "imported", [])
    assert "unverified" in rule["review"]["reasons"][0]
    assert person.get()["generation"] == ""

    person.decides("approve", RULES[0][0])
    person.decides("reject", RULES[1][0])
    again = json.loads(person.daemon.cli("profile", "import", file, file, "--json").stdout)

    assert again["added"] == []
    assert [rule["status"] for rule in again["known"]] == ["active", "rejected"] * 2
    assert f"{RULES[0][0]} (weak evidence: no quote; approved)" in person.loaded()
    assert RULES[1][0] not in person.loaded()
    person.post("/install", target="agents")
    person.post("/uninstall", target="agents")
    audit = person.daemon.http.get("/api/audit").text
    for kind in ("profile_imported", "profile_installed", "profile_uninstalled"):
        assert kind in audit
    assert "small steps" not in audit


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + YOU.replace("\n", "\r\n"),
        YOU.replace("steps, each", "steps,\n  each").replace("that touches", "that\ntouches"),
        YOU.replace("\n- ", "\n1. ").replace("\n  - ", "\n   * "),
        YOU.replace("\n- ", "\n\u2022 ").replace("\n  - ", "\n\t\u25e6 "),
        YOU.replace("  - Action:", "  **Action:**").replace("- Name", "- [x] Name"),
        YOU.replace("\n  - Action:", " Action:"),
        YOU.replace("\n  - ", "\n- "),
        f"- Not this one.\n\n{marks.BLOCK_START}\n{YOU.partition('# You')[2]}{marks.BLOCK_END}\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(miner, text):
    assert [(r["text"], r["implication"]) for r in imported(miner, text)["rules"]] == RULES


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("you-designer.md", "## Work\n- Margins are wide.", [("design", "")]),
        ("SKILL.md", "---\nname: emulo-video-profile\n---\n- Cut on the beat.", [("video", "")]),
        (
            "you-writer.md",
            "## Voice laws\n- No hype.\n## Casual register\n### Chat\n- Lower case is fine.\n"
            "## Professional register\n- Lead with the result.",
            [("write", "shared"), ("write", "casual"), ("write", "professional")],
        ),
        (
            "notes.md",
            "## Design rules\n- One accent colour.\n## API design\n- Version each route.",
            [("design", ""), ("work", "")],
        ),
    ],
)
def test_the_domain_comes_from_front_matter_the_name_or_a_heading(miner, name, text, expected):
    assert [(r["domain"], r["voice"]) for r in imported(miner, text, name)["rules"]] == expected


def test_an_item_keeps_the_words_above_it_that_give_it_its_meaning(miner):
    text = "- Never:\n  - squash merges\n\nWhen on call:\n- Write it down.\n## Don'ts\n- Force push"

    assert [rule["text"] for rule in imported(miner, text)["rules"]] == [
        "Never: squash merges",
        "When on call: Write it down.",
        "Don'ts: Force push",
    ]


@pytest.mark.parametrize(
    "above", ["## Do's and Don'ts", "## In general", "## Do not\n### Instead", "# Never\n## Always"]
)
def test_a_heading_that_is_not_about_an_item_does_not_turn_it_round(miner, above):
    assert imported(miner, f"{above}\n- Use pnpm.")["rules"][0]["text"] == "Use pnpm."


def test_our_own_copy_reads_back_as_the_rules_that_it_was_made_from(miner, tmp_path):
    miner.post("/install", target="cursor", folder=str(tmp_path))
    text = (tmp_path / ".cursor/rules/you.mdc").read_text()

    reply = imported(miner, text)

    assert f"{MOCKS['text']} (weak evidence" in text
    assert (reply["added"], reply["skipped"], len(reply["known"])) == ([], [], 4)


def test_a_rule_of_one_project_is_not_widened_to_all(miner):
    imported(miner, "- Deploy on Tuesdays. (in this project; weak evidence: one session; approved)")

    assert miner.rule("Deploy on Tuesdays.")["project"] == "/notes"


def test_a_secret_is_never_stored(miner):
    token = "ghp_" + "a1B2" * 9

    reply = imported(miner, f"- Sign in as the bot.\n  - Action: Use {token}.\n- {'Long ' * 101}")

    assert reply["rules"][0]["implication"] == "Use [REDACTED:token]."
    assert [(each["line"], "over 500" in each["reason"]) for each in reply["skipped"]] == [
        (3, True)
    ]
    assert not any(token.encode() in f.read_bytes() for f in miner.daemon.home.glob("emerge.sql*"))


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"- One.\n- Caf\xe9.", "line 2: not UTF-8"),
        ("- One.".encode("utf-16-le"), "UTF-16"),
        (b"Only prose.", "holds no rule"),
    ],
)
def test_one_bad_file_stops_the_import_in_one_line(miner, tmp_path, data, problem):
    (good := tmp_path / "good.md").write_text("- Nothing of this is kept.")
    (bad := tmp_path / "bad.md").write_bytes(data)

    done = miner.daemon.cli("profile", "import", good, bad)

    (line,) = done.stderr.splitlines()
    assert (done.returncode, "bad.md" in line, problem in line) == (1, True, True)
    assert "Nothing of this" not in str(miner.rules())
