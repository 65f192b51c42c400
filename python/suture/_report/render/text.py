"""A report as a compiler's diagnostics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..._records import Break, Fallback, Location, Recompile, Region
from ..terminal import Painter, printable, width
from . import wording

if TYPE_CHECKING:
    from ...reports import Report

_LONGEST_PART = 100  # Of a source line: before, in and after the carets.
_MOST_CALLERS = 8


class _Note(NamedTuple):
    label: str
    text: str
    at: Location | None = None  # To quote below it.


def _clipped(text: str, *, keep_end: bool = False) -> str:
    if len(text) <= _LONGEST_PART:
        return text
    return "..." + text[-_LONGEST_PART:] if keep_end else text[:_LONGEST_PART] + "..."


def _position(at: Location) -> str:
    """As editors count it: from 1, in characters."""
    column = f":{len(at.split()[0]) + 1}" if at.source and at.column >= 0 else ""
    return f"{at.filename}:{at.lineno}{column}" + (f" in {at.function}" if at.function else "")


class Writer:
    def __init__(self, color: bool) -> None:
        self._paint = Painter(color)

    def _quote(self, at: Location, margin: int, style: str, mark: str) -> list[str]:
        if not at.source.strip():
            return []
        before, inside, after = map(printable, at.split())
        before, inside, after = _clipped(before, keep_end=True), _clipped(inside), _clipped(after)
        lines = [f"{self._paint('margin', f'{at.lineno:>{margin}} |')} {before}{inside}{after}".rstrip()]
        if at.column >= 0:
            carets = self._paint(style, mark * max(1, width(inside)))
            lines.append(f"{self._paint('margin', ' ' * margin + ' |')} {' ' * width(before)}{carets}")
        return lines

    def _block(
        self, style: str, label: str, message: str, at: Location, notes: Sequence[_Note], remark: str = ""
    ) -> str:
        paint = self._paint
        margin = max(len(str(each.lineno)) for each in (at, *(note.at for note in notes)) if each)
        indent = " " * margin
        lines = [
            f"{paint(style, label + ':')} {paint('strong', printable(message))}",
            f"{indent}{paint('margin', '-->')} {printable(_position(at))}{remark}",
            *self._quote(at, margin, style, "^"),
        ]
        for note in notes:
            lines.append(f"{indent} {paint('margin', '=')} {paint('hint', note.label)} {printable(note.text)}")
            lines += self._quote(note.at, margin, "margin", "-") if note.at else []
        return "\n".join(lines)

    def graph_break(self, item: Break) -> str:
        notes = [_Note("the value is computed at", _position(item.origin), item.origin)] if item.origin else []
        callers = [
            _Note("called from", _position(caller) + (f", {times} deep" if times > 1 else ""), caller)
            for caller, times in wording.callers_of(item.stack)
        ]
        if len(callers) > _MOST_CALLERS:
            left_out = len(callers) - _MOST_CALLERS + 2
            callers[_MOST_CALLERS - 3 : -1] = [_Note("called from", f"{left_out} more places")]
        notes += [*callers, _Note("hint:", item.hint)]
        count = f", {wording.times(item.count)}"
        return self._block("warning", f"break[{item.code}]", item.reason, item.stack[-1], notes, count)

    def fallback(self, item: Fallback) -> str:
        notes = [_Note("hint:", item.hint)]
        return self._block("error", f"fallback[{item.code}]", item.reason, wording.place_of(item), notes)

    def recompile(self, item: Recompile) -> str:
        return self._block("hint", "recompile", f"a guard failed: {item.guard}", wording.place_of(item), [])

    def region(self, number: int, item: Region) -> str:
        notes = [_Note("lines:", wording.lines_of(item))] if item.lines else []
        notes += [_Note("library calls:", ", ".join(item.library_calls))] if item.library_calls else []
        notes.append(_Note("time:", wording.cost_of(item)))
        notes += [_Note("after a failed check, interpreted from", _position(at), at) for at in item.exited_at]
        start = wording.place_of(item)._replace(source="")
        return self._block("good", f"region {number}", wording.work_of(item), start, notes)

    def report(self, report: "Report") -> str:
        settings = ", ".join(f"{name}={value}" for name, value in report.settings.items())
        head = [self._paint("strong", printable(wording.summary(report))), f"settings: {printable(settings)}"]
        if report.outcome:
            head.append("outcome: " + "\n  ".join(map(printable, str(report.outcome).split("\n"))))
        return "\n\n".join(
            [
                "\n".join(head),
                *map(self.graph_break, report.breaks),
                *map(self.fallback, report.fallbacks),
                *map(self.recompile, report.recompiles),
                *(self.region(number, item) for number, item in enumerate(report.regions, 1)),
            ]
        )
