"""How good a model is and what it leans on, in words."""

from collections.abc import Sequence

import numpy as np

from ..analysis.evaluation import Evaluation
from ..analysis.importance import Importance
from ..model.held_out import HeldOut
from ..model.outputs import Output
from ..support.accounts import Account, Table
from ..support.numbers import format_number
from .phrases import counted

_NAMED_INPUTS = 3


def amount(output: Output, size: float) -> str:
    """The size of a change of prediction, with its unit."""
    if output.probability:
        return f"{format_number(100 * size, 3)} points"
    return f"{format_number(size, 3)} {output.unit}".rstrip()


def percent(share: float) -> str:
    """A share that is never rounded to all or nothing."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def joined(items: Sequence[str], most: int = 6) -> str:
    """Such as "a, b and c"."""
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def error_sentences(measured: Evaluation) -> list[str]:
    """The error and the rows that it holds for. The fairest figure comes first."""
    output, rows = _output(measured), counted(measured.rows, "row")
    error = _error(output, measured)
    if measured.basis == "new":
        return [f"On {counted(measured.rows, 'new row')} {error}."]
    if measured.basis == "unknown":
        warning = "If it was trained on them, its error on new rows will be larger."
        return [f"On these {rows} {error}.", warning]
    if measured.unseen:
        return [
            *error_sentences(measured.unseen),
            f"The table's other {counted(measured.shared_rows, 'row')} also came with the model, "
            f"which may have learned from them. On all {rows} {error}.",
        ]
    if held_out := measured.held_out:
        return [
            f"In training, on {held_out.tested_rows:,} {held_out.rows} {_error(output, held_out)}.",
            f"On {rows} that it learned from, which flatter it, {error}.",
        ]
    return [
        f"On {rows} that it came with, {error}.",
        "It may have been trained on them, so this is not its error on new rows: that takes a "
        "separate test table.",
    ]


def _output(measured: Evaluation | Importance) -> Output:
    return measured.model.output_info[measured.outputs[0]]


def _error(output: Output, figures: Evaluation | HeldOut) -> str:
    if figures.accuracy is not None:
        return (
            f"the model is right {figures.accuracy:.1%} of the time, against "
            f"{figures.baseline_accuracy:.1%} for always guessing the commonest class"
        )
    return (
        f"the model is off by {amount(output, figures.mae or 0)} on average, against "
        f"{amount(output, figures.baseline_mae or 0)} for always guessing the average"
    )


def group_error(measured: Evaluation, error: float) -> str:
    """A mean of `Evaluation.errors`."""
    return f"{error:.1%}" if measured.is_classifier else amount(_output(measured), error)


def evaluation_account(measured: Evaluation) -> Account:
    """The error, then the confusion table, the calibration and the worst groups."""
    tables = []
    if (confusion := measured.confusion) is not None:
        title = "Decisions, by the likeliest class"
        if measured.threshold is not None:
            title = f"Decisions, from a chance of {format_number(100 * measured.threshold)}% up"
        counts = [
            [f"Really {name}", *(f"{count:,}" for count in row)]
            for name, row in confusion.iterrows()
        ]
        tables.append(Table(title, ["", *(f"Predicted {n}" for n in confusion.columns)], counts))
    if (calibration := measured.calibration) is not None:
        bands = [
            [f"{predicted:.1%}", f"{real:.1%}", f"{rows:,}"]
            for predicted, real, rows in calibration.itertuples(index=False)
        ]
        tables.append(Table("Do the chances come true?", ["Predicted", "Real", "Rows"], bands))
    else:
        tables.append(_by_prediction(measured))
    groups = [
        [g.group, f"{g.rows:,}", *(group_error(measured, e) for e in (g.error, g.other_error))]
        for g in measured.worst_groups.itertuples()
    ]
    if groups:
        header = ["Group", "Rows", "Wrong" if measured.is_classifier else "Off by", "Other rows"]
        tables.append(Table("Where it is worst", header, groups))
    return Account(error_sentences(measured), tables)


def _by_prediction(measured: Evaluation) -> Table:
    output, predicted, real = _output(measured), measured.predicted[:, 0], measured.real[:, 0]
    fifths = np.array_split(np.argsort(predicted, kind="stable"), min(5, measured.rows))
    rows = [
        [output.format(predicted[some].mean()), output.format(real[some].mean()), f"{len(some):,}"]
        for some in fifths
    ]
    return Table("Predicted against real, lowest to highest", ["Predicted", "Real", "Rows"], rows)


def leaning_sentence(weighed: Importance) -> str:
    """The strongest inputs."""
    used = weighed.inputs[weighed.inputs["importance"] > 0]
    if used.empty:
        return "No input changes the prediction over these rows."
    strongest = [
        f"{weighed.model.feature(name).title} ({amount(_output(weighed), size)})"
        for name, size, _ in used[:_NAMED_INPUTS].itertuples(index=False)
    ]
    return f"The model leans most on {joined(strongest)}."


def importance_account(weighed: Importance) -> Account:
    """What each input contributes, and the strongest pairs."""
    feature, output = weighed.model.feature, _output(weighed)
    inputs = [
        [feature(name).title, amount(output, size), percent(share)]
        for name, size, share in weighed.inputs.itertuples(index=False)
    ]
    pairs = [
        [f"{feature(first).title} with {feature(second).title}", amount(output, size)]
        for first, second, size in weighed.pairs.itertuples(index=False)
    ]
    meaning = "Each figure is how far that input moves a real row's prediction, on average."
    if pairs:
        meaning += " A pair's is what the two do together beyond what each does alone."
    tables = [
        Table("What it leans on", ["Input", "Moves it by", "Share"], inputs),
        Table("Strongest pairs", ["Inputs", "Extra"], pairs),
    ]
    return Account([leaning_sentence(weighed), meaning], tables[: 1 + bool(pairs)])
