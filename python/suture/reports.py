"""What was compiled, what was not, and why."""

import dataclasses
from collections.abc import Callable
from types import CoroutineType, GeneratorType
from typing import Any

from . import _core, _render
from ._compile import JOURNAL, compilation_of, home_of, new_root, uncompiled, why_unsupported
from ._settings import Settings
from .errors import Location
from .graph import Graph


@dataclasses.dataclass(frozen=True)
class Region:
    """One compilation that holds array work. `runs` includes the runs that ended in a side exit."""

    graph: Graph
    guards: list[str]
    runs: int
    side_exits: int
    kernels: int
    library_calls: list[str]
    compile_seconds: float
    cached: bool
    filename: str
    lineno: int
    function: str

    def llvm_ir(self) -> str:
        return self.graph._native.listing(False)

    def assembly(self) -> str:
        return self.graph._native.listing(True)


@dataclasses.dataclass(frozen=True)
class Break:
    """A step that was left to the interpreter `count` times. `stack` has the user's frames, outermost first."""

    code: str
    reason: str
    hint: str
    filename: str
    lineno: int
    function: str
    stack: list[Location]
    count: int


@dataclasses.dataclass(frozen=True)
class Recompile:
    """A guard that failed, with the value that was found."""

    guard: str
    filename: str
    lineno: int
    function: str


@dataclasses.dataclass(frozen=True)
class Fallback:
    """Code that is left uncompiled."""

    reason: str
    filename: str
    lineno: int
    function: str


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    regions: list[Region]
    breaks: list[Break]
    recompiles: list[Recompile]
    fallbacks: list[Fallback]
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Report: {_render.summary(self)}>"

    def __str__(self) -> str:
        return _render.text(self)

    def to_json(self) -> str:
        return _render.to_json(self)

    def to_html(self) -> str:
        return _render.to_html(self)


def _place(location: tuple[str, int, int, str]) -> tuple[str, int, str]:
    filename, lineno, _, function = location
    return filename, lineno, function


def _read(journal: _core.Journal, root: _core.Root | None, settings: Settings | None) -> Report:
    regions, breaks, recompiles, fallbacks = journal.records(root.id if root else None)
    sites: dict[Any, Break] = {}
    for (code, reason, hint, stack), count in breaks:
        # Several compiled functions may share a callee.
        first = sites.setdefault(
            (code, stack[-1]), Break(code, reason, hint, *_place(stack[-1]), [Location(*at) for at in stack], 0)
        )
        sites[code, stack[-1]] = dataclasses.replace(first, count=first.count + count)
    return Report(
        [
            Region(Graph(graph), guards, runs, exits, kernels, [], seconds, False, *_place(at))
            for at, graph, guards, runs, exits, kernels, seconds in regions
        ],
        list(sites.values()),
        [Recompile(guard, *_place(at)) for at, guard in recompiles],
        [Fallback(reason, *_place(at)) for at, reason in fallbacks],
        (settings.describe() if settings else {}) | {"threads": _core.get_num_threads(), "cpu": _core.target_cpu()},
    )


def report(fn: Callable[..., Any] | None = None) -> Report:
    """What has happened since `reset()`, to one compiled function or to all."""
    if fn is None:
        return _read(JOURNAL, None, None)
    if not callable(fn):
        raise TypeError(f"suture.report needs a compiled function, not {type(fn).__name__}")
    if compilation := compilation_of(fn):
        return _read(JOURNAL, compilation.root, compilation.settings)
    never = Fallback(
        why_unsupported() or "it was not given to `suture.compile`, or compiling is disabled", *home_of(fn)
    )
    return dataclasses.replace(_read(_core.Journal(), None, None), fallbacks=[never])


def explain(fn: Callable[..., Any]) -> Callable[..., Report]:
    """A function that runs `fn` once, compiled afresh and with breaks allowed, and returns the report of that run."""
    if not callable(fn):
        raise TypeError(f"suture.explain needs a callable, not {type(fn).__name__}")
    compilation = compilation_of(fn)
    settings = dataclasses.replace(compilation.settings if compilation else Settings(), fullgraph=False, back_off=False)
    plain = uncompiled(fn)

    def run(*args: Any, **kwargs: Any) -> Report:
        if why_unsupported():
            plain(*args, **kwargs)
            return report(plain)
        journal = _core.Journal()
        result = _core.wrap(plain, new_root(plain, settings, journal), False)(*args, **kwargs)
        found = _read(journal, None, settings)
        if isinstance(result, GeneratorType | CoroutineType):
            result.close()
            reason = "its body has not run: explain a function that consumes or awaits it"
            found.fallbacks.append(Fallback(reason, *home_of(plain)))
        return found

    return run
