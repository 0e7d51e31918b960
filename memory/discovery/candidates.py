"""What a sequence would save, reckoned before the cost of generalising it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from memory.discovery.parameters import Parameter, parameters_of
from memory.discovery.sequences import Occurrence

# A round trip is worth this many characters: the call's wrapping, its result's, and a remark.
ROUND_TRIP = 400
# Until it has one, a routine's signature is taken to be this long.
_SIGNATURE = 25
# What a lone command must save, each time.
_LEAST_SAVING = 10


@dataclass
class Candidate:
    project: str
    # The oldest first.
    occurrences: Sequence[Occurrence]
    trimmed: bool = True

    @cached_property
    def parameters(self) -> list[Parameter]:
        return parameters_of(self.occurrences, trimmed=self.trimmed)

    def args(self, index: int) -> dict[str, str | int]:
        return {parameter.name: parameter.values[index] for parameter in self.parameters}

    @property
    def round_trips(self) -> int:
        return len(self.occurrences) * (len(self.occurrences[0]) - 1)

    @cached_property
    def written(self) -> int:
        return sum(len(use.entry.line) for each in self.occurrences for use in each)

    def characters(self, signature: int = _SIGNATURE) -> int:
        """Those of its calls, less the signature and arguments that would replace them."""
        frame = len(json.dumps({p.name: "" for p in self.parameters}, separators=(",", ":")))
        values = sum(len(str(value)) for p in self.parameters for value in p.values)
        return self.written - values - len(self.occurrences) * (signature + frame)

    @property
    def late(self) -> list[Parameter]:
        """Those that look like ids which an earlier step printed, and no caller knows before."""
        return [p for p in self.parameters if p.step and all(map(_is_an_id, p.values))]

    @property
    def best_score(self) -> float:
        return self.round_trips * ROUND_TRIP + self.written

    def score(self, signature: int = _SIGNATURE) -> float:
        """Nothing if it is not worth a pipeline."""
        characters = self.characters(signature)
        if not self.round_trips and characters < _LEAST_SAVING * len(self.occurrences):
            return 0
        return max(self.round_trips * ROUND_TRIP / (1 + len(self.late)) + characters, 0)


def _is_an_id(value: str | int) -> bool:
    return sum(map(str.isdigit, str(value))) >= 3 and str(value).replace("-", "", 1).isalnum()
