"""`emerge profile verify` finds what no longer stands."""

import json

from tests.memory.person import BUTTONS, MOCKS, PLAIN, TESTS


def test_each_kind_of_damage_is_a_fault_and_a_message_held_elsewhere_is_none(person):
    def alter(statement, *values):
        person.daemon.sql(statement, *values)

    def faults():
        return {(fault["check"], fault["subject"]) for fault in person.get("/verify")["faults"]}

    assert person.get("/verify")["ok"]
    first = person.has_said().mine()["generation"]
    person.decides("approve", TESTS)
    ids = {each["slug"]: person.rule(each)["rule_id"] for each in (MOCKS, BUTTONS, PLAIN)}
    alter("DELETE FROM memory_message WHERE session = 's-may'")

    sound = person.daemon.cli("profile", "verify")

    assert sound.returncode == 0
    assert "Quotes that stand: 3." in sound.stdout and "not held here: 2." in sound.stdout
    alter("UPDATE memory_message SET text = 'Other words.' WHERE session = 's-feb'")
    alter("UPDATE memory_rule SET status = 'rejected' WHERE rule_id = ?", ids["mocks"])
    alter("UPDATE memory_rule SET text = 'Shout.' WHERE rule_id = ?", ids["plain"])
    alter("UPDATE memory_generation SET content = content || ' ' WHERE digest LIKE ?", f"{first}%")
    assert faults() == {
        ("generation", first),
        ("rule", ids["mocks"]),
        ("rule", ids["plain"]),
        ("quote", ids["buttons"]),
    }
    alter("UPDATE memory_generation SET content = content || ' '")
    assert faults() == {("generation", first), ("generation", person.get()["generation"])}


def test_a_files_quotes_are_looked_for_whatever_their_case_and_spacing(miner, tmp_path):
    file = tmp_path / "you.md"
    honest = (
        '---\ndescription: "This is no quote at all"\n---\n'
        '- On a 27" screen: "RUN the  tests before\n  you tell me", and "too short".\n'
        "> \u201cKeep the buttons\n> flat and grey\u201d\n"
    )
    file.write_text(honest, encoding="utf-8-sig", newline="\r\n")

    done = miner.daemon.cli("profile", "verify", file, "--json")

    assert done.returncode == 0
    assert [(q["line"], q["support"]) for q in json.loads(done.stdout)["quotes"]] == [
        (4, "supported"),
        (6, "single-session"),
    ]
    stricter = miner.daemon.cli("profile", "verify", file, "--min-words", 2)
    assert stricter.returncode == 1
    assert "unsupported" in stricter.stdout and "Found 2 of 3." in stricter.stdout
    assert miner.daemon.cli("profile", "verify", tmp_path / "missing.md").returncode == 2
