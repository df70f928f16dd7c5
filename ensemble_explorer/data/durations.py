"""Durations and times of day, as seconds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..support.numbers import Floats

_CLOCK = (
    r"(?i)^(?P<sign>-?)(?:(?P<days>\d+) days?,? )?(?P<first>\d{1,5})"
    r"(?:[:.](?P<second>[0-5]\d)[:.](?P<third>[0-5]\d)|:(?P<last>[0-5]\d))"
    r"(?P<fraction>[.,]\d+)? ?(?P<half>[ap]m)?$"
)
_SHORT_WITH_FRACTION = r"^(-?)(\d+):(\d\d[.,]\d+)$"
_SPELLED = (
    r"^(?:\d{1,5}(?:\.\d+)? ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms) ?)+$"
)
_ISO = r"^P(?:\d{1,5}D)?(?:T(?:\d{1,5}[HMS])+)?$"


def seconds(text: pa.Array) -> Floats:
    """Cells such as 01:25:00, 18.00.00, 6:30 pm or 1h 25min; NaN for any other.

    Two parts are hours and minutes, unless a fraction shows that they end in seconds.
    """
    text = pc.replace_substring_regex(text, _SHORT_WITH_FRACTION, r"\10:\2:\3")
    text = pc.replace_substring_regex(text, r"^(-?0):(\d:)", r"\1:0\2")
    parts = pc.extract_regex(text, _CLOCK)

    def part(name: str) -> Floats:
        figures = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
        figures = pc.binary_join_element_wise("0", figures, "")
        return figures.cast(pa.float64()).to_numpy(zero_copy_only=False)

    half, sign = (pc.struct_field(parts, name).fill_null("") for name in ("half", "sign"))
    halves = pc.ascii_lower(half).to_numpy(zero_copy_only=False)
    hours = np.where(halves == "", part("first"), part("first") % 12 + 12 * (halves == "pm"))
    minutes = (part("days") * 24 + hours) * 60 + part("second") + part("last")
    total = minutes * 60 + part("third") + part("fraction")
    total[sign.to_numpy(zero_copy_only=False) == "-"] *= -1
    spelled = pc.match_substring_regex(text, f"{_SPELLED}|{_ISO}")
    if spelled.true_count:
        words = pc.replace_substring_regex(text.filter(spelled), r"(hr|min|sec)s", r"\1")
        lengths = pd.to_timedelta(
            pc.replace_substring_regex(words, r"(\d ?)d(\b|\d)", r"\1D\2").to_pylist(),
            errors="coerce",
        )
        total[spelled.to_numpy(zero_copy_only=False)] = lengths.total_seconds()
    return total
