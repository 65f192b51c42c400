"""Reduces a report to the findings of `suture check`, as plain data that can be sent between processes."""

import dataclasses
from typing import NamedTuple

from .. import codes
from .._prelude import LIBRARY_FOLDERS
from .._records import Break, Fallback, Location
from ..errors import RecompileLimitError
from ..reports import Report
from .baseline import Entry
from .statements import Statement, Statements


class Span(NamedTuple):
    """A line, or part of one. Lines and columns count from 1, columns are in characters, and the end is excluded."""

    filename: str
    lineno: int
    columns: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.filename}:{self.lineno}"

    @classmethod
    def of(cls, at: Location) -> "Span":
        before, inside, _ = at.split()
        columns = (len(before) + 1, len(before + inside) + 1) if inside and at.column >= 0 else None
        return cls(at.filename, max(at.lineno, 1), columns)


@dataclasses.dataclass(frozen=True)
class Finding:
    code: str
    title: str
    reason: str
    hint: str
    span: Span
    diagnostic: str  # This is the text for a terminal, which has everything but the remark.
    context: tuple[str, ...] = ()
    remark: str = ""

    @property
    def message(self) -> str:
        return "\n".join(filter(None, [self.reason, *self.context, self.remark, f"hint: {self.hint}"]))


@dataclasses.dataclass(frozen=True)
class Site:
    """The breaks with one code in one statement, which a baseline accepts as one."""

    entry: Entry
    findings: list[Finding]


@dataclasses.dataclass(frozen=True)
class Survey:
    """The findings of one run. Its lists are in source order, so they do not depend on the timing of threads."""

    regions: int
    sites: list[Site]  # These are the breaks that the program has not declared.
    declared: list[Finding]
    recompile_limits: list[Finding]
    other_fallbacks: list[Finding]
    never_finished: list[Span]  # These are the side exits of regions that have taken one in every run.


def _own_frames(item: Break) -> list[Location]:
    """Returns the stack up to the project's last frame, so that a break inside a library counts at its call."""
    own = [depth for depth, at in enumerate(item.stack, 1) if not at.filename.startswith(LIBRARY_FOLDERS)]
    return item.stack[: own[-1]] if own else item.stack


def _of_break(item: Break, color: bool) -> Finding:
    *callers, at = _own_frames(item)
    context = [f"the break is at {item.stack[-1]}"] if at != item.stack[-1] else []
    context += [f"the value is computed at {item.origin}"] if item.origin else []
    context += dict.fromkeys(f"called from {caller}" for caller in reversed(callers))
    title = codes.lookup(item.code).title
    return Finding(item.code, title, item.reason, item.hint, Span.of(at), item.diagnostic(color=color), tuple(context))


def _of_fallback(item: Fallback, color: bool) -> Finding:
    span = Span(item.filename, max(item.lineno, 1))
    reason = f"`{item.function}` runs uncompiled. {item.reason}"
    return Finding(item.code, codes.lookup(item.code).title, reason, item.hint, span, item.diagnostic(color=color))


def survey_of(report: Report, *, color: bool) -> Survey:
    """Collects the findings. Call it in the process that made the report, which knows how each file was imported."""
    statements = Statements()
    sites: dict[tuple[str, Statement, str], Site] = {}
    declared = []
    for item in sorted(report.breaks, key=lambda item: (_own_frames(item)[-1], item.code)):
        if codes.lookup(item.code).is_declared:
            declared.append(_of_break(item, color))
            continue
        at = _own_frames(item)[-1]
        statement = statements.around(at)
        entry = Entry(statement.file, statement.function, item.code, statement.source)
        sites.setdefault((at.filename, statement, item.code), Site(entry, [])).findings.append(_of_break(item, color))

    by_place = {(item.filename, item.lineno, item.code): item for item in report.fallbacks}
    fallbacks = [_of_fallback(by_place[place], color) for place in sorted(by_place)]
    limits = [finding for finding in fallbacks if finding.code == RecompileLimitError.code]
    others = [finding for finding in fallbacks if finding.code != RecompileLimitError.code]
    exits = {Span.of(each.exited_at[0]) for each in report.regions if each.side_exits == each.runs > 0}
    return Survey(len(report.regions), list(sites.values()), declared, limits, others, sorted(exits, key=str))
