"""Reports on what was compiled, what was not, and why."""

import dataclasses
import sys
from collections.abc import Callable
from types import CoroutineType, GeneratorType, MethodType
from typing import Any

from . import _core, codes
from ._compile import JOURNAL, compilation_of, home_of, new_function, uncompiled, why_unsupported
from ._compiled_module.proxies import wrappers_of
from ._records import Break, Fallback, Outcome, Recompile, Region, Stage, Transition
from ._report.journal import Entries, Reader
from ._report.terminal import wants_color
from ._settings import Settings
from ._source import Sources

__all__ = [
    "Break",
    "Fallback",
    "Outcome",
    "Recompile",
    "Region",
    "Report",
    "Stage",
    "Transition",
    "explain",
    "report",
    "wants_color",
]


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """The regions, breaks, recompiles and fallbacks of compiled code, with the `settings` that were in force.

    `flow` counts how calls passed between the regions and breaks. `outcome` says how the call ended if the report comes
    from `explain`, and is otherwise None.
    """

    regions: list[Region]
    breaks: list[Break]
    recompiles: list[Recompile]
    fallbacks: list[Fallback]
    settings: dict[str, Any]
    flow: list[Transition] = dataclasses.field(default_factory=list)
    outcome: Outcome | None = None
    _sources: Sources = dataclasses.field(default_factory=Sources, compare=False)

    def __repr__(self) -> str:
        from ._report.render import wording

        return f"<Report: {wording.summary(self)}>"

    def __str__(self) -> str:
        return self.to_text(color=False)

    def to_text(self, *, color: bool | None = None) -> str:
        """Return the report as text, by default in colour if `sys.stdout` is a terminal and `NO_COLOR` is unset."""
        from ._report.render import text

        return text.to_text(self, wants_color(sys.stdout) if color is None else color)

    def to_json(self) -> str:
        """Return the report as JSON, in the format that `report.schema.json` in this package describes."""
        from ._report.render import data

        return data.to_json(self)

    def to_html(self) -> str:
        """Return the report as a whole HTML page, which needs no other file."""
        from ._report.render import page

        return page.document(self)

    def _repr_html_(self) -> str:
        from ._report.render import page

        return page.fragment(self)


def _read(journal: _core.Journal, function_ids: list[int] | None, settings: Settings | None) -> Report:
    return report_of(Entries.of(journal, function_ids), settings)


def report_of(entries: Entries, settings: Settings | None) -> Report:
    reader = Reader()
    breaks, break_stages = reader.breaks(entries.breaks)
    return Report(
        [reader.region(entry) for entry in entries.regions],
        breaks,
        [reader.recompile(entry) for entry in entries.recompiles],
        [reader.fallback(entry) for entry in entries.fallbacks],
        (settings.describe() if settings else {}) | {"threads": _core.get_num_threads(), "cpu": _core.target_cpu()},
        reader.flow(entries, break_stages),
        _sources=reader.sources,
    )


def _with_fallback(found: Report, fn: Callable[..., Any], code: str, reason: str | None = None) -> Report:
    entry = codes.lookup(code)
    filename, lineno, function, home = home_of(fn)
    source = found._sources.line(filename, lineno, home)
    found.fallbacks.append(Fallback(code, reason or entry.message, entry.hint, filename, lineno, function, source))
    return found


def report(fn: Callable[..., Any] | None = None) -> Report:
    """Return a report of what has happened since `reset()`, to the compiled function `fn` or to all of them."""
    if fn is None:
        return _read(JOURNAL, None, None)
    if not callable(fn):
        raise TypeError(f"suture.report needs a compiled function, not {type(fn).__name__}")
    # A plain method of a compiled module runs that module's code.
    subject = fn.__self__ if type(fn) is MethodType and not compilation_of(fn) else fn
    if compilation := compilation_of(subject):
        compilations = filter(None, map(compilation_of, wrappers_of(subject)))
        return _read(JOURNAL, [each.compiled.id for each in compilations], compilation.settings)
    empty, why = _read(_core.Journal(), None, None), why_unsupported()
    return _with_fallback(empty, fn, "F005", f"{why}.") if why else _with_fallback(empty, fn, "F004")


def explain(fn: Callable[..., Any]) -> Callable[..., Report]:
    """Return a function that runs `fn` once, compiled afresh with breaks allowed, and returns a report of that run.

    If `fn` raises an `Exception`, it is caught, and the report's `outcome` says so.
    """
    if not callable(fn):
        raise TypeError(f"suture.explain needs a callable, not {type(fn).__name__}")
    compilation = compilation_of(fn)
    settings = dataclasses.replace(compilation.settings if compilation else Settings(), fullgraph=False, back_off=False)
    requested = compilation.requested if compilation else settings
    plain = uncompiled(fn)

    def run(*args: Any, **kwargs: Any) -> Report:
        journal = _core.Journal()
        callee = plain
        if not why_unsupported():
            callee = _core.wrap(plain, new_function(plain, requested, settings, journal), _core.ObjectWrapper)
        try:
            result = callee(*args, **kwargs)
            outcome = Outcome.returned(result)
        except Exception as error:
            result, outcome = None, Outcome.raised(error)
        found = report(plain) if callee is plain else _read(journal, None, settings)
        if isinstance(result, GeneratorType | CoroutineType):
            result.close()
            found = _with_fallback(found, plain, "F006")
        return dataclasses.replace(found, outcome=outcome)

    return run
