"""What a search found, in the user's terms."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..analysis.realism.cohort import Cohort
from ..analysis.realism.judge import realism_of
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point, Value, is_missing, same_value
from ..model.outputs import Output
from .compile.region import Region
from .leeway import Leeway, find_leeway


class Change(NamedTuple):
    """One feature's value at the start and in the result."""

    feature: str
    before: Value
    after: Value


@dataclass(frozen=True)
class Blocker:
    """The limit whose release helps most, the best prediction without it, and the limits left."""

    text: str
    prediction: float
    limits: Constraints = field(repr=False)


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The answer of `optimize` or `counterfactual`.

    Attributes
    ----------
    point : dict or None
        A real input that obeys every limit; None if the search was stopped before it had one.
    prediction : float
        The model's prediction there.
    bound : float
        What no input within the limits can beat; the prediction itself after a proof. NaN for a
        target's unfinished search, which has ``fewest_changes`` instead.
    status : {"optimal", "time_limit", "cancelled", "infeasible"}
    target : float or None
        What a counterfactual had to reach: at least this if ``goal`` is ``"max"``.
    fewest_changes : int or None
        No input reaches the target with fewer changes.
    blocker : Blocker or None
        For a target out of reach, if releasing a single limit helps.
    cohort : Cohort or None
        The ranges of the real rows with the same locks, if a realistic search kept to them.
    """

    point: Point | None
    prediction: float
    bound: float
    status: Literal["optimal", "time_limit", "cancelled", "infeasible"]
    model: Model = field(repr=False)
    limits: Constraints = field(repr=False)
    start: Point = field(repr=False)
    goal: Literal["max", "min"] = field(repr=False)
    output: str = field(repr=False)
    seconds: float = field(repr=False)
    target: float | None = field(default=None, repr=False)
    costs: Mapping[str, float] | None = field(default=None, repr=False)
    fewest_changes: int | None = field(default=None, repr=False)
    blocker: Blocker | None = field(default=None, repr=False)
    cohort: Cohort | None = field(default=None, repr=False)
    is_alternative: bool = field(default=False, repr=False)

    @property
    def _output(self) -> Output:
        return self.model.output_info[self.model.output_index(self.output)]

    @cached_property
    def start_prediction(self) -> float:
        """The prediction at the start."""
        return self.model.predict(self.start).item(self.model.output_index(self.output))

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """The features whose value differs from the start."""
        return tuple(
            Change(name, self.start[name], value)
            for name, value in (self.point or {}).items()
            if not same_value(self.start[name], value)
        )

    @cached_property
    def leeway(self) -> dict[str, Leeway]:
        """For each feature, where its value can move without changing the prediction."""
        if self.point is None:
            return {}
        origin = self.start | dict(self.limits.locked)
        region = Region(self.model, self.limits, origin, False, set(), self.cohort)
        return find_leeway(region, self.point, self.model.output_index(self.output))

    @cached_property
    def realistic(self) -> bool | None:
        """Whether the point looks like the model's data; None without data or a point."""
        if self.model.data is None or self.point is None:
            return None
        return realism_of(self.model).accepts(self.point)

    def summary(self) -> str:
        """The outcome and how sure it is, in plain sentences."""
        if self.point is None:
            wanted = "within the limits" if self.target is None else "that reaches the target"
            return f"The search was stopped before it found a setting {wanted}."
        sentences = (
            self._about_optimum() if self.target is None else self._about_target(self.target)
        )
        if self.cohort:
            sentences.append(self.cohort.sentence)
        if self.realistic is False:
            sentences.append("This setting is unlike the real data, so treat it with care.")
        elif self.beyond_outcomes:
            sentences.append("No real row has an outcome this extreme, so treat it with care.")
        return " ".join(sentences)

    @cached_property
    def beyond_outcomes(self) -> bool:
        """Whether the prediction lies outside the range of the real outcomes, where known."""
        model = self.model
        if model.data is None or len(model.outputs) > 1 or self._output.probability:
            return False
        outcomes = model.data.get(model.target)
        if outcomes is None or not pd.api.types.is_numeric_dtype(outcomes):
            return False
        return bool(self.prediction < outcomes.min() or self.prediction > outcomes.max())

    def _about_optimum(self) -> list[str]:
        show, extreme = self._output.format, "highest" if self.goal == "max" else "lowest"
        among = "of the really different settings" if self.is_alternative else "within the limits"
        if self.status == "optimal":
            return [f"{show(self.prediction)} is proved to be the {extreme} {among}."]
        sentences = [
            f"{show(self.prediction)} is the {extreme} found before the search was stopped."
        ]
        if math.isfinite(self.bound):
            sentences.append(f"Nothing can be {extreme[:-3]}er than {show(self.bound)}.")
        return sentences

    def _about_target(self, target: float) -> list[str]:
        show, count = self._output.format, len(self.changes)
        wanted = f"{'at least' if self.goal == 'max' else 'at most'} {show(target)}"
        if self.status == "infeasible":
            closest = "possible" if self.bound == self.prediction else "found"
            sentences = [
                f"The target of {wanted} is proved to be out of reach within the limits.",
                f"The closest {closest} is {show(self.prediction)}.",
            ]
            if self.blocker:
                best = show(self.blocker.prediction)
                sentences.append(f"Releasing {self.blocker.text} would help most, reaching {best}.")
            return sentences
        if not count:
            return [f"The target of {wanted} is already met, at {show(self.prediction)}."]
        changes = "1 change reaches" if count == 1 else f"{count} changes reach"
        sentences = [f"{changes} {show(self.prediction)}, meeting the target of {wanted}."]
        if self.status != "optimal":
            needed = (
                f"; at least {self.fewest_changes} are needed"
                if (self.fewest_changes or 0) > 1
                else ""
            )
            sentences.append(f"The search was stopped, so less may be enough{needed}.")
        elif not self.is_alternative:
            sentences.append("It is proved that no fewer or smaller changes do.")
        return sentences

    def to_frame(self) -> pd.DataFrame:
        """A row per feature: ``feature``, ``start``, ``value``, ``changed`` and ``leeway``."""
        changed = {change.feature for change in self.changes}
        rows = [
            (name, self.start[name], value, name in changed, self.leeway[name].text)
            for name, value in (self.point or {}).items()
        ]
        columns = ["feature", "start", "value", "changed", "leeway"]
        return pd.DataFrame(rows, columns=columns, dtype=object).astype({"changed": bool})

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, in which missing values and open ends are None."""
        keys = ["point", "prediction", "bound", "status", "goal", "output", "start"]
        keys += ["start_prediction", "realistic", "seconds"]
        entries = {key: getattr(self, key) for key in keys}
        entries["changes"] = [change._asdict() for change in self.changes]
        entries["leeway"] = {
            name: {"levels": leeway.levels}
            if leeway.levels
            else {"low": leeway.low, "high": leeway.high}
            for name, leeway in self.leeway.items()
        }
        if self.target is not None:
            blocker = self.blocker and {
                "text": self.blocker.text,
                "prediction": self.blocker.prediction,
            }
            entries |= {
                "target": self.target,
                "fewest_changes": self.fewest_changes,
                "blocker": blocker,
            }
        return _plain(entries)

    def _repr_html_(self) -> str:
        rows = [
            [feature.title, *map(feature.with_unit, change[1:]), self.leeway[change.feature].text]
            for change in self.changes
            for feature in [self.model.feature(change.feature)]
        ]
        table = pd.DataFrame(rows, columns=["Input", "From", "To", "Same result with"])
        body = table.to_html(index=False, border=0) if rows else ""
        # These classes keep notebooks from reading a user's dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<p>{html.escape(self.summary())}</p>{body}</div>"


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value) or value in (math.inf, -math.inf):
        return None
    return value if isinstance(value, str | int | float) else str(value)
