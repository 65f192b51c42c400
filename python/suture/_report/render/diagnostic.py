"""Writes one diagnostic as a compiler does: a message, the quoted source with carets under it, and notes.

The records call this module to print themselves, so it takes their fields and does not import them.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

from ..terminal import Painter, printable, width
from . import quantities

_LONGEST_PART = 100  # The text before, above and after the carets is each clipped to this many characters.
_MOST_CALLERS = 8


class SourceSpan(Protocol):
    """What a diagnostic reads from a `suture.Location`."""

    @property
    def filename(self) -> str: ...
    @property
    def lineno(self) -> int: ...
    @property
    def column(self) -> int: ...
    @property
    def function(self) -> str: ...
    @property
    def source(self) -> str: ...
    def split(self) -> tuple[str, str, str]: ...


_Span = TypeVar("_Span", bound=SourceSpan)


class Note(NamedTuple):
    label: str
    text: str
    at: SourceSpan | None = None  # This source is quoted below the note.


def _clipped(text: str, *, keep_end: bool = False) -> str:
    if len(text) <= _LONGEST_PART:
        return text
    return "..." + text[-_LONGEST_PART:] if keep_end else text[:_LONGEST_PART] + "..."


def position(at: SourceSpan) -> str:
    """Formats `file:line:column`, with the column counted as editors count it: from 1, in characters."""
    column = f":{len(at.split()[0]) + 1}" if at.source and at.column >= 0 else ""
    return f"{at.filename}:{at.lineno}{column}" + (f" in {at.function}" if at.function else "")


def callers_of(stack: Sequence[_Span]) -> list[tuple[_Span, int]]:
    """Returns the callers of the last frame, innermost first, each with the number of times it repeats in a row."""
    return [(caller, len(list(same))) for caller, same in itertools.groupby(reversed(stack[:-1]))]


class Writer:
    def __init__(self, color: bool) -> None:
        self._paint = Painter(color)

    def _quote(self, at: SourceSpan, margin: int, style: str, mark: str) -> list[str]:
        if not at.source.strip():
            return []
        before, inside, after = map(printable, at.split())
        before, inside, after = _clipped(before, keep_end=True), _clipped(inside), _clipped(after)
        lines = [f"{self._paint('margin', f'{at.lineno:>{margin}} |')} {before}{inside}{after}".rstrip()]
        if at.column >= 0:
            carets = self._paint(style, mark * max(1, width(inside)))
            lines.append(f"{self._paint('margin', ' ' * margin + ' |')} {' ' * width(before)}{carets}")
        return lines

    def block(
        self, style: str, label: str, message: str, at: SourceSpan, notes: Sequence[Note], remark: str = ""
    ) -> str:
        paint = self._paint
        margin = max(len(str(each.lineno)) for each in (at, *(note.at for note in notes)) if each)
        indent = " " * margin
        lines = [
            f"{paint(style, label + ':')} {paint('strong', printable(message))}",
            f"{indent}{paint('margin', '-->')} {printable(position(at))}{remark}",
            *self._quote(at, margin, style, "^"),
        ]
        for note in notes:
            lines.append(f"{indent} {paint('margin', '=')} {paint('hint', note.label)} {printable(note.text)}")
            lines += self._quote(note.at, margin, "margin", "-") if note.at else []
        return "\n".join(lines)

    def graph_break(
        self, code: str, reason: str, hint: str, stack: Sequence[SourceSpan], count: int, origin: SourceSpan | None
    ) -> str:
        notes = [Note("the value is computed at", position(origin), origin)] if origin else []
        callers = [
            Note("called from", position(caller) + (f", {times} deep" if times > 1 else ""), caller)
            for caller, times in callers_of(stack)
        ]
        if len(callers) > _MOST_CALLERS:
            left_out = len(callers) - _MOST_CALLERS + 2
            callers[_MOST_CALLERS - 3 : -1] = [Note("called from", f"{left_out} more places")]
        notes += [*callers, Note("hint:", hint)]
        return self.block("warning", f"break[{code}]", reason, stack[-1], notes, f", {quantities.times(count)}")

    def fallback(self, code: str, reason: str, hint: str, at: SourceSpan) -> str:
        return self.block("error", f"fallback[{code}]", reason, at, [Note("hint:", hint)])
