"""Finds the source of traced code. If a file has changed since its code ran, no source is shown.

Pickles of reports name this module and `Sources`.
"""

import functools
import linecache
import os
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType, ModuleType

_STARTED = time.time()
_SHARED_NAMES = ("<string>", "<stdin>")  # `linecache` may hold some other code's source under these.


def _read(filename: str, code: CodeType | None) -> Sequence[str]:
    try:
        linecache.checkcache(filename)
        lines = linecache.getlines(filename)
    except ValueError:  # No path can have this name.
        return []
    # From Python 3.13, this has the source of the REPL.
    if not lines and code and hasattr(linecache, "_getlines_from_code"):
        lines = linecache._getlines_from_code(code)
    if not lines and not filename.startswith("<"):  # Only its module's loader can read a file in an archive.
        scopes = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
        lines = next((linecache.getlines(filename, each) for each in scopes if each.get("__file__") == filename), [])
    return lines


def _may_have_changed(filename: str) -> bool:
    try:
        return os.stat(filename).st_ctime >= _STARTED
    except (OSError, ValueError):  # A notebook's cell has no file, and never changes.
        return filename in _SHARED_NAMES


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


@functools.lru_cache(maxsize=16)
def _codes_in(source: str) -> frozenset[CodeType]:
    """Returns the code objects of the source. They compare by instructions, names, constants and positions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return frozenset(_with_nested(compile(source, "<source>", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError, RecursionError):
        return frozenset()


class Sources:
    """A cache of the source files of one report, each as it was when the report first needed it."""

    def __init__(self) -> None:
        self._by_code: dict[tuple[str, CodeType | None], Sequence[str]] = {}
        self._confirmed: dict[str, Sequence[str]] = {}

    def __reduce__(self) -> tuple[type["Sources"], tuple[()]]:
        return Sources, ()  # Code objects cannot be pickled.

    def lines(self, filename: str, code: CodeType | None = None) -> Sequence[str]:
        """Returns the lines of a file, or none if it may have changed and does not still compile to `code`."""
        if code is None and filename in self._confirmed:
            return self._confirmed[filename]
        if (filename, code) not in self._by_code:
            lines = _read(filename, code)
            is_current = bool(lines) and (not _may_have_changed(filename) or code in _codes_in("".join(lines)))
            self._by_code[filename, code] = lines if is_current else []
            if is_current:
                self._confirmed[filename] = lines
        return self._by_code[filename, code]

    def line(self, filename: str, lineno: int, code: CodeType | None = None) -> str:
        lines = self.lines(filename, code)
        return lines[lineno - 1].rstrip("\r\n") if 0 < lineno <= len(lines) else ""
