"""Defines the records that a report is made of. Pickles name this module and its classes."""

import dataclasses
import functools
from typing import Literal, NamedTuple

from .graph import Graph


class Location(NamedTuple):
    """A span of source code in a user's function.

    As in `ast`, columns are offsets into a line's UTF-8 bytes. They are -1 if unknown. `source` is the text of the
    span's first line, or is empty if the source is not available.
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
        """Return the text of `source` before, in and after the span. Without columns, the span is the whole line."""
        data = self.source.encode(errors="surrogatepass")
        start = self.column if self.column >= 0 else len(data) - len(data.lstrip())
        ends_here = self.end_lineno == self.lineno and self.end_column >= start
        end = self.end_column if ends_here else max(start, len(data.rstrip()))
        before, inside, after = (part.decode(errors="replace") for part in (data[:start], data[start:end], data[end:]))
        return before, inside, after


@dataclasses.dataclass(frozen=True)
class Region:
    """A stretch of a function that was compiled as one graph, and that does array work.

    `runs` includes the runs that ended in a side exit, and `exited_at` has the lines at which CPython then took over.
    If the results need gradients, `autograd_nodes` counts the region's nodes in PyTorch's autograd graph, and
    `backward_runs` counts the compiled runs of each. `notes` say how operators run that suture makes no kernels for.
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
    notes: list[str] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def lines(self) -> dict[str, list[int]]:
        """The numbers of the source lines that the graph comes from, by file."""
        found: dict[str, set[int]] = {}
        for node in self.graph.nodes:
            if node.filename and node.op not in ("input", "constant"):
                found.setdefault(node.filename, set()).add(node.lineno)
        return {filename: sorted(numbers) for filename, numbers in found.items()}

    def llvm_ir(self) -> str:
        """Return the LLVM IR of the region's kernels."""
        return self.graph._native.listing(False)

    def assembly(self) -> str:
        """Return the machine code of the region's kernels, as assembly."""
        return self.graph._native.listing(True)


@dataclasses.dataclass(frozen=True)
class Break:
    """A graph break: a step that was left to the interpreter, `count` times.

    `stack` has the user's frames, outermost first, and the fields of the last frame are repeated here. If the step
    depends on a value from the graph, `origin` is where that value was computed.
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
        """Return the break as the text report and `GraphBreakError` print it."""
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
    """Code that is left uncompiled. If calling the compiled callable is itself a break, `code` is that break's."""

    code: str
    reason: str
    hint: str
    filename: str
    lineno: int
    function: str
    source: str

    def diagnostic(self, *, color: bool = False) -> str:
        """Return the fallback as the text report and `RecompileLimitError` print it."""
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
