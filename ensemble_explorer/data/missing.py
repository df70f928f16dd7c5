"""The ways in which people write that a value is missing."""

MARKERS = (
    *("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)

_WORDS = ("none", "nil", "unknown", "missing", "na", "n.a.", "n.d.", "n/d", "nd", "k.a.")

# Among numbers or dates these mean missing too, but among labels they may be one.
WEAK_MARKERS = (
    *(spelling for word in _WORDS for spelling in (word, word.title(), word.upper())),
    *("-", "--", "---", "–", "—", ".", "..", "..."),
)
