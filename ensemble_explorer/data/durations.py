"""Durations and times of day, as seconds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..support.numbers import Floats

_CLOCK = (
    r"(?i)^(?P<sign>-?)(?:(?P<days>\d+)(?: ?d(?:ays?)?,? ))?(?P<first>\d{1,5})"
    r"(?:[:.](?P<second>[0-5]\d)[:.](?P<third>[0-5]\d)|:(?P<last>[0-5]\d))"
    r"(?P<fraction>[.,]\d+)? ?(?P<half>[ap]m)?$"
)
_SPELLED = (
    r"^(?:\d{1,5}(?:\.\d+)? ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms) ?)+$"
)
_ISO = r"^P(?:\d{1,5}D)?(?:T(?:\d{1,5}[HM]|\d{1,5}(?:\.\d+)?S)+)?$"
# Other ways to write the above, each with its plain form.
_RESPELLINGS = (
    (r"^(-?)(\d+):(\d\d[.,]\d+)$", r"\10:\2:\3"),
    (r"^(-?0):(\d:)", r"\1:0\2"),
    (r"^(-?\d+)\.(\d\d:\d\d:\d\d)", r"\1d \2"),
    (r"^(\d+) ?[hH] ?([0-5]\d)$", r"\1:\2"),
    (r"(\pL)(?:,| and|, and) (\d+ ?\pL)", r"\1 \2"),
)


def seconds(text: pa.Array) -> Floats:
    """Cells such as 01:25:00, 18.00.00, 6:30 pm or 1h 25min; NaN for any other.

    Two parts are hours and minutes, unless a fraction shows that they end in seconds.
    """
    for spelling, plain in _RESPELLINGS:
        text = pc.replace_substring_regex(text, spelling, plain)
    # Alone, 10M is as likely ten million.
    text = pc.if_else(pc.match_substring_regex(text, r"^\d+ ?\pL+ ?\d"), pc.ascii_lower(text), text)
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
