"""A tracing JIT compiler for NumPy: put `@suture.compile` on a function, and ask `suture.explain` what it did."""

from . import _cli, _prelude, _settings, codes, shapes
from ._compile import compile, disable, reset
from ._marks import mark_dynamic, mark_static, mark_unbacked
from ._records import Location
from ._threads import get_num_threads, set_num_threads
from .errors import (
    CheckError,
    CompileError,
    CompileWarning,
    Error,
    GraphBreakError,
    RecompileLimitError,
    RecompileLimitWarning,
    ShapeError,
)
from .graph import Graph, Node
from .reports import Break, Fallback, Outcome, Recompile, Region, Report, explain, report

__version__ = "0.1.0"
__all__ = [
    "Break",
    "CheckError",
    "CompileError",
    "CompileWarning",
    "Error",
    "Fallback",
    "Graph",
    "GraphBreakError",
    "Location",
    "Node",
    "Outcome",
    "Recompile",
    "RecompileLimitError",
    "RecompileLimitWarning",
    "Region",
    "Report",
    "ShapeError",
    "check",
    "codes",
    "compile",
    "cond",
    "disable",
    "explain",
    "get_num_threads",
    "graph_break",
    "is_compiling",
    "mark_dynamic",
    "mark_static",
    "mark_unbacked",
    "report",
    "reset",
    "set_num_threads",
    "shapes",
    "while_loop",
]

check = _prelude.control.check
cond = _prelude.control.cond
while_loop = _prelude.control.while_loop
graph_break = _prelude.intrinsics.graph_break
is_compiling = _prelude.intrinsics.is_compiling

_settings.read_environment()
_cli.record_if_asked()
