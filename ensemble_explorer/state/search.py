"""The searches that a visitor starts, and what they have found so far."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import param

from ..advice.answering import answer
from ..advice.recommendation import Recommendation
from ..advice.trade_offs import Front, front_of
from ..advice.variants import Variants, Variety, variants_of
from ..model.constraints import Constraints
from ..model.features import Point
from ..model.query import Query
from ..search.options import RunOptions
from ..search.progress import Progress
from ..search.results import SearchResult
from ..support.compiling import on_first_compilation
from ..wording.results import expectation_sentence, told
from ..wording.searches import meets_target
from .jobs import Job

if TYPE_CHECKING:
    from .explorer import ExplorerState

_LONGEST_TRACE = 400
_JOBS = ("search", "variants", "expectation")


class SearchState(param.Parameterized):
    """Answers the explorer's ``query``, one search at a time, into its ``result``."""

    asked = param.ClassSelector(class_=Query, doc="The checked query that all of this answers.")
    running = param.Boolean(False)
    stopping = param.Boolean(False, doc="Whether a search has been told to stop.")
    compiling = param.Boolean(False, doc="Whether the search had to wait for the compiler.")
    trace = param.List([], item_type=Progress, doc="The search so far, oldest first.")
    answer = param.ClassSelector(class_=SearchResult, doc="Unless a trade-off was asked for.")
    front = param.ClassSelector(class_=Front, doc="A trade-off, as far as it is known.")
    variety = param.Selector[Variety | None](objects=[None, "fewer", "alternatives"])
    variants = param.ClassSelector(class_=Variants, doc="Those of that variety, once found.")
    expectation = param.String(
        "", allow_None=True, doc="What the data says of the model's answer; None until known."
    )

    def __init__(self, explorer: ExplorerState) -> None:
        super().__init__()
        self.explorer = explorer
        self._put: Query | None = None  # As the explorer held it, with its defaults left open.
        self._row: int | None = None
        self._visited: list[Point] = []
        explorer.param.watch(self._follow_result, "result")

    def ask(self, goal: Any = "max", **parts: Any) -> None:
        """Put a new question, given as parts of a `Query`, from the current point.

        It keeps the locks, limits, prices and tolerances, and goes by the data if there is any.
        """
        explorer = self.explorer
        kept = {key: getattr(explorer.question, key) for key in ("prices", "tolerances")}
        explorer.question = Query(**{"basis": explorer.usual_basis, **kept, **parts}, goal=goal)
        self.ask_again()

    def ask_again(self) -> None:
        """Answer the explorer's query as it now stands."""
        self._start(self.explorer.query, [])

    def switch(self, basis: Any) -> None:
        """Put the same question to the "model" or the "data", from the same start."""
        if self._put is not None and not self.outdated:
            self.explorer.question = replace(self.explorer.question, basis=basis)
            self._start(replace(self._put, basis=basis), self._visited)

    def _start(self, query: Query, visited: list[Point]) -> None:
        explorer, model = self.explorer, self.explorer.model
        asked = query.checked(model)

        def work(job: Job) -> SearchResult | Front:
            with on_first_compilation(lambda: job.report(None)):
                if asked.against:
                    return front_of(model, asked, on_point=job.report, **self._options(job))
                found = answer(model, asked, **self._options(job) | {"progress": job.report})
                assert isinstance(found, SearchResult)
                told(found)  # Its lazy parts must not hold up the page.
                return found

        self.dismiss()
        self._put, self._row, self._visited = query, explorer.row, [query.start, *visited]
        self.param.update(asked=asked, running=True, stopping=False, compiling=False)
        explorer.jobs.run("search", work, self._finish, progress=self._note, failed=self._fail)

    def _options(self, job: Job) -> RunOptions:
        return {
            "cancel": job.cancel,
            "client": self.explorer.client,
            "time_limit": self.explorer.jobs.time_limit,
            # One core is left for the page.
            "threads": max(1, (os.cpu_count() or 1) - 1),
        }

    def _note(self, news: Progress | Front | None) -> None:
        if news is None:
            self.compiling = True
        elif isinstance(news, Front):
            self._show_front(news)
        else:
            kept = self.trace if len(self.trace) < _LONGEST_TRACE else self.trace[::2]
            self.trace = [*kept, news]

    def _show_front(self, front: Front) -> None:
        if self.explorer.result not in front.results:
            self.explorer.result = None
        self.front = front

    def _finish(self, found: SearchResult | Front) -> None:
        if isinstance(found, Front):
            self._show_front(found)
        else:
            self.answer = found
            self.explorer.result = found
        self.running = False

    def _fail(self, message: str) -> None:
        self.dismiss()
        self.explorer.tell(message)

    def _follow_result(self, _: object) -> None:
        explorer, found = self.explorer, self.explorer.result
        if found is not None and found not in (*self.options, *(self.front or ())):
            # One that was assigned from outside is shown as the answer to its own query.
            self._forget()
            self._put, self._row, self._visited = found.query, explorer.row, [found.start]
            explorer.question = found.query
            self.param.update(asked=found.query, answer=found)
        explorer.jobs.drop("expectation")
        self.expectation = ""
        is_unchecked = explorer.model.data is not None and not isinstance(found, Recommendation)
        if found and found.point and is_unchecked:
            self.expectation = None
            explorer.jobs.run(
                "expectation",
                lambda _: expectation_sentence(found),
                lambda sentence: self.param.update(expectation=sentence),
            )

    @property
    def helpful_release(self) -> Constraints | None:
        """The limits without the one that keeps a target out of reach, if there is such a one."""
        blocker = self.answer and self.answer.blocker
        if not (blocker and blocker.reaches):
            return None
        # A step from the model's description comes back by itself.
        limits = blocker.limits.checked(self.explorer.model)
        return None if limits == self.explorer.constraints else limits

    def release_blocker(self) -> None:
        """Lift the limit that keeps the target out of reach, and try again."""
        if limits := self.helpful_release:
            self._ask_within(limits)

    def keep_unchanged(self, feature: str) -> None:
        """Lock a feature where the search started, and look for the best without it."""
        if (asked := self.asked) is not None:
            name = self.explorer.model.feature(feature).name
            locks = {**asked.limits.locked, name: asked.start[name]}
            self._ask_within(replace(asked.limits, locked=locks))

    def _ask_within(self, limits: Constraints) -> None:
        if self.asked is not None and not self.outdated:
            # The answer may have been applied since, and its other changes must not stick.
            self.explorer.change(point=self.asked.start, constraints=limits, gesture=object())
            self.ask_again()

    def cancel(self) -> None:
        """Stop searching, and keep the best that was found."""
        self.stopping = True
        for key in _JOBS:
            self.explorer.jobs.stop(key)

    def dismiss(self) -> None:
        """Forget the answers."""
        self._forget()
        self.explorer.result = None

    def _forget(self) -> None:
        for key in _JOBS:
            self.explorer.jobs.drop(key)
        self._put = None
        nothing = dict.fromkeys(["asked", "answer", "front", "variety", "variants"])
        self.param.update(nothing, running=False, trace=[])

    def vary(self, variety: Variety | None) -> None:
        """Look for the best with "fewer" changes, or for "alternatives" to the answer."""
        explorer, found = self.explorer, self.answer
        explorer.jobs.drop("variants")
        if found is None:
            return
        explorer.result = found
        self.param.update(variety=variety, variants=None, stopping=False)
        if variety is None:
            return

        def work(job: Job) -> Variants:
            variants = variants_of(found, variety, **self._options(job))
            for other in variants.results:
                told(other)
            return variants

        def fail(message: str) -> None:
            self.variety = None
            explorer.tell(message)

        explorer.jobs.run("variants", work, lambda v: self.param.update(variants=v), failed=fail)

    @property
    def options(self) -> list[SearchResult]:
        """The answer among its variants, for the visitor to choose from."""
        if self.answer is None:
            return []
        others = self.variants.results if self.variants else []
        return [*others, self.answer] if self.variety == "fewer" else [self.answer, *others]

    @property
    def best_point(self) -> Point | None:
        """The result's point or, while the model is searched, the best so far if it will do."""
        if self.explorer.result is not None:
            return self.explorer.result.point
        asked = self.asked
        if asked is None or asked.basis == "data" or not self.trace:
            return None
        return self.trace[-1].point if meets_target(asked, self.trace[-1].prediction) else None

    @property
    def outdated(self) -> str | None:
        """Why what was found no longer answers the page's query, if it does not."""
        explorer, put, asked = self.explorer, self._put, self.asked
        if put is None or asked is None:
            return None
        now = explorer.query
        if put.output != now.output:
            output = explorer.model.output_info[explorer.model.output_index(put.output)]
            return f"This was found for {output.title}."
        if self._row != explorer.row:
            return "This was found for another row."
        if put.limits != now.limits:
            return "The locks or limits have changed since."
        if now.start not in self._visited and now.start != self.best_point:
            return "The inputs have changed since."
        if (put.prices, put.tolerances) != (now.prices, now.tolerances):
            return "The prices or tolerances have changed since."
        if replace(put, start=None, unlike=()) != replace(now, start=None):
            return "The question has changed since."
        return None

    def apply(self) -> None:
        """Move to `best_point`, unless that would take back what the visitor has changed since."""
        if (point := self.best_point) is not None and not self.outdated:
            self._visited.append(point)
            # As a gesture, so that the cards stay put and their handles are seen to move.
            self.explorer.change(point=point, gesture=object())
