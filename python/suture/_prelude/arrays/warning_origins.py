"""Finds the line inside NumPy from which a function warns, by calling it on numbers that make it do so.

Compiled code gives that line's warning where NumPy cannot repeat the work itself.
"""

import collections
import contextlib
import functools
import itertools
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from ..registry import ROUTINES

_ERRORS = ("divide by zero", "overflow", "invalid value")
# NumPy may use these operations for one of suture's, as it uses `dot` for the squares of a norm.
_OTHER_NAMES = {"square": ("dot", "multiply"), "reduce": ("dot",), "matmul": ("dot",), "multiply": ("dot",)}
_HUGE = 1e300  # It stands for the largest finite number of a dtype, and its inverse for the smallest normal one.
# A pattern is a few numbers that alternate through an array, as the colours of a chessboard do.
_Pattern = tuple[float, ...]
# A filling has a pattern for the first array, and one for the others.
_Filling = tuple[_Pattern, _Pattern]
# A place is the line of an instruction, and its first and last column.
_Place = tuple[int | None, ...]

_MIXED = ((_HUGE, -_HUGE), (np.inf, -np.inf), (np.inf, 0), (_HUGE, 0), (np.inf, 0, -np.inf))
_FILLINGS: list[_Filling] = [
    *((pattern, others) for pattern in _MIXED for others in (pattern, pattern[::-1], (1,))),
    *(((a,), (b,)) for a, b in itertools.product((_HUGE, 1 / _HUGE, np.inf, 0, 1), repeat=2)),
    ((-2,), (-2,)),
    ((_HUGE / 2,), (1,)),
]
_SPIKES = [
    tuple(height if at <= i < at + width else 0 for i in range(4))
    for height, width in ((_HUGE, 1), (np.inf, 1), (np.inf, 2))
    for at in range(5 - width)
]
# A routine may have a formula for each position, so these single out positions. The second patterns are coordinates
# with small steps that are uneven, even or partly zero.
_FILLINGS_OF_ROUTINES: list[_Filling] = [
    *itertools.product(_SPIKES, [(1 / 64, 2 / 64, 5 / 64, 7 / 64), (1 / 64, 2 / 64, 3 / 64, 4 / 64)]),
    *itertools.product([(1,)], [(0, 0, 1, 3), (0, 1, 1, 3), (0, 1, 3, 3)]),
]


class Blank(NamedTuple):
    """The dtype and shape of an argument, which is still to be filled with a pattern. A `float` has no shape."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None

    def filled(self, pattern: _Pattern) -> Any:
        if self.shape is None:
            return float(pattern[0])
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


def _filled(value: Any, patterns: Iterator[_Pattern]) -> Any:
    if type(value) is Blank:
        return value.filled(next(patterns))
    return tuple(_filled(item, patterns) for item in value) if type(value) is tuple else value


@functools.cache
def _places_in(code: CodeType) -> list[_Place]:
    return [(line, column, end_column) for line, _, column, end_column in code.co_positions()]


class _Trial:
    """Calls a function on one filling, and logs its warnings."""

    def __init__(self, function: Any, args: Any, keywords: Any, filling: _Filling) -> None:
        self.warnings: list[Origin] = []
        self.places: list[_Place | None] = []  # Each warning has its place, if it comes from the prelude.
        self.overflows_silently = False
        patterns = itertools.chain(filling[:1], itertools.repeat(filling[1]))
        with contextlib.suppress(Exception), np.errstate(all="log", under="ignore", call=self):
            result = function(*_filled(args, patterns), **dict(_filled(keywords, patterns)))
            self.overflows_silently = filling == ((_HUGE,), (_HUGE,)) and not self.warnings and np.isinf(result).any()

    def write(self, text: str) -> None:
        message, frame = text.removeprefix("Warning: ").rstrip(), sys._getframe(1)
        is_own = frame.f_globals is globals()
        place = (None,) * 3 if is_own else (frame.f_code.co_filename, frame.f_lineno, frame.f_globals)
        self.warnings.append(Origin(message, *place))
        is_in_prelude = frame.f_globals.get("__package__") == __package__
        self.places.append(_places_in(frame.f_code)[frame.f_lasti // 2] if is_in_prelude else None)

    def messages(self) -> list[str]:
        return [origin.message for origin in self.warnings]


class _Findings:
    """Holds the warnings that a function of NumPy gives in all trials, by operation and place, and then by line.

    The place None has them all. Another place has those that match what the function's routine gives from there.
    """

    def __init__(self, function: Any, args: Any, keywords: Any) -> None:
        self._origins: dict[tuple[str, _Place | None], dict[int, Origin]] = collections.defaultdict(dict)
        self.overflows_silently = False
        routine = next((routine for modelled, routine in ROUTINES if modelled is function), None)
        for filling in _FILLINGS + (_FILLINGS_OF_ROUTINES if routine else []):
            real = _Trial(function, args, keywords, filling)
            self.overflows_silently |= real.overflows_silently
            self._add(real.warnings, [None] * len(real.warnings))
            # Where NumPy warns only from its caller's line, there is nothing to tell apart.
            if routine and any(origin.line for origin in real.warnings):
                own = _Trial(routine, args, keywords, filling)
                if own.messages() == real.messages():
                    self._add(real.warnings, own.places)

    def _add(self, origins: list[Origin], places: list[_Place | None]) -> None:
        for origin, place in zip(origins, places, strict=True):
            self._origins[origin.message.partition(" in ")[2], place][origin.line or 0] = origin

    def origins(self, operation: str, place: _Place | None) -> list[Origin]:
        return [origin for _, origin in sorted(self._origins[operation, place].items())]


_findings = functools.lru_cache(maxsize=256)(_Findings)


def find(function: Any, args: Any, keywords: Any, operation: str, places: Any) -> tuple[Origin | None, ...] | None:
    """Returns, for each kind of error, the warning that NumPy gives for this operation of `function`, if it is found.

    It returns None if NumPy does not look for errors there, as `dot` does not before NumPy 2.3.

    `places` has the place of each time that the function's model has done the operation, and ends with this one. If
    several of NumPy's lines have the operation, those that go with this place are taken in turn, or else all of them.
    """
    findings = _findings(function, args, keywords)
    for name in operation, *_OTHER_NAMES.get(operation, ()):
        for place, times in (places[-1], places.count(places[-1])), (None, len(places)):
            if origins := findings.origins(name, place):
                origin = origins[(times - 1) % len(origins)]
                return tuple(origin._replace(message=f"{error} encountered in {name}") for error in _ERRORS)
    return None if findings.overflows_silently else (None,) * len(_ERRORS)
