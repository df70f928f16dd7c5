"""Telling when two labels are the same one."""

from .features import Value


def label_key(label: Value) -> str | float:
    """What is left of a label after a trip through a CSV file: 1, "1" and 1.0 are the same."""
    text = str(label).strip()
    if text.casefold() in ("true", "false"):
        return float(text.casefold() == "true")
    try:
        number = float(text)
    except ValueError:
        return text
    return number if abs(number) < 2**53 else text
