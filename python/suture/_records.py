"""What a report is made of."""

import dataclasses
import functools
from typing import Literal, NamedTuple

from .graph import Graph


class Location(NamedTuple):
    """A span of a user's function. As in `ast`, columns are offsets into a line's UTF-8; they are -1 if unknown.

    `source` is the text of its first line, or empty if that cannot be had.
    """

    filename: str
    lineno: int
    column: int
    function: str
    end_lineno: int = 0
    end_column: int = -1
    source: str = ""

    def __str__(self) -> str:
        return f"{self.filename}:{self.lineno}" + (f" in {self.function}" if self.function else "")

    def split(self) -> tuple[str, str, str]:
        """The text of `source` before, in and after the span. Without columns, the span is the whole statement."""
        data = self.source.encode(errors="surrogatepass")
        start = self.column if self.column >= 0 else len(data) - len(data.lstrip())
        ends_here = self.end_lineno == self.lineno and self.end_column >= start
        end = self.end_column if ends_here else max(start, len(data.rstrip()))
        before, inside, after = (part.decode(errors="replace") for part in (data[:start], data[start:end], data[end:]))
        return before, inside, after


@dataclasses.dataclass(frozen=True)
class Region:
    """One compilation that holds array work.

    `runs` includes the runs that ended in a side exit, and `exited_at` has the lines at which CPython then began.
    If its results need gradients it has `autograd_nodes`, and `backward_runs` counts compiled runs of each.
    """

    graph: Graph
    guards: list[str]
    runs: int
    side_exits: int
    exited_at: list[Location]
    kernels: int
    library_calls: list[str]
    fusion: list[str]
    compile_seconds: float
    run_seconds: float
    cached: bool
    filename: str
    lineno: int
    function: str
    source: str
    autograd_nodes: int = 0
    saved_bytes: int = 0
    backward_runs: int = 0
    backward_kernels: int = 0

    @functools.cached_property
    def lines(self) -> dict[str, list[int]]:
        """The lines that its graph comes from, by file."""
        found: dict[str, set[int]] = {}
        for node in self.graph.nodes:
            if node.filename and node.op not in ("input", "constant"):
                found.setdefault(node.filename, set()).add(node.lineno)
        return {filename: sorted(numbers) for filename, numbers in found.items()}

    def llvm_ir(self) -> str:
        return self.graph._native.listing(False)

    def assembly(self) -> str:
        return self.graph._native.listing(True)


@dataclasses.dataclass(frozen=True)
class Break:
    """A step that was left to the interpreter `count` times.

    `stack` has the user's frames, outermost first, and the fields of its last are repeated here. `origin` is where the
    value that the step depends on was computed.
    """

    code: str
    reason: str
    hint: str
    filename: str
    lineno: int
    function: str
    stack: list[Location]
    count: int
    column: int
    end_lineno: int
    end_column: int
    source: str
    origin: Location | None

    def diagnostic(self, *, color: bool = False) -> str:
        """As the text report and `GraphBreakError` print it."""
        from ._report.render.diagnostic import Writer

        return Writer(color).graph_break(self.code, self.reason, self.hint, self.stack, self.count, self.origin)


@dataclasses.dataclass(frozen=True)
class Recompile:
    """A guard that failed, with the value that it was compiled for and the one that was found."""

    guard: str
    filename: str
    lineno: int
    function: str
    source: str


@dataclasses.dataclass(frozen=True)
class Fallback:
    """Code that is left uncompiled. If the compiled callable is itself a break, `code` is that break's."""

    code: str
    reason: str
    hint: str
    filename: str
    lineno: int
    function: str
    source: str

    def diagnostic(self, *, color: bool = False) -> str:
        """As the text report and `RecompileLimitError` print it."""
        from ._report.render.diagnostic import Writer

        return Writer(color).fallback(self.code, self.reason, self.hint, location_of(self))


def location_of(record: Region | Recompile | Fallback) -> Location:
    """Returns the line that a record refers to, as a `Location` without columns."""
    return Location(record.filename, record.lineno, -1, record.function, source=record.source)


class Stage(NamedTuple):
    """The start or end of a call, or the region or break at `position` in a report's list."""

    kind: Literal["call", "region", "break", "end"]
    position: int | None = None


@dataclasses.dataclass(frozen=True)
class Transition:
    """How often calls of the compiled `function` went from one stage straight to another."""

    function: Location
    source: Stage
    target: Stage
    count: int


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a call ended: the type of its result, or the type and message of its exception."""

    kind: Literal["returned", "raised"]
    type: str
    message: str = ""

    @staticmethod
    def returned(result: object) -> "Outcome":
        return Outcome("returned", type(result).__name__)

    @staticmethod
    def raised(error: BaseException) -> "Outcome":
        try:
            message = str(error)
        except Exception:
            message = "<str() failed>"
        return Outcome("raised", type(error).__name__, message)

    def __str__(self) -> str:
        result = "None" if self.type == "NoneType" else self.type
        return f"{self.kind} {result}" + (f": {self.message}" if self.message else "")
