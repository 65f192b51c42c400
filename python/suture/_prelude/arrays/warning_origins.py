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
# NumPy may use these operations for one of suture's, as it uses `dot` for the squares of a norm.
_OTHER_NAMES = {"square": ("dot", "multiply"), "reduce": ("dot",), "matmul": ("dot",)}
_HUGE = 1e300  # It stands for the largest finite number of a dtype, and its inverse for the smallest normal one.
# A pattern is a few numbers that alternate through an array, as the colours of a chessboard do.
_Pattern = tuple[float, ...]
_MIXED = ((_HUGE, -_HUGE), (np.inf, -np.inf), (np.inf, 0), (_HUGE, 0), (np.inf, 0, -np.inf))
# Each of these has a pattern for the first array, and one for the others.
_FILLINGS = [
    *((pattern, others) for pattern in _MIXED for others in (pattern, pattern[::-1], (1,))),
    *(((a,), (b,)) for a, b in itertools.product((_HUGE, 1 / _HUGE, np.inf, 0, 1), repeat=2)),
    ((-2,), (-2,)),
    ((_HUGE / 2,), (1,)),
]


class Blank(NamedTuple):
    """The dtype and shape of an array argument, which is still to be filled with a pattern."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def filled(self, pattern: _Pattern) -> Any:
        if self.dtype.kind not in "fc":
            return np.ones(self.shape, self.dtype)
        limits = np.finfo(self.dtype)
        extremes = {_HUGE: limits.max, _HUGE / 2: limits.max / 2, -_HUGE: limits.min, 1 / _HUGE: limits.tiny}
        return np.asarray(
            np.array([extremes.get(x, x) for x in pattern], self.dtype)[np.indices(self.shape).sum(0) % len(pattern)]
        )


class Origin(NamedTuple):
    """A warning and where it comes from. The place is None if the warning names the line of the function's caller."""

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


def _filled(value: Any, patterns: Iterator[_Pattern]) -> Any:
    if type(value) is Blank:
        return value.filled(next(patterns))
    return tuple(_filled(item, patterns) for item in value) if type(value) is tuple else value


@functools.lru_cache(maxsize=256)
def _warnings_of(function: Any, args: tuple[Any, ...], keywords: tuple[tuple[str, Any], ...]) -> _Log:
    log = _Log()
    for first, others in _FILLINGS:
        patterns = itertools.chain([first], itertools.repeat(others))
        with contextlib.suppress(Exception), np.errstate(all="log", call=log):
            function(*_filled(args, patterns), **dict(_filled(keywords, patterns)))
    return log


def find(function: Any, args: Any, keywords: Any, operation: str, earlier: int) -> tuple[Origin | None, ...]:
    """Returns, for each kind of error, the warning that NumPy gives for this operation of `function`, or None.

    The function's model has already done the operation `earlier` times. That count picks among NumPy's lines, in order.
    """
    log = _warnings_of(function, args, keywords)
    for name in operation, *_OTHER_NAMES.get(operation, ()):
        by_line = {origin.line: origin for origin in log if origin.message.endswith(f" in {name}")}
        if by_line:
            origin = by_line[sorted(by_line, key=lambda line: line or 0)[earlier % len(by_line)]]
            return tuple(origin._replace(message=f"{error} encountered in {name}") for error in _ERRORS)
    return (None,) * len(_ERRORS)
