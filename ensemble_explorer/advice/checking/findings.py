"""What a check finds, and how grave each thing is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args, overload

import pandas as pd

from ...analysis.evaluation import Evaluation
from ...analysis.importance import Importance
from ...model.constraints import Constraints
from ...model.features import Point
from ...support.accounts import Account, Accounted, plain
from .effects import Effect
from .versions import Difference

Gravity = Literal["broken", "unproved", "warning", "note", "good"]
type Kind = Literal[
    "promise", "error", "calibration", "weak group", "importance", "input", "version", "unmeasured"
]
type Evidence = Evaluation | Importance | Effect | Difference


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """One thing worth knowing about a model.

    Attributes
    ----------
    kind : str
    gravity : {"broken", "unproved", "warning", "note", "good"}
        The first two are for promises, and a kept one is good.
    evidence : tuple of Evaluation, Importance, Effect or Difference
        The results behind it, the one that it tells of first.
    weight : float
        Orders the findings of one gravity.
    point : dict or None
        The setting that shows it; for an effect, the one after.
    detail
        For a promise, the largest gap that it allows; for a weak group, its row in
        ``worst_groups``; for what could not be measured, the reason.
    """

    kind: Kind
    gravity: Gravity
    evidence: tuple[Evidence, ...] = ()
    weight: float = 0.0
    point: Point | None = None
    detail: Any = None

    @property
    def feature(self) -> str | None:
        """The input that it is about, if it is about one."""
        return next((one.feature for one in self.evidence if isinstance(one, Effect)), None)

    @cached_property
    def _words(self) -> tuple[str, str]:
        from ...wording.findings import finding_words

        return finding_words(self)

    @property
    def title(self) -> str:
        """What was found, in a few words."""
        return self._words[0]

    @property
    def text(self) -> str:
        """The figures behind the title, and how sure they are."""
        return self._words[1]

    def __repr__(self) -> str:
        return f"<Finding ({self.gravity}): {self.title}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        entries = {key: getattr(self, key) for key in _COLUMNS}
        return plain(entries | {"evidence": [one.to_dict() for one in self.evidence]})


_COLUMNS = ("gravity", "kind", "feature", "title", "text", "point")


def gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    order = get_args(Gravity)
    return tuple(sorted(findings, key=lambda one: (order.index(one.gravity), -one.weight)))


@dataclass(frozen=True, eq=False, repr=False)
class Check(Accounted, Sequence[Finding]):
    """The answer of `check`: a sequence of findings, gravest first.

    Attributes
    ----------
    skipped : tuple of str
        The inputs that were not reached before the check was stopped.
    """

    findings: tuple[Finding, ...]
    limits: Constraints
    skipped: tuple[str, ...] = ()
    is_cancelled: bool = False
    seconds: float = 0.0

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Finding]: ...
    def __getitem__(self, index: int | slice) -> Finding | Sequence[Finding]:
        return self.findings[index]

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    @property
    def verdict(self) -> Literal["broken", "unproved", "kept"] | None:
        """The worst that became of a promise; None if none was made."""
        gravities = {one.gravity for one in self.findings if one.kind == "promise"}
        if "broken" in gravities:
            return "broken"
        return "unproved" if "unproved" in gravities else "kept" if gravities else None

    def account(self) -> Account:
        from ...wording.findings import check_account

        return check_account(self)

    def to_frame(self) -> pd.DataFrame:
        """A row per finding: ``gravity``, ``kind``, ``feature``, ``title``, ``text``, ``point``."""
        rows = [[getattr(one, key) for key in _COLUMNS] for one in self.findings]
        return pd.DataFrame(rows, columns=_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        entries = {"verdict": self.verdict, "skipped": self.skipped, "seconds": self.seconds}
        return plain(entries) | {"findings": [one.to_dict() for one in self.findings]}
