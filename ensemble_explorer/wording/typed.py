"""Reading what a visitor types. A field accepts whatever the page itself prints."""

import re

from ..model.ensemble import Model
from ..model.expressions import quote_name
from ..model.features import Feature, Value
from ..model.outputs import Output
from ..support.errors import DataError
from ..support.numbers import format_number

# Only commas that group thousands: "1,5" and "0,125" may be decimals, and are refused.
_GROUPED = r"(?<![\w.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])"
_EXPONENTS = {"k": "e3", "M": "e6", "bn": "e9"}


def typed(number: float | None) -> str:
    """A number as it stands in a field."""
    return "" if number is None else format_number(number, 10).replace(",", "")


def read_number(text: str, unit: str = "") -> float | None:
    """A number such as "−19,598 kg" or "250k"; None for an empty field."""
    if not (given := text.strip()):
        return None
    plain = given.removesuffix(unit).strip().replace("−", "-").replace("∞", "inf")
    plain = re.sub(_GROUPED, lambda found: found[0].replace(",", ""), plain)
    try:
        return float(re.sub(r"(?<=\d)(k|M|bn)$", lambda found: _EXPONENTS[found[0]], plain))
    except ValueError:
        raise DataError(f"This field needs a number such as 1234.5, not {given!r}.") from None


def read_value(feature: Feature, text: str) -> Value:
    """A feature's value from its label, or its number and unit; None for missing."""
    if text in feature.levels:
        return text
    for code, label in feature.value_labels.items():
        if label.casefold() == text.strip().casefold():
            return code
    if text.strip().casefold() in ("", "missing", "n/a"):
        return None
    return text.strip() if feature.levels else read_number(text, feature.unit)


def typed_prediction(output: Output, prediction: float | None) -> str:
    """A prediction as it stands in a field; a chance is a percentage."""
    return typed(prediction and prediction * (100 if output.probability else 1))


def read_prediction(output: Output, text: str) -> float | None:
    """The reverse of `typed_prediction`, and of `Output.format`."""
    number = read_number(text, "%" if output.probability else output.unit)
    if number is None or not output.probability:
        return number
    if not 0 <= number <= 100:
        raise DataError(f"A chance lies between 0 and 100%, not at {number:g}%.")
    return number / 100


def read_formula(model: Model, text: str) -> str:
    """A relation or formula with the page's titles and numbers, as the parser needs it."""
    things: list[Feature | Output] = [*model.output_info, *model.features]
    names = {thing.name for thing in things}
    by_title = {thing.title.casefold(): thing.name for thing in things}
    # The longest first, or "Slag" would be found within "Slag ratio".
    words = sorted({*names, *(thing.title for thing in things)}, key=len, reverse=True)
    # A name such as "2" or "-" must be quoted, to tell it from arithmetic.
    bare = "|".join(re.escape(word) for word in words if re.search(r"[^\W\d]", word)) or "(?!)"
    pattern = (
        rf"""(?P<label>"[^"]*"|'[^']*')|`(?P<quoted>(?:[^`]|``)+)`"""
        rf"|(?<![\w.])(?P<bare>{bare})(?![\w.])|(?P<number>{_GROUPED})"
    )

    def respell(found: re.Match[str]) -> str:
        if found["number"]:
            return found[0].replace(",", "")
        word = found["bare"] or (found["quoted"] or "").replace("``", "`")
        name = word if word in names else by_title.get(word.casefold())
        return found[0] if name is None else quote_name(name)

    return re.sub(pattern, respell, text.strip(), flags=re.IGNORECASE)
