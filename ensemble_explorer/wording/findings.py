"""A check's findings in words: a title that says what was found, and the figures behind it."""

from collections import Counter
from dataclasses import replace
from typing import Any

from ..advice.checking.effects import Effect
from ..advice.checking.findings import Check, Finding
from ..advice.checking.judging import WEAK_R2, fair_r2, has_trend, is_dominated
from ..advice.checking.versions import Difference
from ..analysis.evaluation import Evaluation
from ..analysis.importance import Importance
from ..model.constraints import Constraints
from ..support.accounts import Account, Table
from .measures import amount, error_sentences, group_error, joined, leaning_sentence, percent
from .phrases import counted
from .proofs import (
    VERBS,
    cause,
    certainty,
    difference_sentences,
    effect_sentences,
    output_of,
    quantity,
    size,
)

GRAVITIES = {
    "broken": "Broken",
    "unproved": "Unproved",
    "warning": "Warning",
    "note": "Note",
    "good": "Good",
}

type Words = tuple[str, list[str]]


def finding_words(finding: Finding) -> tuple[str, str]:
    """A finding's title and text."""
    evidence: Any = finding.evidence
    match finding.kind:
        case "unmeasured":
            title, sentences = "Its error could not be measured", [finding.detail]
        case "promise" if not evidence:
            title, sentences = "Promise not proved", ["The check was stopped before it."]
        case "promise":
            title, sentences = _promise(finding, evidence)
        case "error":
            title, sentences = _error(*evidence)
        case "calibration":
            title, sentences = _calibration(evidence[0], finding.detail)
        case "weak group":
            title, sentences = _weak_group(evidence[0], finding.detail)
        case "importance":
            title, sentences = _importance(*evidence)
        case "version":
            title, sentences = _version(*evidence)
        case "input":
            is_category = evidence[0].model.feature(finding.feature).levels
            title, sentences = (_category if is_category else _number)(*evidence)
    return title, " ".join(sentences)


def _for_output(result: Evaluation | Importance) -> str:
    """Which output is meant, where there is a choice."""
    outputs = result.model.output_info
    return "" if len(result.outputs) == len(outputs) else f" ({outputs[result.outputs[0]].title})"


def _error(measured: Evaluation) -> Words:
    r2 = fair_r2(measured)
    title = "It beats guessing on rows that it had not seen"
    if (measured.r2 if r2 is None else r2) < WEAK_R2:
        title = "It is hardly better than guessing"
    elif r2 is None:
        title = "Its error on new rows is not known"
    return title + _for_output(measured), error_sentences(measured)


def _on_own_rows(measured: Evaluation) -> str:
    return "" if measured.basis == "new" else ", which it may have learned from"


def _calibration(measured: Evaluation, band: int) -> Words:
    assert measured.calibration is not None
    predicted, real, rows = measured.calibration.iloc[band]
    return f"Its chances do not come true{_for_output(measured)}", [
        f"Where it gives a chance of about {percent(predicted)}, the real share is "
        f"{percent(real)}, in {counted(int(rows), 'row')}{_on_own_rows(measured)}."
    ]


def _weak_group(measured: Evaluation, place: int) -> Words:
    group = measured.worst_groups.iloc[place]
    error, others = (group_error(measured, group[key]) for key in ("error", "other_error"))
    fault = f"wrong {error} of the time" if measured.is_classifier else f"off by {error} on average"
    return f"It is weaker where {group['group']}{_for_output(measured)}", [
        f"On those {counted(int(group['rows']), 'row')}{_on_own_rows(measured)}, it is {fault}, "
        f"against {others} on the others."
    ]


def _importance(weighed: Importance) -> Words:
    name, _, share = weighed.inputs.iloc[0]
    title, sentences = weighed.model.feature(name).title, [leaning_sentence(weighed)]
    if not share:
        return "It leans on no input", sentences
    if not is_dominated(weighed):
        return f"It leans most on {title}{_for_output(weighed)}", sentences
    advice = f"That is {percent(share)} for {title}: make sure that it is known before the outcome."
    return f"It leans almost wholly on {title}{_for_output(weighed)}", [*sentences, advice]


def _version(change: Difference) -> Words:
    title = "No difference from the earlier version was found"
    if change.gap:
        title = f"It differs from the earlier version by {_extent(change)}"
    elif change.status == "optimal":
        title = "It is the same as the earlier version"
    return title, difference_sentences(change)


def _extent(result: Effect | Difference) -> str:
    """The gap, which only a proof makes the most."""
    gap = size(result, result.gap)
    return f"up to {gap}" if result.status == "optimal" else f"{gap} or more"


def _without_gap(effects: list[Effect]) -> Words:
    """For an input that was not seen to do anything."""
    first = effects[0]
    title, what = first.model.feature(first.feature).title, quantity(output_of(first))
    if any(effect.is_tied for effect in effects):
        return f"{title} cannot change alone", [
            "The limits tie it to other inputs, or to one value."
        ]
    if unproved := [effect for effect in effects if effect.status != "optimal"]:
        return f"{title} was not seen to move {what}", [*map(certainty, unproved[:1])]
    return f"{title} has no effect on {what}", ["That is proved, within the limits."]


def _number(odd: Effect, usual: Effect) -> Words:
    what, verb = quantity(output_of(odd)), VERBS[odd.direction]
    if not (odd.gap or usual.gap):
        return _without_gap([odd, usual])
    other_way = f"The other way, it can {VERBS[usual.direction]} it by {_extent(usual)}."
    if not odd.gap and odd.status == "optimal":
        return f"{cause(odd)} never {verb}s {what}", [
            "That is proved, within the limits.",
            other_way,
        ]
    if not odd.gap:
        return f"{cause(odd)} was not seen to {verb} {what}", [certainty(odd), other_way]
    title = f"{cause(odd)} can both raise and lower {what}"
    if has_trend(odd):
        title = f"{cause(odd)} usually {VERBS[usual.direction]}s {what}, but can {verb} it"
    return title, [*effect_sentences(odd, brief=True), other_way]


def _category(effect: Effect, flip: Effect | None = None) -> Words:
    if not effect.gap:
        return _without_gap([effect])
    name, sentences = (
        effect.model.feature(effect.feature).title,
        effect_sentences(effect, brief=True),
    )
    if flip is not None and flip.gap:
        return f"{name} alone can change the decision", sentences
    if flip is not None and flip.status == "optimal":
        sentences.append("It is proved that it never changes the decision alone.")
    return f"{name} alone can move {quantity(output_of(effect))} by {_extent(effect)}", sentences


def _promise(finding: Finding, proofs: tuple[Effect | Difference, ...]) -> Words:
    worst, most = proofs[0], finding.detail
    output = output_of(worst)
    if isinstance(worst, Difference):
        claim = f"the versions differ by at most {amount(output, most)}"
        sentences = difference_sentences(worst)
    else:
        feature, sentences = worst.model.feature(worst.feature), effect_sentences(worst)
        claim = f"{feature.title} alone moves {quantity(output)} by at most {amount(output, most)}"
        if len(proofs) == 1 and not feature.levels:
            claim = f"raising {feature.title} never {VERBS[worst.direction]}s {quantity(output)}"
    if finding.gravity == "good" and worst.status != "optimal":
        sentences = [
            f"It is proved that nothing within the limits exceeds {size(worst, worst.bound)}."
        ]
    fate = {"broken": "broken", "unproved": "not proved"}.get(finding.gravity, "kept")
    return f"Promise {fate}: {claim}", sentences


def check_sentences(found: Check) -> list[str]:
    """The verdict on the promises, the count of warnings, and what was left undone."""
    counts = Counter(finding.gravity for finding in found)
    sentences = []
    if total := sum(finding.kind == "promise" for finding in found):
        fates = {key: counts[key] for key in ("broken", "unproved")}
        fates["kept"] = total - sum(fates.values())
        told = joined([f"{count:,} {fate}" for fate, count in fates.items() if count])
        sentences.append(f"Promises: {told}.")
    if len(found) > total:
        warnings = counted(counts["warning"], "warning") if counts["warning"] else "no warning"
        sentences.append(f"{counted(len(found) - total, 'finding')}, with {warnings}.")
    if found.skipped:
        sentences.append(f"The check was stopped before it reached {joined(found.skipped)}.")
    return sentences or ["The check was stopped before it found anything."]


def scope_sentence(limits: Constraints) -> str:
    """Where the proofs hold."""
    where = "realistic settings" if limits.realistic else "all settings"
    is_limited = replace(limits, realistic=False) != Constraints()
    scope = f"Proofs are about the model, and cover {where}{' within your limits' * is_limited}."
    return scope + " Locked inputs are left out." * bool(limits.locked)


def check_account(found: Check) -> Account:
    """A check, with a row per finding."""
    rows = [[GRAVITIES[finding.gravity], finding.title, finding.text] for finding in found]
    return Account(check_sentences(found), [Table("Findings", ["", "Finding", "Evidence"], rows)])
