"""A policy in plain sentences and table rows."""

import math

from ..advice.rows.policies import Policy
from ..support.accounts import Account, Table
from .phrases import counted


def setting(policy: Policy) -> str:
    """Such as "Price 12 € and Plan Gold"."""
    parts = [
        f"{feature.title} to {feature.with_unit(value)}"
        for name, value in (policy.point or {}).items()
        for feature in [policy.model.feature(name)]
    ]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def sentences(policy: Policy) -> list[str]:
    """What to set, what it brings, how sure that is, and who gains and loses."""
    if math.isnan(policy.prediction):
        return ["The search was stopped before it found a setting for all rows."]
    output, rows = policy.output_info, int(policy.effects["before"].count())
    show, extreme = output.format, "highest" if policy.query.goal == "max" else "lowest"
    action = f"Setting {setting(policy)} for all {counted(rows, 'row')}"
    if policy.groups:
        action = f"A setting for each {policy.by} ({counted(len(policy.groups), 'group')})"
    quantity = f"chance of {output.title}" if output.probability else output.title
    change = f"from {show(policy.before)} to {show(policy.prediction)}"
    said = [f"{action} takes the average predicted {quantity} {change}."]
    if policy.status == "optimal":
        said.append(f"That is proved to be the {extreme} average within the limits.")
    elif math.isfinite(policy.bound):
        said.append(f"The search was stopped; no setting gets beyond {show(policy.bound)}.")
    else:
        said.append("The search was stopped, so another setting may be better.")
    said.append(_who_gains(policy, rows))
    if unread := len(policy.effects) - rows:
        reason = policy.effects["reason"][policy.effects["reason"] != ""].iloc[0]
        said.append(f"Left out as unreadable: {counted(unread, 'row')}. The first: {reason}")
    return said


def _who_gains(policy: Policy, rows: int) -> str:
    same = rows - policy.gainers - policy.losers
    text = f"It is better for {counted(policy.gainers, 'row')}"
    text += f", the same for {same:,}," if same else ""
    text += f" and worse for {policy.losers:,}" if policy.losers else " and worse for none"
    if policy.losers:
        worst = policy.effects.iloc[policy.effects["gain"].argmin()]
        show = policy.output_info.format
        text += f"; the largest loss is from {show(worst['before'])} to {show(worst['prediction'])}"
    return f"{text}."


def policy_table(policy: Policy) -> tuple[list[str], list[list[str]]]:
    """A header, and a row of text for each group or for all rows."""
    model, show = policy.model, policy.output_info.format
    free = [feature for feature in model.features if policy.query.limits.may_move(feature.name)]
    header = [str(policy.by or ""), "Rows", *(feature.title for feature in free)]
    rows = [
        [
            "missing" if label is None else str(label),
            f"{own.effects['before'].count():,}",
            *(f.with_unit(own.point[f.name]) if own.point else "" for f in free),
            show(own.before),
            show(own.prediction) if own.point else "",
            f"{own.gainers:,}",
            f"{own.losers:,}",
        ]
        for label, own in (policy.groups or {"All": policy}).items()
    ]
    return [*header, "Average now", "With it", "Better for", "Worse for"], rows


def policy_account(policy: Policy) -> Account:
    return Account(sentences(policy), [Table("Setting", *policy_table(policy))])
