"""The order in which people expect to read a category's labels."""

import calendar
from collections.abc import Sequence

_CYCLES = [
    {name.casefold()[:length]: rank for rank, name in enumerate(names) for length in (3, 4, None)}
    for names in (calendar.month_name[1:], calendar.day_name[:])
]


def reading_order(labels: Sequence[object]) -> list[int]:
    """The labels' positions: months and weekdays as in the calendar, all else as it is.

    A model lists them alphabetically, since that is how its library coded them.
    """
    order, words = range(len(labels)), [str(label).casefold().strip(". ") for label in labels]
    for ranks in _CYCLES:
        if sum(word in ranks for word in words) > len(words) / 2:
            return sorted(order, key=lambda place: ranks.get(words[place], len(ranks)))
    return list(order)


def in_reading_order[T](labels: Sequence[T]) -> list[T]:
    """The labels themselves, in `reading_order`."""
    return [labels[place] for place in reading_order(labels)]
