"""The exceptions and warnings that suture itself raises. Errors of the compiled program come out as themselves."""

from collections.abc import Iterable
from typing import NamedTuple


class Location(NamedTuple):
    """A position in a user's function. The column counts from 0, and is -1 if unknown."""

    filename: str
    lineno: int
    column: int
    function: str

    def __str__(self) -> str:
        return f"{self.filename}:{self.lineno} in {self.function}"


class Error(Exception):
    """The base of suture's errors. `code` names the kind, and never changes."""

    code = "E000"


class GraphBreakError(Error):
    """A function compiled with `fullgraph=True` has a step that cannot be compiled. It has the fields of a `Break`."""

    def __init__(self, code: str, reason: str, hint: str, stack: Iterable[tuple[str, int, int, str]]) -> None:
        self.code = code
        self.reason = reason
        self.hint = hint
        self.stack = [Location(*entry) for entry in stack]
        self.filename, self.lineno, _, self.function = self.stack[-1]
        self.count = 1
        super().__init__(code, reason, hint, self.stack)

    def __str__(self) -> str:
        callers = "".join(f"\n  called from {caller}" for caller in reversed(self.stack[:-1]))
        return f"{self.code} at {self.stack[-1]}: {self.reason}{callers}\n  hint: {self.hint}"


class RecompileLimitError(Error):
    """A function compiled with `fullgraph=True` needs more compilations than `recompile_limit` allows."""

    code = "E001"


class CheckError(Error):
    """A check inside a graph does not hold."""

    code = "E002"


class CompileError(Error):
    """The compiler, or a custom backend, has failed."""

    code = "E003"


class CompileWarning(UserWarning):
    """Code runs uncompiled, because the compiler has failed or does not support this Python."""


class RecompileLimitWarning(UserWarning):
    """A function has reached its `recompile_limit`."""
