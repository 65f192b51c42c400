"""Renders a verdict as text for people to read."""

from .._report.terminal import printable
from .findings import Finding
from .verdict import Verdict


def _failure(finding: Finding) -> str:
    return finding.diagnostic + (f"\n{printable(finding.remark)}" if finding.remark else "")


def render(verdict: Verdict) -> str:
    allowed = ("declared", verdict.declared), ("in the baseline", verdict.accepted)
    lines = [f"{why}: {finding.span}: {finding.code} {finding.reason}" for why, some in allowed for finding in some]
    lines += [f"warning: {warning}" for warning in verdict.warnings]
    return "\n\n".join([*map(_failure, verdict.failures), "\n".join([*map(printable, lines), verdict.summary])])
