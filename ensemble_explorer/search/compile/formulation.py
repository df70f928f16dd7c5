"""A query, put in the terms of the search engine."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from ...analysis.realism.restrictions import Restrictions
from ...model.combining import combine
from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.expressions import Category, Term
from ...model.features import Feature, Point, Segments, is_missing
from ...model.query import Query
from ...model.refining import with_cuts
from ...model.relations import Relation
from ...model.steps import multiples_of
from ...support.errors import ConstraintError, listing
from ...support.numbers import Floats
from ..kernels.layout import NONE
from .builder import ProgramBuilder, Terms
from .charges import Charge, change_charges, formula_charges
from .differing import differing_form
from .linear import Box, Variable, decimal_spans
from .problem import Problem
from .region import Region
from .relations import RelationSolver
from .scores import OutputScore, score_of
from .surcharges import surcharges

# Stands for an open end in a relation's terms.
_HUGE = 1e60
_ANYWHERE = -math.inf, math.inf


class Formulation:
    """A checked query's forms on a grid, and the way back from a cell to a real input.

    Attributes
    ----------
    grid : Model
        What is searched: the model, then one output for each judge of realism, on a grid fine
        enough for all of them and for the limits.
    copies : sequence of int
        Where each copy of the outputs starts. The objective and the bounds hold for all copies.
    formula : Expression or None
    charges : dict of feature to Charge
        The objective's part that depends on the features alone.
    """

    def __init__(
        self, model: Model, query: Query, restrictions: Restrictions, copies: Sequence[int] = (0,)
    ) -> None:
        self.model, self.query, self.copies = model, query, copies
        limits, self.formula = query.limits, query.formula(model)
        origin, self.output = limits.origin(query.start), model.output_index(query.output)
        self.charges: dict[str, Charge] = {}
        if self.formula:
            self.charges = formula_charges(model, self.formula, query.sign)
        elif query.has_target:
            self.charges = change_charges(model, query, origin)
        self._stated = limits.linear_relations(model)
        laws = [law for law in restrictions.relations if not _is_settled(law, limits, origin)]
        self.relations = [*self._stated, *laws]
        self._related = list(dict.fromkeys(term for r in self.relations for term in r.weights))
        required = {term for one in (*self._stated, self.formula) if one for term in one.weights}
        exact = {term for one in self.relations if one.equal for term in one.weights}
        steps = {name: step for name, step in restrictions.steps.items() if name not in exact}
        restrictions = replace(restrictions, steps=steps) if exact else restrictions
        counting = query.minimises_change or query.costs is not None
        counting |= limits.max_changes is not None
        self._judged = model
        if judges := [judge for judge, _ in restrictions.judges]:
            self._judged = model.derived(("judged", *judges), lambda: combine([model, *judges]))
        self.grid = with_cuts(self._judged, self._own_cuts(origin, restrictions, counting))
        self.region = Region(self.grid, limits, restrictions, origin, counting, required)

    def _own_cuts(
        self, origin: Point, restrictions: Restrictions, counting: bool
    ) -> dict[str, list[float]]:
        """Cuts that set the start, and each listed number, apart from the rest of its segment.

        A relation or a formula can move a value within its segment, which must count as a change.
        """
        cuts, limits = {}, self.query.limits
        for name in dict.fromkeys([*self._related, *self.charges]):
            if not isinstance(name, str) or name not in origin or not limits.may_move(name):
                continue
            feature, value = self.model.feature(name), origin[name]
            listed = limits.levels.get(name) or restrictions.values.get(name) or ()
            is_related = name in self._related
            if feature.levels or not (is_related or self.formula or name in limits.levels):
                continue
            step = limits.steps.get(name) or restrictions.steps.get(name)
            multiples = multiples_of(step, feature.whole)
            apart = counting or (is_related and multiples and multiples.nearest(value) != value)
            own = [value, math.nextafter(value, math.inf)] if apart or listed else []
            cuts[name] = [cut for cut in (*listed, *own) if not is_missing(cut)]
        return cuts

    @cached_property
    def score(self) -> OutputScore:
        """The query's output, pushed towards its goal."""
        return score_of(self.grid, self.output, self.query.sign)

    def objective_value(self, score: float) -> float:
        """What a score, or a bound on it, means for the objective."""
        query = self.query
        if self.formula:
            return query.sign * score + self.formula.constant
        if query.has_target:
            return query.price_of(self.model, self.region.start) - score
        return self.score.prediction(score)

    def point(self, cell: Segments) -> Point:
        """The real input that stands for a cell that obeys every limit."""
        region, point = self.region, {}
        for index, (feature, segment) in enumerate(
            zip(self.grid.features, cell.tolist(), strict=True)
        ):
            charge = self.charges.get(feature.name)
            if charge and charge.precise and self._is_drawn(charge, feature, segment):
                wish = self._wish(feature.name, charge)
                value = region.domain(index).nearest(segment, wish, precise=True)
                point[feature.name] = feature.parse(value)
            else:
                point[feature.name] = region.value(index, segment)
        return point | (self._solver.values(cell) if self._solver else {})

    @staticmethod
    def _is_drawn(charge: Charge, feature: Feature, segment: int) -> bool:
        is_number = not feature.levels and segment < feature.n_values
        return (
            is_number
            and not is_missing(charge.reference)
            and bool(charge.price.up or charge.price.down)
        )

    def _wish(self, name: str, charge: Charge) -> float:
        """Where a charge is lowest, within what the relations allow if nothing else ends it."""
        wish = charge.cheapest
        if math.isinf(wish) and wish in self.region.range(self.grid.feature(name)):
            return self._overall_box.get(name, _ANYWHERE)[wish > 0]
        return wish

    def problem(
        self,
        objective: Literal["query", "changes", "none"] = "query",
        max_changes: int | None = None,
    ) -> Problem:
        """All the limits, with the query's objective, the number of changes, or none."""
        query, builder, region = self.query, ProgramBuilder(self.grid), self.region
        self._add_bounds(builder, self.output, query.at_least, query.at_most)
        if objective == "query":
            self._add_objective(builder)
        else:
            builder.add_form(self.changes if objective == "changes" else {}, weight=1.0)
        for name, ends in query.limits.outputs.items():
            self._add_bounds(builder, self.model.output_index(name), *ends)
        for offset, (_, rhs) in enumerate(region.restrictions.judges, len(self.model.base)):
            builder.add_form({}, rhs, margins=np.eye(len(self.grid.base))[offset])
        for terms, rhs, margins in self._relation_forms:
            builder.add_form(terms, rhs, margins=margins)
        for point in query.unlike:
            builder.add_form(*differing_form(region, self.changes, point, query.minimises_change))
        home, most = None, query.limits.max_changes if max_changes is None else max_changes
        if most is not None:
            builder.add_form(self.changes, -most)
            most -= int((~region.staying).sum())
            home = np.where(region.staying, self.grid.trees.offsets[:-1] + region.home, NONE)
        solver = self._solver if objective == "query" else self._uncharged_solver
        verified = [variable.index for variable in solver.variables.values()] if solver else []
        verified = list(range(len(self.grid.features))) if -1 in verified else verified
        program = builder.build(region.allowed, verified, home, most or 0)
        return Problem(self.grid.trees, program, solver)

    def _add_bounds(
        self, builder: ProgramBuilder, output: int, low: float | None, high: float | None
    ) -> None:
        for sign, end in (1, low), (-1, high):
            if end is not None:
                for first in self.copies:
                    score = score_of(self.grid, first + output, sign)
                    builder.add_score(score, score.score_for(end))

    def _add_objective(self, builder: ProgramBuilder) -> None:
        query = self.query
        if not (self.formula or query.has_target):
            for first in self.copies:
                builder.add_score(score_of(self.grid, first + self.output, query.sign), weight=1.0)
            return
        terms = self._charge_terms
        margins = query.sign * self._margins(self.formula.weights if self.formula else {})
        for first in self.copies if margins.any() else (0,):
            builder.add_form(terms, weight=1.0, margins=np.roll(margins, first))
        for added, constant in self._solver.surcharges if self._solver else ():
            tighter = dict(terms)
            for index, own in added.items():
                missing = self.grid.features[index].n_segments - len(own)
                tighter[index] = terms.get(index, 0) - np.pad(own, (0, missing))
            for first in self.copies if margins.any() else (0,):
                builder.add_form(tighter, constant, 1.0, np.roll(margins, first))

    @cached_property
    def _charge_terms(self) -> Terms:
        terms = {}
        for name, charge in self.charges.items():
            index = self.grid.feature_index(name)
            wish = math.nan if self.grid.features[index].levels else self._wish(name, charge)
            terms[index] = -charge.per_segment(self.region, index, wish)
        return terms

    def _margins(self, weights: Mapping[Term, float]) -> Floats:
        """The weights that a formula or a relation gives to the grid's outputs."""
        margins = np.zeros(len(self.grid.base))
        for term, weight in weights.items():
            if isinstance(term, str) and term not in self.region.start:
                margins[self.model.output_index(term)] = weight
        return margins

    @cached_property
    def changes(self) -> Terms:
        """-1 for every segment that changes its feature."""
        terms, region = {}, self.region
        for index, feature in enumerate(self.grid.features):
            if self.query.limits.may_move(feature.name):
                terms[index] = np.full(feature.n_segments, -1.0)
                terms[index][region.home[index]] += region.staying[index]
        return terms

    def _variable(self, term: Term) -> Variable:
        region = self.region
        if isinstance(term, Category):
            index = self.grid.feature_index(term.feature)
            feature = self.grid.features[index]
            flags = np.arange(feature.n_segments) == feature.segment(term.label)
            return Variable(index, Feature(term.feature), flags * 1.0, flags * 1.0)
        if term not in region.start:
            return Variable(-1, Feature(term), np.array([-np.inf]), np.array([np.inf]))
        index, near = self.grid.feature_index(term), region.start[term]
        feature, domain = self._judged.features[index], region.domain(index)
        spans = domain.spans if domain.multiples else decimal_spans(feature, *domain.spans)
        if is_missing(near):
            near = round((feature.low + feature.high) / 2, feature.decimals)
        return Variable(index, feature, *spans, domain.multiples, near, near, domain.own == near)

    @cached_property
    def _variables(self) -> dict[Term, Variable]:
        self.region.allowed  # noqa: B018  A feature that is left no value is the plainer fault.
        return {term: self._variable(term) for term in self._related}

    @cached_property
    def _overall_box(self) -> Box:
        def box_under(relations: list[Relation]) -> Box | None:
            variables = {t: self._variables[t] for one in relations for t in one.weights}
            return RelationSolver(variables, relations).overall_box() if relations else {}

        if (box := box_under(self._stated)) is not None:
            return box
        guilty = self._stated
        for relation in self._stated:
            others = [one for one in guilty if one is not relation]
            guilty = others if box_under(others) is None else guilty
        texts = listing(dict.fromkeys(relation.text for relation in guilty))
        raise ConstraintError(
            f"No values within the locks and ranges obey {texts}; loosen one of them."
        )

    @cached_property
    def _uncharged_solver(self) -> RelationSolver | None:
        if not self.relations:
            return None
        self._overall_box  # noqa: B018  Refuses relations that can never hold.
        needs_outputs = any(variable.index < 0 for variable in self._variables.values())
        outputs = replace(self.grid, data=None, adapt=None) if needs_outputs else None
        return RelationSolver(self._variables, self.relations, outputs)

    @cached_property
    def _solver(self) -> RelationSolver | None:
        solver = self._uncharged_solver
        charged = {
            name: replace(self._variables[name], charge=charge, wish=self._wish(name, charge))
            for name, charge in self.charges.items()
            if name in self._variables and not is_missing(charge.reference)
        }
        if not (solver and charged):
            return solver
        variables = solver.variables | charged
        added = surcharges(variables, self._stated)
        return RelationSolver(variables, solver.relations, solver.model, added)

    @cached_property
    def _relation_forms(self) -> list[tuple[Terms, float, Floats]]:
        signed = [(r, sign) for r in self.relations for sign in ((-1, 1) if r.equal else (-1,))]
        return [self._relation_form(relation, sign) for relation, sign in signed]

    def _relation_form(self, relation: Relation, sign: int) -> tuple[Terms, float, Floats]:
        """One direction of a relation, with each segment at its most favourable value."""
        terms: dict[int, Floats] = {}
        size, region = abs(relation.limit), self.region
        for term, weight in relation.weights.items():
            variable = self._variables[term]
            if variable.index < 0:
                continue
            ends = variable.ends if sign * weight > 0 else variable.starts
            values = np.where(variable.starts <= variable.ends, sign * weight * ends, 0)
            size += np.abs(values[np.isfinite(values)]).max(initial=0)
            if isinstance(term, str):
                # A missing value breaks no law.
                may_be_missing = region.allowed[region.part(variable.index).stop - 1]
                values = np.append(values.clip(-_HUGE, _HUGE), _HUGE * may_be_missing)
            terms[variable.index] = (
                terms[variable.index] + values if variable.index in terms else values
            )
        return terms, sign * relation.limit - 1e-13 * size, sign * self._margins(relation.weights)


def _is_settled(law: Relation, limits: Constraints, origin: Point) -> bool:
    """Whether a law holds whatever the search does, because none of its features may move."""
    is_fixed = all(term in origin and not limits.may_move(str(term)) for term in law.weights)
    return is_fixed and law.holds(origin)
