"""Pipelines: the last step's trees, over the original columns, units and labels.

`lineage` says which original column each of the model's columns is made from. All values come
from the pipeline's own steps, so that no arithmetic is repeated here.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from ...model.features import Feature, Segments, Value, is_missing
from ...model.grid import regrid
from ...support.errors import DataError, ExplorerError, ModelError
from ...support.numbers import Floats
from ..columns import label_key, named_columns
from ..imported import Imported, Peek, feature_names, first_line, plain_labels
from .bisection import Bisection, run_together
from .lineage import Lineage, Tracer, is_idle, record_fields, takes_records, unknown_step
from .probe import InputColumn, Probe

_SMALLEST = 5e-324
_USUAL_FILLERS = ("missing", "missing_value")


def read_live(source: Pipeline, peek: Peek, read: Callable[[Any, Peek], Imported]) -> Imported:
    """Import a fitted pipeline, using ``read`` for its last step."""
    steps, last = _flattened(source)
    if not steps:
        return read(last, peek)
    if not hasattr(steps[0], "n_features_in_") and not takes_records(steps[0]):
        read(last, lambda: None)  # Says so if the pipeline is not fitted.
        raise unknown_step(steps[0])
    try:
        return _Importer(source, steps, last, peek).imported(read)
    except ExplorerError:
        raise
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise ModelError(
            f"The pipeline's steps fail on test values ({first_line(error)}); fit it again with "
            "this scikit-learn, or load its last step with transformed data."
        ) from error


def _flattened(source: Pipeline) -> tuple[list[Any], Any]:
    steps: list[Any] = []
    for _, step in source.steps:
        if isinstance(step, Pipeline):
            inner, last = _flattened(step)
            steps += [*inner, last]
        else:
            steps.append(step)
    return [step for step in steps[:-1] if not is_idle(step)], steps[-1]


class _Importer:
    def __init__(self, source: Pipeline, steps: list[Any], last: Any, peek: Peek) -> None:
        self.source, self.last = source, last
        own_names = getattr(steps[0], "feature_names_in_", None)
        if takes_records(steps[0]):
            own_names = list(record_fields(steps[0]))
        self.names = feature_names(
            own_names, steps[0].n_features_in_ if own_names is None else len(own_names)
        )
        table = peek()
        if table is not None and own_names is None and table.shape[1] == len(self.names):
            table = table.set_axis(self.names, axis=1)
        self.data = named_columns(self.names, table)

        tracer, self.made = Tracer(), [Lineage(origin) for origin in range(len(self.names))]
        for step in steps:
            self.made = tracer.trace(step, self.made)
        self.lineages: dict[int, list[Lineage]] = defaultdict(list)
        for lineage in dict.fromkeys(self.made + tracer.met):
            self.lineages[lineage.origin].append(lineage)
        # Columns that the first step drops are no features, unless positions must be kept.
        origins = range(len(self.names)) if own_names is None else sorted(self.lineages)
        self.features = {origin: self._feature(origin) for origin in origins}
        self.probe = Probe(steps, None if own_names is None else self.names, [], len(self.made))
        self._settle_inputs()

    def imported(self, read: Callable[[Any, Peek], Imported]) -> Imported:
        last = read(self.last, cache(self._transformed_data))
        self.inner = last.model
        if len(self.inner.features) != len(self.made):
            raise ModelError(
                f"The pipeline's steps make {len(self.made)} columns, but its model takes "
                f"{len(self.inner.features)}; fit the pipeline as a whole."
            )
        self._adopt_native_categories()
        is_sparse = sparse.issparse(self.probe.transform(self.probe.rows({})))
        self.absent = np.nan if is_sparse and last.absent_is_missing else 0.0
        self._find_cuts()
        lookups = self._lookups()
        position = {origin: index for index, origin in enumerate(self.features)}
        sources = [(position[c.origin], s) for c, s in zip(self.made, lookups, strict=True)]
        features = tuple(self.features.values())
        trees = regrid(self.inner.trees, features, sources)
        model = replace(self.inner, features=features, trees=trees)
        floors = {f.name: self._floor(origin) for origin, f in self.features.items()}
        borrowed = (self.made[self.inner.feature_index(name)].origin for name in last.borrowed)
        return Imported(
            replace(model, absent=self.inner.absent if self._passes_gaps() else 0.0),
            named=self.probe.names is not None,
            borrowed=tuple(
                self.names[o] for o in borrowed if self.lineages[o][-1].categories is None
            ),
            inputs=self._inputs,
            floors=floors,
        )

    def _passes_gaps(self) -> bool:
        """Whether the steps may have been fitted on a sparse matrix, and hand its gaps on."""
        if self.probe.names is not None or any(f.levels for f in self.features.values()):
            return False
        try:
            made = self.probe.transform(sparse.csr_array((1, len(self.names))))
        except ValueError, TypeError:
            return False
        return sparse.issparse(made) and not made.nnz

    def _inputs(self, rows: pd.DataFrame) -> Any:
        return self.probe.rows({o: rows[f.name].to_numpy() for o, f in self.features.items()})

    def _floor(self, origin: int) -> float:
        return max((lineage.floor for lineage in self.lineages[origin]), default=-np.inf)

    def _markers(self, origin: int) -> list[Value]:
        return list({one.marker for one in self.lineages[origin] if not is_missing(one.marker)})

    def _feature(self, origin: int) -> Feature:
        """An original column, before its cuts are known."""
        name, lineages = self.names[origin], self.lineages[origin]
        known = dict.fromkeys(label for one in lineages for label in one.categories or ())
        if not known:
            return Feature(name)
        seen = {label_key(label) for label in self.data[name].unique()} if name in self.data else ()
        fillers = [
            one.filler
            for one in lineages
            if one.filler in known
            and isinstance(one.filler, str)
            and (label_key(one.filler) not in seen if seen else one.filler in _USUAL_FILLERS)
        ]
        levels = [
            label
            for label in dict.fromkeys([*known, *self._markers(origin)])
            if not is_missing(label) and label not in fillers
        ]
        return Feature(name, levels=tuple(levels) or ("any",), missing_labels=tuple({*fillers}))

    def _settle_inputs(self, native: Sequence[int] = ()) -> None:
        inputs = [InputColumn()] * len(self.names)
        for origin, feature in self.features.items():
            column = self.data.get(feature.name)
            if feature.levels:
                known = [c for one in self.lineages[origin] for c in one.categories or ()]
                is_numeric = all(type(level) in (int, float) for level in feature.levels)
                inputs[origin] = InputColumn(
                    feature.levels[0],
                    "category" if origin in native else np.float64 if is_numeric else object,
                    feature.levels,
                    None if any(label is None for label in known) else np.nan,
                )
            elif column is not None and column.dtype == np.float32:
                inputs[origin] = InputColumn(dtype=np.float32)  # Scalers then work in float32.
        self.probe = replace(self.probe, inputs=inputs)

    def _transformed_data(self) -> pd.DataFrame | None:
        """The data as the last step sees it, for a model that has lost its labels."""
        if any(feature.name not in self.data for feature in self.features.values()):
            return None
        length = len(next(iter(self.data.values())))
        rows = pd.DataFrame({name: self.data.get(name, np.ones(length)) for name in self.names})
        made = self.probe.transform(self.probe.as_taken(rows))
        return None if sparse.issparse(made) else pd.DataFrame(made).rename(columns=str)

    def _adopt_native_categories(self) -> None:
        """Columns that reach the model unencoded keep the categories that it has for them."""
        native = []
        for lineage, inner in zip(self.made, self.inner.features, strict=True):
            feature = self.features[lineage.origin]
            if not inner.levels or feature.levels:
                continue
            if lineage.rescaled:
                raise ModelError(
                    f"The pipeline rescales {feature.name!r} and then treats it as a category; "
                    "pass it through, or encode it with OrdinalEncoder."
                )
            self.features[lineage.origin] = replace(inner, name=feature.name)
            is_labelled = inner.codes_above is None and not hasattr(
                self.last, "get_cat_feature_indices"
            )
            if is_labelled and not all(type(level) is float for level in inner.levels):
                native.append(lineage.origin)
        self._settle_inputs(native)

    def _evaluate(self, places: list[int], probes: list[Floats]) -> list[Floats]:
        """Each of the model's columns at its own probes, with one run of the steps."""
        queued: dict[int, list[Floats]] = defaultdict(list)
        slices = []
        for place, values in zip(places, probes, strict=True):
            origin = self.made[place].origin
            for marker in self._markers(origin):  # An imputer would break the order there.
                values = np.where(values == marker, np.nextafter(values, np.inf), values)
            start = sum(map(len, queued[origin]))
            slices.append(slice(start, start + len(values)))
            queued[origin].append(values)
        joined = {origin: np.concatenate(parts) for origin, parts in queued.items()}
        columns = self.probe.columns(joined, places)
        return [column[own].astype(np.float64) for column, own in zip(columns, slices, strict=True)]

    def _find_cuts(self) -> None:
        zero = [0.0, _SMALLEST] if np.isnan(self.absent) else []
        searches = {
            place: Bisection(np.union1d(inner.cuts, zero), self._floor(lineage.origin))
            for place, (lineage, inner) in enumerate(
                zip(self.made, self.inner.features, strict=True)
            )
            if not self.features[lineage.origin].levels and len(inner.cuts)
        }
        run_together(list(searches.values()), lambda probes: self._evaluate([*searches], probes))
        for place, search in searches.items():
            origin = self.made[place].origin
            markers = np.array(self._markers(origin), np.float64)
            found = [
                self.made[place].edges or search.cuts(),
                markers,
                np.nextafter(markers, np.inf),
            ]
            cuts = np.unique(np.concatenate([self.features[origin].cuts, *found]))
            is_whole = self.inner.features[place].whole and not self.made[place].rescaled
            self.features[origin] = replace(self.features[origin], cuts=cuts, whole=is_whole)

    def _segments(self, values: dict[int, Any]) -> dict[int, Segments]:
        """For each of the model's columns made from these, its segment at each value."""
        places = [place for place, lineage in enumerate(self.made) if lineage.origin in values]
        columns = self.probe.columns(values, places, self.absent)
        return {
            place: self.inner.features[place].segments(
                pd.Series(column[: len(values[self.made[place].origin])]).infer_objects()
            )
            for place, column in zip(places, columns, strict=True)
        }

    def _special_segments(self, values: dict[int, Value]) -> tuple[set[int], dict[int, Segments]]:
        """Which columns accept these values, and the segments that they lead to."""
        accepted: set[int] = set()
        found: dict[int, Segments] = {}
        alike = defaultdict(list)
        for origin in values:  # Columns that went the same way are tried together first.
            alike[frozenset(one.steps for one in self.lineages[origin])].append(origin)
        waiting = list(alike.values())
        while waiting:
            origins = waiting.pop()
            try:
                row = {origin: [values[origin]] for origin in origins}
                segments = self._segments(row)
                with warnings.catch_warnings(action="ignore"):
                    self.source.predict(self.probe.rows(row))  # Forests refuse a sparse NaN.
                found |= segments
                accepted.update(origins)
            except ValueError, TypeError, DataError:
                if len(origins) > 1:
                    waiting += [[origin] for origin in origins]
        return accepted, found

    def _lookups(self) -> list[Segments]:
        ordinary = self._segments(
            {origin: _inside_segments(feature) for origin, feature in self.features.items()}
        )
        unseen = {o: _unseen_label(f) for o, f in self.features.items() if self._is_label(o)}
        accept_unseen, if_unseen = self._special_segments(unseen)
        accept_missing, if_missing = self._special_segments(dict.fromkeys(self.features, np.nan))
        for origin, feature in self.features.items():
            self.features[origin] = replace(
                feature,
                accepts_missing=origin in accept_missing,
                accepts_unseen=origin in accept_unseen,
            )
        lookups = []
        for place, lineage in enumerate(self.made):
            specials = [if_unseen] * bool(self.features[lineage.origin].levels) + [if_missing]
            # A value that is refused needs some entry, though no row will ever reach it.
            ends = [special.get(place, ordinary[place][:1]) for special in specials]
            lookups.append(np.concatenate([ordinary[place], *ends]))
        return lookups

    def _is_label(self, origin: int) -> bool:
        """Whether all that matters of a column's value is which label it is."""
        uses = [lineage for lineage in self.made if lineage.origin == origin]
        is_encoded = {lineage.categories is not None for lineage in uses}
        return bool(self.features[origin].levels) and len(is_encoded) < 2


def _inside_segments(feature: Feature) -> Any:
    if feature.levels:
        return feature.values
    if not len(feature.cuts):
        return np.ones(1)
    return np.r_[np.nextafter(feature.cuts[0], -np.inf), feature.cuts]


def _unseen_label(feature: Feature) -> Value:
    if all(type(level) in (int, float, bool) for level in feature.levels):
        return max(feature.levels) + 1
    return max(plain_labels(map(str, feature.levels)), key=len) + "?"
