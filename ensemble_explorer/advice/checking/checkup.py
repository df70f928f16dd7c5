"""The whole check of a model: its error, what it leans on, every input, and promises."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple, Unpack

from ...analysis.evaluation import evaluate, rival_classes
from ...analysis.importance import importance
from ...model.constraints import Constraints, by_name
from ...model.ensemble import Model
from ...model.query import Query, Start
from ...search.options import Run, RunOptions, running
from ...support.errors import ConstraintError, DataError
from ...support.progress import each
from .effects import Direction, Effect, find_effect, require_movable
from .findings import Check, Finding, gravest_first
from .gaps import Enough, close_enough
from .judging import (
    judge_category,
    judge_error,
    judge_importance,
    judge_number,
    judge_promise,
    judge_version,
)
from .real_rows import row_effects
from .versions import Difference, find_difference, require_comparable

_USUAL_SECONDS = 25.0
# One input that no promise names is not worth a longer wait than this.
_SECONDS_PER_PROOF, _SECONDS_PER_VERSION = 1.0, 5.0
# A finding shows three digits, and nobody decides on the last.
_is_close = close_enough(0.02)


class _Promise(NamedTuple):
    """No gap exceeds ``most``: of a feature in some directions or, with none, between versions."""

    feature: str | None
    directions: tuple[Direction, ...]
    most: float


def check(
    model: Model,
    limits: Constraints | None = None,
    *,
    test: Any = None,
    against: Model | None = None,
    never_falls: str | Iterable[str] = (),
    never_rises: str | Iterable[str] = (),
    max_effect: Mapping[str, float] | None = None,
    max_difference: float | None = None,
    only_promises: bool = False,
    output: Hashable | None = None,
    threshold: float | None = None,
    start: Start | None = None,
    table_options: Mapping[str, Any] | None = None,
    on_finding: Callable[[Finding], object] | None = None,
    **options: Unpack[RunOptions],
) -> Check:
    """Check how good a model is, what it leans on, and what each input alone can do.

    Parameters
    ----------
    model : Model
    limits : Constraints, optional
        Where the proofs hold. Inputs that the data sometimes lacks may be missing.
    test : DataFrame or path, optional
        Rows with outcomes that the model has not seen, read with ``table_options``.
    against : Model, optional
        An earlier version to compare with.
    never_falls, never_rises : str or iterable of str
        Promises: raising one of these numbers never lowers, or never raises, the prediction.
    max_effect : mapping of feature to float, optional
        Promises: the feature alone never moves the prediction by more; 0.02 is 2 points of chance.
    max_difference : float, optional
        A promise: the two versions are never further apart.
    only_promises : bool
        Leave out everything else.
    output : name, class label or position
        By default every output, but a promise needs one.
    threshold : float, optional
        The chance from which a row counts as the class; by default 0.5.
    start : point, optional
    on_finding : callable, optional
        Given each `Finding` as soon as it is known.
    **options
        See `RunOptions`. The time limit is for all of it, and 25 s unless one is given.
        ``on_finding`` takes the place of ``progress``.

    Returns
    -------
    Check
        A sequence of findings, gravest first, with a ``verdict`` on the promises.

    Examples
    --------
    >>> found = ee.check(ee.demo(), never_falls="cement")
    >>> found.verdict, found[0].feature
    ('broken', 'cement')
    """
    if not isinstance(model, Model):
        raise ConstraintError(f"Expected a model from ee.load, not {type(model).__name__}.")
    promises = _promises(model, never_falls, never_rises, max_effect, max_difference)
    if against is not None:
        require_comparable(against, model)
    elif max_difference is not None:
        raise ConstraintError("A promise about a difference needs the earlier version; give it.")
    if only_promises and not promises:
        raise ConstraintError("There is no promise to check; make one, or check everything.")
    is_one = output is not None or bool(promises) or threshold is not None
    outputs = [model.output_index(output)] if is_one else range(len(model.outputs))
    asked = Query(limits=limits, start=start)  # type: ignore[arg-type]
    queries = [replace(asked, output=model.outputs[index]).checked(model) for index in outputs]
    for promise in promises:
        if promise.feature is not None:
            require_movable(promise.feature, queries[0].limits)
    # A test table that does not fit is refused before anything takes time.
    measures = (
        [] if only_promises else list(_measures(model, test, output, threshold, table_options))
    )
    findings: list[Finding] = []
    with running(**RunOptions(time_limit=_USUAL_SECONDS) | options | {"progress": None}) as run:
        run.refuse_checkpoint("A check")
        checkers = [_Checker(model, query, against, threshold, run) for query in queries]
        steps = _Steps(checkers, promises, run, only_promises)
        try:
            for finding in chain(measures, steps):
                findings.append(finding)
                if on_finding:
                    on_finding(finding)
        except KeyboardInterrupt:
            steps.is_cancelled = True
        findings += [Finding("promise", "unproved", detail=one.most) for one in steps.promises]
        skipped = tuple(dict.fromkeys(name for _, name in steps.inputs))
        return Check(
            gravest_first(findings), asked.limits, skipped, steps.is_cancelled, run.seconds
        )


def _promises(
    model: Model, falls: Any, rises: Any, effects: Any, difference: float | None
) -> list[_Promise]:
    promises = []
    direction: Direction
    for direction, names in ("fall", falls), ("rise", rises):
        for feature in map(model.feature, [names] if isinstance(names, str) else names):
            if feature.levels:
                raise ConstraintError(
                    f"{feature.name!r} is a category, so it cannot go up; "
                    "promise a largest effect for it instead."
                )
            promises.append(_Promise(feature.name, (direction,), 0.0))
    for name, most in by_name("max_effect", effects).items():
        feature = model.feature(name)
        # Any change of category can be made the other way round, so one direction covers both.
        directions: tuple[Direction, ...] = ("rise",) if feature.levels else ("rise", "fall")
        promises.append(_Promise(feature.name, directions, most))
    if difference is not None:
        promises.append(_Promise(None, (), difference))
    for promise in promises:
        if not (hasattr(promise.most, "__float__") and 0 <= promise.most < math.inf):
            raise ConstraintError(f"A promise needs a size from 0 up, not {promise.most!r}.")
    return promises


def _measures(
    model: Model, test: Any, output: Hashable | None, threshold: float | None, reading: Any
) -> Iterator[Finding]:
    """The findings that come from real rows, for each question that the model answers."""
    is_one_question = len(rival_classes(model, 0)) == len(model.outputs)
    if is_one_question and threshold is None:
        output = None
    for one in [output] if is_one_question or output is not None else model.outputs:
        try:
            measured = evaluate(model, test, output=one, threshold=threshold, table_options=reading)
        except DataError as error:
            if test is not None or threshold is not None:
                raise
            yield Finding("unmeasured", "warning", weight=math.inf, detail=str(error))
        else:
            yield from judge_error(measured)
        if model.data is not None:
            yield judge_importance(importance(model, output=one))


class _Checker:
    """The proofs about one output."""

    def __init__(
        self, model: Model, query: Query, old: Model | None, threshold: float | None, run: Run
    ) -> None:
        self.model, self.old, self.run = model, old, run
        limits, output = query.limits, model.output_index(query.output)
        self.names = [name for name in model.names if limits.may_move(name)]
        self._query, self._blanks, self.spread = query, [], 1.0
        if model.data is not None:
            self._blanks = [name for i, name in enumerate(model.names) if model.may_be_missing(i)]
            sample = model.data_cells[:: len(model.data) // 5_000 + 1]
            self.spread = float(model.apply_link(model.margins(sample))[:, output].std()) or 1.0
        is_alone = len(rival_classes(model, output)) == 1 or threshold is not None
        self.threshold = None
        if model.output_info[output].probability and is_alone:
            self.threshold = 0.5 if threshold is None else threshold
        self._real_rows = cache(
            lambda: row_effects(model, self.names, self.query(), threshold=threshold)
        )

    def query(self, feature: str | None = None) -> Query:
        """Real rows lack values, so the proofs cover that, except in the feature that moves."""
        limits = self._query.limits
        limited = {feature, *limits.ranges, *limits.levels, *limits.rise_only, *limits.fall_only}
        blanks = [*limits.allow_missing, *(name for name in self._blanks if name not in limited)]
        return replace(self._query, limits=replace(limits, allow_missing=blanks))

    def _run(self, seconds: float) -> Run:
        return Run(self.run.rest(time_limit=None if math.isinf(seconds) else seconds))

    def effect(
        self, name: str, direction: Direction, seconds: float, enough: Enough, **more: Any
    ) -> Effect:
        return find_effect(
            self.model,
            name,
            self.query(name),
            direction,
            self._run(seconds),
            lambda: self._real_rows().get(name),
            scale="prediction",
            enough=enough,
            **more,
        )

    def difference(self, seconds: float, enough: Enough) -> Difference:
        assert self.old is not None
        query = self.query()
        blanks = [n for n in query.limits.allow_missing if self.old.feature(n).accepts_missing]
        query = replace(query, limits=replace(query.limits, allow_missing=blanks))
        return find_difference(
            self.old, self.model, query, self._run(seconds), "prediction", enough
        )

    def keep(self, promise: _Promise, seconds: float) -> Finding:
        def enough(gap: float, bound: float) -> bool:
            return bound <= promise.most or (gap > promise.most and _is_close(gap, bound))

        name, share = promise.feature, seconds / max(len(promise.directions), 1)
        if name is None:
            return judge_promise([self.difference(seconds, enough)], promise.most)
        effects = [self.effect(name, direction, share, enough) for direction in promise.directions]
        return judge_promise(effects, promise.most)

    def examine(self, name: str, seconds: float) -> Finding:
        find = partial(self.effect, name, seconds=min(seconds / 2, _SECONDS_PER_PROOF))
        rise = find("rise", enough=_is_close)
        if not self.model.feature(name).levels:
            return judge_number(rise, find("fall", enough=_is_close), self.spread)
        flip = None
        if self.threshold is not None and rise.gap:
            is_flip = rise.predictions[0] < self.threshold <= rise.predictions[1]
            flip = rise if is_flip else find("rise", enough=_is_found, across=self.threshold)
        return judge_category(rise, flip, self.spread)


def _is_found(gap: float, _: float) -> bool:
    return gap > 0


class _Steps:
    """The proofs, promises first. ``promises`` and ``inputs`` hold those that are still to do."""

    def __init__(
        self, checkers: list[_Checker], promises: list[_Promise], run: Run, only_promises: bool
    ) -> None:
        self.checkers, self.promises, self.run = checkers, list(promises), run
        self.inputs = [(one, name) for one in checkers for name in one.names if not only_promises]
        is_promised = any(promise.feature is None for promise in promises)
        self.versions = [one for one in checkers if one.old and not (is_promised or only_promises)]
        self.is_cancelled = False

    def _seconds(self, parts: float) -> float:
        left = self.run.rest().get("time_limit")
        return math.inf if left is None else left / max(parts, 1)

    def __iter__(self) -> Iterator[Finding]:
        total = len(self.promises) + len(self.versions) + len(self.inputs)
        for _ in each(range(total), "Checking"):
            if self.promises:  # Even with no time left, a promise gets its bound and its verdict.
                seconds = self._seconds(len(self.promises) + 0.25 * bool(self.inputs))
                finding = self.checkers[0].keep(self.promises[0], seconds)
                del self.promises[0]
            elif self.is_cancelled or self.run.is_spent:
                break
            elif self.versions:
                seconds = min(self._seconds(3 * len(self.versions)), _SECONDS_PER_VERSION)
                checker = self.versions.pop(0)
                finding = judge_version(checker.difference(seconds, _is_close), checker.spread)
            else:
                # Most proofs take a fraction of their share, so each may have several shares.
                checker, name = self.inputs[0]
                finding = checker.examine(name, self._seconds(1 + len(self.inputs) / 3))
                del self.inputs[0]
            self.is_cancelled |= any(
                getattr(proof, "status", None) == "cancelled" for proof in finding.evidence
            )
            yield finding
        self.is_cancelled |= self.run.is_cancelled
