"""The exceptions and warnings that suture itself raises. Errors of the compiled program propagate unchanged."""

import functools
from typing import TYPE_CHECKING

from . import codes

if TYPE_CHECKING:  # Records hold graphs, whose `ShapeEnv` raises these errors.
    from ._records import Break, Location


class Error(Exception):
    """The base of suture's errors. `code` names the kind, and never changes."""

    code: str

    @functools.cached_property
    def hint(self) -> str:
        return codes.lookup(self.code).hint


class GraphBreakError(Error):
    """A function compiled with `fullgraph=True` has a step that cannot be compiled.

    `record` is the `Break` as a report has it, and its fields are repeated here.
    """

    reason: str
    filename: str
    lineno: int
    function: str
    stack: list["Location"]
    count: int
    column: int
    end_lineno: int
    end_column: int
    source: str
    origin: "Location | None"

    def __init__(self, record: "Break") -> None:
        super().__init__(record)
        vars(self).update(vars(record))
        self.record = record

    def diagnostic(self, *, color: bool = False) -> str:
        return self.record.diagnostic(color=color)

    def __str__(self) -> str:
        return self.diagnostic()


class RecompileLimitError(Error):
    """A function compiled with `fullgraph=True` needs more compilations than `recompile_limit` allows."""

    code = "E001"


class CheckError(Error):
    """The condition of `suture.check`, or a check in a graph that was called, is false."""

    code = "E002"


class CompileError(Error):
    """The compiler, or a custom backend, has failed."""

    code = "E003"


class BlockError(CompileError):
    """A side of the option `block` is neither a multiple of the register tile's nor the whole of an operand's."""

    code = "E005"


class ShapeError(Error):
    """The code contradicts the range that was given to `suture.mark_dynamic`."""

    code = "E004"


class CompileWarning(UserWarning):
    """Code runs uncompiled, because the compiler has failed or does not support this Python or PyTorch."""


class RecompileLimitWarning(UserWarning):
    """A function has reached its `recompile_limit`."""


class RaceWarning(UserWarning):
    """A region reads host memory that a non-blocking copy from a device may not have filled yet."""

    code = "W001"


class CacheWarning(UserWarning):
    """The disk cache cannot be used as it is configured."""
