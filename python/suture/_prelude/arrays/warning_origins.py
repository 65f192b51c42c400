"""Finds the line inside NumPy from which a function warns, by calling it on numbers that make it do so.

Compiled code gives that line's warning where NumPy cannot repeat the work itself.
"""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_ERRORS = ("divide by zero", "overflow", "invalid value")
# Arrays are filled with each of these over and over. A 1 stands for the largest finite number.
_PATTERNS = ((1,), (1, -1), (np.inf,), (np.inf, -np.inf), (np.inf, 0), (0,), (-2,))


class Blank(NamedTuple):
    """An array among the arguments."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def filled(self, pattern: tuple[float, ...]) -> Any:
        if self.dtype.kind not in "fc":
            return np.ones(self.shape, self.dtype)
        large = np.finfo(self.dtype).max
        return np.resize(np.array([x * large if abs(x) == 1 else x for x in pattern], self.dtype), self.shape)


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


def _filled(value: Any, pattern: tuple[float, ...]) -> Any:
    if type(value) is Blank:
        return value.filled(pattern)
    return tuple(_filled(item, pattern) for item in value) if type(value) is tuple else value


@functools.lru_cache(maxsize=256)
def _warnings_of(function: Any, args: tuple[Any, ...], keywords: tuple[tuple[str, Any], ...]) -> _Log:
    log = _Log()
    for pattern in _PATTERNS:
        with contextlib.suppress(Exception), np.errstate(all="log", under="ignore", call=log):
            function(*_filled(args, pattern), **dict(_filled(keywords, pattern)))
    return log


def _best_for_each_error(log: _Log, operation: str) -> Iterator[Origin | None]:
    """NumPy may use another operation than suture does, as `dot` for the squares of a norm."""
    own = [origin for origin in log if origin.message.endswith(f" {operation}")]
    for error in _ERRORS:
        yield next((origin for origin in own or log if origin.message.startswith(error)), None)


def find(function: Any, args: Any, keywords: Any, operation: str) -> tuple[Origin | None, ...]:
    """Gives for each kind of error the warning that stands for this operation's, if there is one."""
    return tuple(_best_for_each_error(_warnings_of(function, args, keywords), operation))
