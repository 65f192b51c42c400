"""Finds the line inside NumPy from which a function warns, by calling it on numbers that make it do so.

Compiled code gives that line's warning where NumPy cannot repeat the work itself.
"""

import contextlib
import functools
import itertools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_ERRORS = ("divide by zero", "overflow", "invalid value")
# NumPy may do one of suture's steps with these operations, as it does the squares of a norm.
_OTHER_NAMES = {"square": ("dot", "multiply"), "reduce": ("dot",), "matmul": ("dot",)}
# Arrays are filled with each of these, as a chessboard is with its colours. A 1 stands for the largest finite number.
_PATTERNS = ((1,), (1, -1), (np.inf,), (np.inf, -np.inf), (np.inf, 0), (0,), (-2,))


class Blank(NamedTuple):
    """An array among the arguments."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def filled(self, pattern: tuple[float, ...], start: int) -> Any:
        if self.dtype.kind not in "fc":
            return np.ones(self.shape, self.dtype)
        numbers = np.array([x * np.finfo(self.dtype).max if abs(x) == 1 else x for x in pattern], self.dtype)
        return np.asarray(numbers[(np.indices(self.shape).sum(0) + start) % len(pattern)])


class Origin(NamedTuple):
    """The last three are None if the warning names the line of the function's caller."""

    message: str
    filename: str | None
    line: int | None
    globals: dict[str, Any] | None


class _Log(list[Origin]):
    def write(self, text: str) -> None:
        message, frame = text.removeprefix("Warning: ").rstrip(), sys._getframe(1)
        place = (
            (None,) * 3 if frame.f_globals is globals() else (frame.f_code.co_filename, frame.f_lineno, frame.f_globals)
        )
        self.append(Origin(message, *place))


def _filled(value: Any, pattern: tuple[float, ...], starts: Iterator[int]) -> Any:
    if type(value) is Blank:
        return value.filled(pattern, next(starts))
    return tuple(_filled(item, pattern, starts) for item in value) if type(value) is tuple else value


@functools.lru_cache(maxsize=256)
def _warnings_of(function: Any, args: tuple[Any, ...], keywords: tuple[tuple[str, Any], ...]) -> _Log:
    log = _Log()
    for pattern in _PATTERNS:
        for shift in range(len(pattern)):  # The numbers of a pattern must meet across arguments too.
            starts = itertools.count(0, shift)
            with contextlib.suppress(Exception), np.errstate(all="log", under="ignore", call=log):
                function(*_filled(args, pattern, starts), **dict(_filled(keywords, pattern, starts)))
    return log


def find(function: Any, args: Any, keywords: Any, operation: str) -> tuple[Origin | None, ...]:
    """Gives for each kind of error the warning that stands for this operation's, if there is one."""
    by_message = {origin.message: origin for origin in reversed(_warnings_of(function, args, keywords))}
    names = operation, *_OTHER_NAMES.get(operation, ())
    messages = ([f"{error} encountered in {name}" for name in names] for error in _ERRORS)
    return tuple(next((by_message[each] for each in choices if each in by_message), None) for choices in messages)
