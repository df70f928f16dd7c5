"""One visitor's check of the model: the files that they add, and the findings as they come."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import param

from ..advice.checking.checkup import check
from ..advice.checking.effects import Effect, largest_effect
from ..advice.checking.findings import Check, Finding, gravest_first
from ..advice.checking.versions import require_comparable
from ..analysis.evaluation import evaluate
from ..importers.loading import load
from ..model.ensemble import Model
from ..support.errors import DataError, ExplorerError
from .explorer import ExplorerState
from .jobs import Job

# Base64 of this much still fits one message of the page's connection.
MAX_BYTES = 14_000_000
_SECONDS = 25.0
# After a link, proving the digits that the page does not show would take most of the time.
_CLOSE = 0.005


class CheckState(param.Parameterized):
    """Checks the state's output within its limits, in the background."""

    test = param.DataFrame(doc="Rows with outcomes that the model has not seen, or None.")
    old = param.ClassSelector(class_=Model, doc="An earlier version to compare with, or None.")
    files = param.Dict({}, doc="The names of the files behind `test` and `old`.")
    findings = param.List([], item_type=Finding, doc="Those so far, gravest first.")
    result = param.ClassSelector(class_=Check, doc="The whole check, once it has ended.")
    failure = param.String("", doc="Why the check could not be made.")
    effect = param.ClassSelector(class_=Effect, doc="The answer to `ask`, or None.")

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state
        self._asked: tuple[Any, ...] | None = None

    def is_running(self, job: str = "check") -> bool:
        """Whether the "check", the "effect" or the reading of a "file" is under way."""
        return self.state.jobs.is_running(f"trust {job}")

    def stop(self) -> None:
        """End the work early, and keep what it has found."""
        for job in "check", "effect":
            self.state.jobs.stop(f"trust {job}")

    def _settings(self, job: Job, seconds: float) -> dict[str, Any]:
        seconds = min(seconds, self.state.jobs.time_limit)
        return {"client": self.state.client, "cancel": job.cancel, "time_limit": seconds}

    def _question(self, **more: Any) -> dict[str, Any]:
        state = self.state
        return {"limits": state.constraints, "output": state.output, "start": state.point} | more

    def keep_current(self) -> None:
        """Check, unless the findings already belong to these limits, output and files."""
        asked = self.state.constraints, self.state.output, id(self.test), id(self.old)
        if asked != self._asked:
            self._asked = asked
            self.start()

    def start(self) -> None:
        """Check afresh."""
        question = self._question(test=self.test, against=self.old)

        def work(job: Job) -> Check:
            found: list[Finding] = []

            def report(finding: Finding) -> None:
                finding.text  # noqa: B018  Counts real rows, which must not hold up the page.
                found.append(finding)
                job.report(list(gravest_first(found)))

            settings = self._settings(job, _SECONDS)
            return check(self.state.model, on_finding=report, **question, **settings)

        with param.parameterized.batch_call_watchers(self):
            self.param.update(findings=[], result=None, failure="")
            self.state.jobs.run(
                "trust check",
                work,
                lambda result: self.param.update(findings=list(result), result=result),
                progress=lambda findings: self.param.update(findings=findings),
                failed=partial(setattr, self, "failure"),
            )

    def evidence[T](self, kind: type[T]) -> T | None:
        """The first result of a kind behind the findings so far."""
        results = (one for finding in self.findings for one in finding.evidence)
        return next((one for one in results if isinstance(one, kind)), None)

    def ask(self, feature: str, direction: Any, max_step: float | None) -> None:
        """Find one input's largest effect."""
        question = self._question(direction=direction, max_step=max_step, within=_CLOSE)

        def work(job: Job) -> Effect:
            settings = question | self._settings(job, _SECONDS)
            effect = largest_effect(self.state.model, feature, scale="prediction", **settings)
            effect.real_rows  # noqa: B018  As above.
            return effect

        self.effect = None
        self._run("effect", work, lambda effect: self.param.update(effect=effect))

    def _run(self, job: str, work: Callable[[Job], Any], done: Callable[[Any], object]) -> None:
        def fail(message: str) -> None:
            self.state.tell(message)
            self.param.trigger("files")

        self.state.jobs.run(f"trust {job}", work, done, failed=fail)

    def add_file(self, kind: str, name: str, content: bytes) -> None:
        """Read a file as the "test" table or the "old" model. Nothing of it stays on disk."""
        if len(content) > MAX_BYTES:
            raise DataError(
                f"{name!r} is over {MAX_BYTES // 10**6} MB; use the check command for it."
            )
        read = partial({"test": _read_test, "old": _read_version}[kind], self.state.model)

        def work(_: Job) -> Any:
            with TemporaryDirectory() as folder:
                path = Path(folder, "upload" + "".join(filter(_is_plain, Path(name).suffixes)))
                path.write_bytes(content)
                try:
                    return read(path, self.state.output)
                except ExplorerError as error:
                    message = str(error).replace(str(path), name).replace(path.name, name)
                    raise DataError(message) from None

        def done(value: Any) -> None:
            self.param.update({kind: value}, files=self.files | {kind: name})

        self._run("file", work, done)

    def remove_file(self, kind: str) -> None:
        """Forget the "test" table or the "old" model."""
        if kind in self.files:
            files = {key: name for key, name in self.files.items() if key != kind}
            self.param.update({kind: None}, files=files)


def _is_plain(suffix: str) -> bool:
    return suffix[1:].isalnum() and len(suffix) < 12


def _read_test(model: Model, path: Path, output: str) -> Any:
    return evaluate(model, path, output=output).table


def _read_version(model: Model, path: Path, _: str) -> Model:
    old = load(path, model.data, target=model.target if model.data is not None else None)
    require_comparable(old, model)
    return old
