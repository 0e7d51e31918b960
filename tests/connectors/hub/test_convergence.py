"""After any mix of edits, syncs and resolutions both sides agree, and no edit has just vanished."""

import itertools
import json
import random
import re

import pytest

from tests.connectors.hub.team import pipeline

STEPS = 40
NAMES = ["one", "two"]
PARAGRAPHS = "".join(f"Paragraph {number}:\n\n" for number in range(4))


def edits_in(*texts):
    return set(re.findall(r"edit\d+", json.dumps(texts)))


class Story:
    """Each edit leaves a word of its own, which only an explicit choice may discard."""

    def __init__(self, team, seed):
        self.team, self.random = team, random.Random(seed)
        self.words = (f"edit{number}" for number in itertools.count())
        self.made, self.discarded = set(), set()

    def step(self):
        moves = [self.edit_notes] * 4 + [self.edit_pipeline] * 4 + [self.sync] * 4
        moves += [self.resolve] * 3 + [self.approve] * 2 + [self.delete]
        mate, move = self.random.choice(self.team), self.random.choice(moves)
        move(mate)
        print(mate.author, move.__name__, *map(self.results, self.team))

    def word(self):
        self.made.add(word := next(self.words))
        return word

    def sync(self, mate):
        mate.sync()

    def edit_notes(self, mate):
        with mate.offline():
            paragraph = f"Paragraph {self.random.randrange(4)}:"
            mate.notes = (mate.notes or PARAGRAPHS).replace(paragraph, f"{paragraph} {self.word()}")

    def edit_pipeline(self, mate):
        with mate.offline():
            name = self.random.choice(NAMES)
            self.discarded.add(mate.answer(name))
            mate.write(self.word(), name)

    def delete(self, mate):
        with mate.offline():
            name = self.random.choice([*NAMES, "notes"])
            if name == "notes" and mate.notes:
                self.discarded |= edits_in(mate.notes)
                mate.notes = None
            elif mate.states(name) == ["active"]:
                self.discarded.add(mate.answer(name))
                mate.delete(name)

    def approve(self, mate):
        synced = mate.sync()
        disputed = json.dumps([synced["conflicts"], synced["skipped_conflicts"]])
        for name in NAMES:
            if "pending" in mate.states(name) and f"/{name}." not in disputed:
                mate.decide("approve", name)
                mate.set_stage("stable", name)

    def resolve(self, mate, choices=("ours", "theirs", "skip", "merged")):
        mate.sync()
        with mate.offline():
            for conflict in self.conflicts(mate):
                self.settle(mate, conflict, self.random.choice(choices))

    def settle(self, mate, conflict, choice):
        ours, theirs = edits_in(conflict["ours"]), edits_in(conflict["theirs"])
        merged = None
        if choice == "merged" and "NOTES.md" in conflict["draft"]:
            everything = " ".join(sorted(ours | theirs))
            merged = {"NOTES.md": PARAGRAPHS.replace("0:", f"0: {everything}")}
        elif choice == "merged":
            name = next(iter(conflict["draft"])).partition(".")[0]
            pair = pipeline(mate.signature(name), self.word())
            merged = {name + suffix: text for suffix, text in pair.items()}
            self.discarded |= ours | theirs
        elif choice != "skip":
            self.discarded |= theirs - ours if choice == "ours" else ours - theirs
        print(mate.author, "chooses", choice, "of", ours, theirs)
        mate.resolve(choice, conflict, merged=merged)

    def conflicts(self, mate):
        status = mate.status()
        listed = [*status["conflicts"], *status["skipped_conflicts"]]
        named = ({"conflict_id": each["conflict_id"]} for each in listed)
        return [mate.daemon.http.get("/api/hub/conflict", params=one).json() for one in named]

    def results(self, mate):
        return [mate.notes, *(mate.answer(name) for name in NAMES)]


@pytest.mark.parametrize("seed", range(6))
def test_both_sides_agree_and_nothing_vanishes(team, remote, seed):
    story = Story(team, seed)
    alice, bob = team
    alice.notes = PARAGRAPHS
    alice.sync(), bob.sync()

    for _ in range(STEPS):
        story.step()
    alice.sync(), bob.sync(), alice.sync()
    in_sight = edits_in(*([story.results(mate), story.conflicts(mate)] for mate in team))
    assert story.made - story.discarded <= in_sight

    for mate in team * 3:
        story.resolve(mate, choices=("ours", "merged"))
        story.approve(mate)
    notes, *answers = story.results(alice)
    assert story.results(bob) == [notes, *answers]
    assert story.conflicts(alice) == story.conflicts(bob) == []
    assert story.made - story.discarded <= edits_in(notes, answers)
    assert remote.text(f"{bob.connector}/NOTES.md") == notes
    for name, answer in zip(NAMES, answers, strict=True):
        for suffix, text in pipeline(bob.signature(name), answer).items():
            assert remote.text(f"{bob.connector}/pipelines/read/{name}{suffix}") == (
                answer and text
            )
