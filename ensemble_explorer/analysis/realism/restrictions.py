"""What realism and the data's laws ask of one search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import Feature, Point, Value
from ...model.relations import Relation
from .binding import Binding
from .cohort import Cohort, cohort_of
from .discovery import find_laws
from .forks import tree_model
from .laws import Combinations, Law, Linear
from .per_table import per_table
from .plausibility import classifier_of

_KEPT_JUDGES = 64


@dataclass(frozen=True, eq=False)
class Restrictions:
    """Limits that come from the data. Whatever they say, a feature may keep the start's value.

    Attributes
    ----------
    values : mapping of feature to tuple
        The only numbers or labels that a feature may move to.
    steps : mapping of feature to float
        A feature moves to multiples of this, unless an equality needs a value in between.
    ranges : mapping of feature to (low, high)
        These stand in for the data's range.
    relations : list of Relation
        One in which a value is missing does not apply.
    judges : list of (Model, float)
        Models with one output, over the same feature names, and the least margin of each that
        passes. The same limits give the very same objects.
    cohort : Cohort or None
        The rows from which ``ranges`` come.
    """

    values: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)
    steps: Mapping[str, float] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    judges: list[tuple[Model, float]] = field(default_factory=list)
    cohort: Cohort | None = None


def restrictions_for(model: Model, limits: Constraints, start: Point) -> Restrictions:
    """What a search must obey besides its checked ``limits``. ``start`` is without the locks."""
    if not _is_bound(model, limits):
        return Restrictions()
    binding, cohort, judges = Binding(model, limits, start), cohort_of(model, limits), []
    if limits.realistic:
        classifier = classifier_of(model, binding.freed)
        judges.append((classifier.model, classifier.cut))
    if binding.tables:
        judge = per_table(model, "law judges", lambda: _judges(model.features))
        judges.append((judge(tuple(binding.tables)), -0.5))
    ranges = _ranges(model, limits, binding, cohort) if cohort else {}
    return Restrictions(
        values={name: law.values for name, law in binding.values.items()},
        steps={name: law.step for name, law in binding.steps.items()},
        ranges=ranges,
        relations=[relation for _, relations in binding.linear for relation in relations],
        judges=judges,
        cohort=cohort if ranges else None,
    )


def _ranges(
    model: Model, limits: Constraints, binding: Binding, cohort: Cohort
) -> dict[str, tuple[float, float]]:
    """The cohort's ranges, but for features that must follow one that the user set elsewhere."""
    ranges, chosen = dict(cohort.ranges), {*limits.ranges, *limits.levels}
    for law in find_laws(model):
        leaders = binding.freed | chosen if isinstance(law, Linear) else binding.freed
        for name in () if leaders.isdisjoint(law.features) else law.features:
            ranges.pop(name, None)
    for name in ranges.keys() & binding.values.keys():
        # The cohort's ends may be float32 copies of fixed values.
        values = binding.values[name].values
        low, high = (min(values, key=lambda value: abs(value - end)) for end in ranges[name])
        ranges[name] = low, high
    return ranges


def broken_laws(model: Model, limits: Constraints, start: Point, point: Point) -> list[Law]:
    """The laws that bind a search from ``start`` and that ``point`` breaks."""
    return Binding(model, limits, start).broken_by(point) if _is_bound(model, limits) else []


def is_plausible(model: Model, limits: Constraints, start: Point, point: Point) -> bool:
    """Whether a point passes the classifier of a realistic search from ``start``."""
    classifier = classifier_of(model, Binding(model, limits, start).freed)
    margin = classifier.model.margins(classifier.model.locate(point)[None]).item()
    return margin >= classifier.cut - 1e-9


def _is_bound(model: Model, limits: Constraints) -> bool:
    return model.data is not None and (limits.realistic or limits.lawful)


def _judges(features: Sequence[Feature]) -> Callable[[tuple[Combinations, ...]], Model]:
    @lru_cache(_KEPT_JUDGES)
    def judge(laws: tuple[Combinations, ...]) -> Model:
        return tree_model(features, [law.tree(-1.0) for law in laws], "laws")

    return judge
