"""A recommended setting, with what to expect of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..analysis.similar import similar_rows
from ..model.outcomes import outcomes_of
from ..search.leeway import Leeway
from ..search.results import SearchResult
from ..support.accounts import plain
from ..support.numbers import Floats
from .estimating import Expected, expected_at
from .opinion.axes import numbers_at
from .opinion.fitting import Lack, lack_of, opinion_of
from .opinion.opinions import Deference, Indifference
from .opinion.views import demands_of

type Reason = Lack | Literal["no signal", "model knows more", "unsupported", "model disagrees"]

_ORDERS = 32
_BATCHES = 256


@dataclass(frozen=True, eq=False)
class Recommendation(SearchResult):
    """The answer of `recommend`: a `SearchResult` that is advice, and never a proof.

    Its ``prediction`` is the model's, and ``expected`` what the real outcomes support. The
    status is ``"optimal"`` once the search has finished, and ``"infeasible"`` for a target that
    the data or the model puts out of reach. It has no ``bound``.

    Examples
    --------
    >>> found = ee.recommend(ee.demo(), ee.Constraints(free=["cement"]), at_least=45)
    >>> found.chance > 0.75, list(found.contributions)
    (True, ['cement'])
    """

    objection: Literal["unsupported", "model disagrees"] | None = field(default=None, repr=False)

    @property
    def _index(self) -> int:
        return self.model.output_index(self.output)

    @property
    def reason(self) -> Reason | None:
        """Why this is not simply the data's best, if it is not.

        There is no ``expected`` with "no data", "no outcomes", "constant outcomes" or "few
        outcomes". With "no signal", no input predicts the outcome. With "model knows more", the
        table is a mere sample, so the model is followed. "unsupported" says that only the model
        meets a bound, and "model disagrees" that only the data meets a target.
        """
        if self.objection or self.point is None:
            return self.objection
        opinion = opinion_of(self.model, self._index)
        if opinion is None:
            return lack_of(self.model, self._index)
        if isinstance(opinion.judge, Deference):
            return "model knows more" if opinion.judge.weight >= 0.5 else None
        return "no signal" if isinstance(opinion.judge, Indifference) else None

    @cached_property
    def start_expected(self) -> Expected | None:
        """As ``expected``, at the start."""
        return self.expected and expected_at(self.model, self.start, self._index)

    @cached_property
    def chance(self) -> float | None:
        """How likely the average real outcome is to meet the target and the bounds on outputs.

        Inputs are taken to be off evenly within their tolerances. It is None if there is no
        target or bound, or no real outcomes to judge one by.
        """
        model, demands = self.model, demands_of(self.model, self.query)
        if self.point is None:
            return None
        opinions = {d.output: one for d in demands if (one := opinion_of(model, d.output))}
        numbers = self._batches()
        chances = np.ones(len(numbers))
        for output, opinion in opinions.items():
            margins, deviations = opinion.predict(numbers)
            ends = {1: -np.inf, -1: -np.inf}
            for demand in (demand for demand in demands if demand.output == output):
                end = demand.side * opinion.family.margin_of(demand.end)
                ends[demand.side] = max(ends[demand.side], end)
            below = ndtr((np.array([[ends[1]], [-ends[-1]]]) - margins) / deviations)
            chances *= (below[1] - below[0]).clip(0)
        return float(chances.mean()) if opinions else None

    def _batches(self) -> Floats:
        """The point as it may really be made."""
        numbers = numbers_at(self.model.features, [self.point or {}])
        tolerances, rng = self.query.parsed_tolerances(self.model), np.random.default_rng(0)
        numbers = np.repeat(numbers, _BATCHES if tolerances else 1, axis=0)
        for name, tolerance in tolerances.items():
            column = numbers[:, self.model.feature_index(name)]
            low, high = (tolerance.end(column[0], side) for side in (-1, 1))
            column[:] = low + (high - low) * rng.permutation(np.linspace(0, 1, _BATCHES))
        return numbers

    @cached_property
    def contributions(self) -> dict[str, float]:
        """What each change adds to the expected outcome; together, the whole gain.

        Where changes work together, each gets its mean gain over many orders of making them.
        """
        opinion = opinion_of(self.model, self._index) if self.changes else None
        if opinion is None or self.point is None:
            return {}
        names = [change.feature for change in self.changes]
        before, after = numbers_at(self.model.features, [self.start, self.point])
        count, rng = len(names), np.random.default_rng(0)
        turns = rng.permuted(np.tile(np.arange(count), (_ORDERS // 2, 1)), axis=1)
        turns = np.vstack([turns, count - 1 - turns])
        made = np.zeros((_ORDERS, count + 1, len(before)), bool)
        made[..., list(map(self.model.feature_index, names))] = (
            turns[:, None] < np.arange(count + 1)[:, None]
        )
        margins = opinion.predict(np.where(made, after, before).reshape(-1, len(before)))[0]
        gains = np.diff(opinion.outcome(margins).reshape(_ORDERS, -1))
        return dict(
            zip(names, np.take_along_axis(gains, turns, 1).mean(axis=0).tolist(), strict=True)
        )

    @cached_property
    def nearby(self) -> pd.Series | None:
        """The real outcomes of the most similar rows, by their position in the data."""
        outcomes = outcomes_of(self.model, self._index)
        if outcomes is None or self.point is None:
            return None
        # A share needs more rows than an average does.
        count = 20 if self.output_info.probability else 5
        rows = similar_rows(self.model, self.point, count + int(np.isnan(outcomes).sum())).index
        return pd.Series(outcomes[rows], rows, name=self.output).dropna().head(count)

    @cached_property
    def leeway(self) -> dict[str, Leeway]:
        """Where each feature alone can move, within the laws, to the same ``prediction``."""
        lawful = replace(self.query, limits=replace(self.limits, lawful=True))
        plain = (self.point, self.prediction, self.bound, self.status, self.model)
        return SearchResult(*plain, lawful, self.seconds).leeway

    def summary(self) -> str:
        """What to expect and how sure that is, in plain sentences."""
        from ..wording.recommendations import sentences

        return " ".join(sentences(self))

    def to_frame(self) -> pd.DataFrame:
        """As for a `SearchResult`, with each feature's ``contribution``."""
        frame = super().to_frame()
        otherwise = 0.0 if self.expected else np.nan
        shares = [self.contributions.get(name, otherwise) for name in frame["feature"]]
        return frame.assign(contribution=np.array(shares, float))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, in which missing values and open ends are None."""
        entries = super().to_dict()
        for change in entries["changes"]:
            change["contribution"] = self.contributions.get(change["feature"])
        for key in ("expected", "start_expected"):
            entries[key] = (expected := getattr(self, key)) and expected._asdict()
        nearby = {} if self.nearby is None else self.nearby
        entries["nearby"] = [{"row": row, "outcome": outcome} for row, outcome in nearby.items()]
        return plain(entries | {"chance": self.chance, "reason": self.reason})

    def _repr_html_(self) -> str:
        from ..wording.recommendations import result_html

        return result_html(self)
