"""Runs with and without the model, day by day, and what has been saved."""

import math
from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import Sum
from django.utils import timezone
from pydantic import BaseModel

from pipelines.models import Tally

DAYS, _WEEK = 30, 7
# On each side of a bar, as a part of its day's width.
_MARGIN = 0.15
# A common rule of thumb for code. Emerge has no model's tokenizer.
CHARACTERS_PER_TOKEN = 4


class Day(BaseModel):
    day: date
    with_model: int = 0
    without_model: int = 0


class Saved(BaseModel):
    calls: int
    # Negative where the pipelines ran more slowly than the code that they replaced.
    seconds: float
    characters: int
    tokens_estimate: int


def last_days() -> list[Day]:
    """Oldest first, in UTC, with the days on which nothing ran."""
    days = [timezone.now().date() - timedelta(back) for back in reversed(range(DAYS))]
    counted = Tally.objects.in_bulk(days)
    return [
        Day.model_validate(counted[day], from_attributes=True) if day in counted else Day(day=day)
        for day in days
    ]


def saved() -> Saved:
    total = Tally.objects.aggregate(
        calls=Sum("without_model", default=0),
        ms=Sum("saved_ms", default=0.0),
        characters=Sum("saved_characters", default=0),
    )
    return Saved(
        calls=total["calls"],
        seconds=round(total["ms"] / 1000, 3),
        characters=total["characters"],
        tokens_estimate=round(total["characters"] / CHARACTERS_PER_TOKEN),
    )


@dataclass(frozen=True)
class Bar:
    """In percent of the chart's width and height, from its top left."""

    day: Day
    x: float
    top: float
    # Where the runs with the model end, and those without begin.
    split: float

    @property
    def with_height(self) -> float:
        return round(self.split - self.top, 2)

    @property
    def without_height(self) -> float:
        return round(100 - self.split, 2)


@dataclass(frozen=True)
class Chart:
    days: list[Day]

    @classmethod
    def of(cls, days: list[Day]) -> "Chart":
        """Only the last week, if nothing ran before it."""
        earlier = any(day.with_model or day.without_model for day in days[:-_WEEK])
        return cls(days if earlier else days[-_WEEK:])

    @property
    def middle_day(self) -> date:
        return self.days[len(self.days) // 2].day

    @property
    def bar_width(self) -> float:
        return round(100 / len(self.days) * (1 - 2 * _MARGIN), 2)

    @property
    def with_model(self) -> int:
        return sum(day.with_model for day in self.days)

    @property
    def without_model(self) -> int:
        return sum(day.without_model for day in self.days)

    @property
    def ceiling(self) -> int:
        """A round number above the tallest bar, whose half is round too."""
        tallest = max(10, *(day.with_model + day.without_model for day in self.days))
        step: int = 2 * 10 ** (len(str(tallest - 1)) - 1)
        return math.ceil(tallest / step) * step

    @property
    def middle(self) -> int:
        return self.ceiling // 2

    @property
    def bars(self) -> list[Bar]:
        unit, slot = 100 / self.ceiling, 100 / len(self.days)
        return [
            Bar(
                day,
                x=round((index + _MARGIN) * slot, 2),
                top=round(100 - (day.with_model + day.without_model) * unit, 2),
                split=round(100 - day.without_model * unit, 2),
            )
            for index, day in enumerate(self.days)
            if day.with_model or day.without_model
        ]
