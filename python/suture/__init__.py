"""A tracing JIT compiler for NumPy and PyTorch: use `@suture.compile`, and ask `suture.explain` what it did."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _prelude, _settings, codes, shapes
from ._cli.startup import record_if_asked as _record_if_asked
from ._compile import compile, disable, reset
from ._fx_backend import fx_backend
from ._marks import mark_dynamic, mark_static, mark_unbacked
from ._records import Location
from ._threads import get_num_threads, set_num_threads
from ._tiling import tiling
from ._torch import version as _torch_version  # noqa: F401 - The extension looks it up.
from .errors import (
    BlockError,
    CacheWarning,
    CheckError,
    CompileError,
    CompileWarning,
    Error,
    GraphBreakError,
    RaceWarning,
    RecompileLimitError,
    RecompileLimitWarning,
    ShapeError,
)
from .graph import Graph, Node
from .reports import Break, Fallback, Outcome, Recompile, Region, Report, explain, report

if TYPE_CHECKING:
    from ._async.futures import Future
    from ._async.pipeline import Pipeline, pipeline
    from ._async.pipeline_report import PipelineReport, StageReport
    from ._async.queue import Queue
    from ._async.timeline import timeline

__version__ = "0.1.0"
__all__ = [
    "BlockError",
    "Break",
    "CacheWarning",
    "CheckError",
    "CompileError",
    "CompileWarning",
    "Error",
    "Fallback",
    "Future",
    "Graph",
    "GraphBreakError",
    "Location",
    "Node",
    "Outcome",
    "Pipeline",
    "PipelineReport",
    "Queue",
    "RaceWarning",
    "Recompile",
    "RecompileLimitError",
    "RecompileLimitWarning",
    "Region",
    "Report",
    "ShapeError",
    "StageReport",
    "check",
    "codes",
    "compile",
    "cond",
    "disable",
    "explain",
    "fx_backend",
    "get_num_threads",
    "graph_break",
    "is_compiling",
    "mark_dynamic",
    "mark_static",
    "mark_unbacked",
    "pipeline",
    "report",
    "reset",
    "set_num_threads",
    "shapes",
    "tiling",
    "timeline",
    "while_loop",
]

check = _prelude.control.check
cond = _prelude.control.cond
while_loop = _prelude.control.while_loop
graph_break = _prelude.intrinsics.graph_break
is_compiling = _prelude.intrinsics.is_compiling

# These names are imported from their modules in `_async` on first use, since those are slow to import.
_ON_FIRST_USE = {
    "Future": "futures",
    "Pipeline": "pipeline",
    "PipelineReport": "pipeline_report",
    "Queue": "queue",
    "StageReport": "pipeline_report",
    "pipeline": "pipeline",
    "timeline": "timeline",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"._async.{_ON_FIRST_USE[name]}", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


_settings.read_environment()
_record_if_asked()
