"""What one input can do, and how two versions differ, in words."""

import math

from ..advice.checking.effects import Effect
from ..advice.checking.versions import Difference
from ..model.ensemble import Model
from ..model.features import Point
from ..model.outputs import Output
from ..support.accounts import Account, Table
from ..support.numbers import format_number
from .measures import amount
from .phrases import counted

VERBS = {"rise": "raise", "fall": "lower"}


def output_of(result: Effect | Difference) -> Output:
    if isinstance(result, Difference):
        return result.new.output_info[result.outputs[1]]
    return result.model.output_info[result.model.output_index(result.output)]


def quantity(output: Output) -> str:
    """What is predicted, as part of a sentence."""
    return f"the chance of {output.title}" if output.probability else output.title


def cause(effect: Effect) -> str:
    """Such as "Raising Age by up to 5 days"."""
    feature = effect.model.feature(effect.feature)
    if feature.levels:
        return f"Changing {feature.title}"
    if effect.max_step is None:
        return f"Raising {feature.title}"
    return (
        f"Raising {feature.title} by up to {format_number(effect.max_step)} {feature.unit}".strip()
    )


def size(result: Effect | Difference, value: float) -> str:
    """A gap or a bound, on the result's scale."""
    output = output_of(result)
    if result.scale == "prediction":
        return amount(output, value)
    if output.link == "exp" and value < 100:
        return f"a factor of {format_number(math.exp(value))}"
    return f"{format_number(value, 3)} {'in log-odds' if output.link == 'sigmoid' else 'in margin'}"


def certainty(result: Effect | Difference) -> str:
    """Whether the gap is the largest."""
    if result.status == "optimal":
        return "That is proved to be the most within the limits."
    ceiling = f"nothing exceeds {size(result, result.bound)}"
    if result.status == "bounded":
        return f"Within the limits, {ceiling}."
    ending = f", but {ceiling}" if math.isfinite(result.bound) else ""
    return f"The search was stopped, so more may be possible{ending}."


def example(effect: Effect, *, with_size: bool) -> str:
    """The two settings that show an effect, and their predictions."""
    assert effect.before is not None and effect.after is not None
    feature, (first, second) = effect.model.feature(effect.feature), _both(effect)
    before, after = effect.before[feature.name], effect.after[feature.name]
    move = f"At one setting, going from {feature.format(before)} to {feature.with_unit(after)}"
    if not with_size:
        return f"{move} takes it from {first} to {second}."
    by = f"{VERBS[effect.direction]}s it by {size(effect, effect.gap)}"
    return f"{move} {by}, from {first} to {second}."


def _both(result: Effect | Difference) -> list[str]:
    """The two predictions, with enough digits to tell them apart."""
    output = output_of(result)
    texts = [output.format(value) for value in result.predictions]
    factor, unit = (100, "%") if output.probability else (1, f" {output.unit}".rstrip())
    for digits in range(2, 13):
        if texts[0] != texts[1] or not result.gap:
            break
        texts = [format_number(factor * value, digits) + unit for value in result.predictions]
    return texts


def rows_sentences(effect: Effect, *, with_decisions: bool) -> list[str]:
    """How many real rows an effect reaches."""
    if (real := effect.real_rows) is None:
        return []
    if not real.rows:
        return ["No real row is within the limits."]
    rows = counted(real.rows, "sampled real row" if real.is_sample else "real row")
    sentence = f"It can {VERBS[effect.direction]} it for {effect.affected_rows:,} of {rows}"
    if with_decisions and real.decisions is not None and effect.across is None:
        sentence += f"; one way or the other, it can change the decision for {real.decisions:,}"
    return [f"{sentence}."]


def effect_sentences(effect: Effect, *, brief: bool = False) -> list[str]:
    """The effect, its example, how sure it is, and the real rows that it reaches.

    A ``brief`` telling is for under a title that has already said what kind of effect it is.
    """
    output, verb = output_of(effect), VERBS[effect.direction]
    what = quantity(output)
    what += "" if effect.across is None else f" across {output.format(effect.across)}"
    if effect.is_tied:
        title = effect.model.feature(effect.feature).title
        return [
            f"Within the limits {title} cannot change alone, so nothing is known of its effect."
        ]
    if effect.gap:
        opening = f"{cause(effect)} alone can {verb} {what} by {size(effect, effect.gap)}."
        sentences = [opening, example(effect, with_size=brief), certainty(effect)][brief:]
        is_category = bool(effect.model.feature(effect.feature).levels)
        return sentences + rows_sentences(effect, with_decisions=is_category or not brief)
    if effect.status == "optimal":
        return [f"{cause(effect)} alone never {verb}s {what} within the limits: that is proved."]
    return [f"{cause(effect)} alone was not seen to {verb} {what}.", certainty(effect)]


def effect_account(effect: Effect) -> Account:
    """An effect, with its two settings."""
    if not (effect.gap and effect.before and effect.after):
        return Account(effect_sentences(effect))
    rows = _settings(effect.model, effect.before, effect.after)
    rows.append([output_of(effect).quantity, *_both(effect)])
    return Account(effect_sentences(effect), [Table("The settings", ["", "Before", "After"], rows)])


def _settings(model: Model, *points: Point) -> list[list[str]]:
    return [[f.title, *(f.with_unit(point[f.name]) for point in points)] for f in model.features]


def difference_sentences(change: Difference) -> list[str]:
    """The largest difference, how sure it is, and the difference on the real rows."""
    output = output_of(change)
    if not change.gap and change.status == "optimal":
        return [f"The versions are proved to agree on {quantity(output)} within the limits."]
    sentences = ["No difference between the versions was found.", certainty(change)]
    if change.gap:
        old, new = _both(change)
        sentences[0] = (
            f"The versions differ by {size(change, change.gap)} at one setting, where "
            f"{quantity(output)} is {old} in the old one and {new} in the new."
        )
    if real := change.real_rows:
        decisions = "" if real.decisions is None else f"; {real.decisions:,} change decision"
        sentences.append(
            f"On {counted(real.rows, 'real row')} they differ by {amount(output, real.mean)} on "
            f"average and {amount(output, real.largest)} at most{decisions}."
        )
    return sentences


def difference_account(change: Difference) -> Account:
    """A difference, with its setting."""
    if not (change.gap and change.point):
        return Account(difference_sentences(change))
    table = Table("The setting", ["Input", "Value"], _settings(change.new, change.point))
    return Account(difference_sentences(change), [table])
