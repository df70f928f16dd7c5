"""The report's short account of how far the model can be trusted."""

import threading

from ..advice.checking.checkup import check
from ..advice.checking.findings import Check, Finding
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..support.markup import Node, h
from ..wording.findings import GRAVITIES, scope_sentence
from ..wording.phrases import counted

_SECONDS, _MOST_OTHERS = 5.0, 2
_ALWAYS = ("promise", "error", "unmeasured", "importance", "version")


def trust_section(
    model: Model, output: int, found: Check | None = None, cancel: threading.Event | None = None
) -> Node:
    """The error, what the model leans on, and the gravest other findings.

    Without ``found``, one output is checked for a few seconds, among realistic settings.
    """
    if found is None:
        limits = Constraints(realistic=model.data is not None)
        name = model.outputs[output]
        found = check(model, limits, output=name, time_limit=_SECONDS, cancel=cancel)
    others = [one for one in found if one.kind not in _ALWAYS][:_MOST_OTHERS]
    shown = [one for one in found if one.kind in _ALWAYS or one in others]
    shown.sort(key=lambda one: one.kind not in ("error", "unmeasured"))
    notes = [scope_sentence(found.limits)]
    if left_out := len(found) - len(shown):
        notes.append(f"The full check has {counted(left_out, 'more finding')}.")
    if found.skipped:
        notes.append(f"It did not reach {counted(len(found.skipped), 'input')}.")
    return h(
        "section.trust",
        h("h2", "How far to trust this"),
        map(_entry, shown),
        h("p.muted.small", " ".join(notes)),
    )


def _entry(finding: Finding) -> Node:
    colour = {"note": "", "good": ".good"}.get(finding.gravity, ".warn")
    badge = h(f"span.badge{colour}", GRAVITIES[finding.gravity])
    return h("p", badge, h("b", f"{finding.title}."), " ", finding.text)
