from collections.abc import Callable
from types import CodeType
from typing import Any, TypedDict

import numpy as np

class _Location(TypedDict):
    filename: str
    lineno: int
    column: int
    function: str
    end_lineno: int
    end_column: int
    code: CodeType | None

class _Arrival(TypedDict):
    source: int | None  # The id of a stage, unless the call began here.
    count: int

class _Stage(TypedDict):
    id: int
    home: _Location
    arrivals: list[_Arrival]
    endings: int

class _Region(TypedDict):
    stage: _Stage
    location: _Location
    graph: Graph
    guards: list[str]
    runs: int
    side_exits: int
    kernels: int
    library_calls: list[str]
    fusion: list[str]
    compile_seconds: float
    run_seconds: float

class _Cause(TypedDict):
    code: str
    reason: str
    stack: list[_Location]
    origin: _Location | None
    count: int

class _Break(TypedDict):
    stage: _Stage
    cause: _Cause

class _Remark(TypedDict):
    code: str
    text: str
    location: _Location

class _Records(TypedDict):
    regions: list[_Region]
    breaks: list[_Break]
    recompiles: list[_Remark]
    fallbacks: list[_Remark]

LOG_TOPICS: list[str]
MAX_THREADS: int

class Graph:
    def nodes(self) -> list[tuple[str, str, list[int], list[int | str], str, Any, str, int]]: ...
    def outputs(self) -> list[int]: ...
    def text(self) -> str: ...
    def listing(self, assembly: bool, /) -> str: ...
    def evaluate(self, arguments: tuple[Any, ...], /) -> tuple[np.ndarray, ...]: ...

class Journal:
    def records(self, root: int | None, /) -> _Records: ...
    def clear(self) -> None: ...

class Root:
    def __init__(
        self,
        journal: Journal,
        filename: str,
        line: int,
        function: str,
        code: CodeType | None,
        fullgraph: bool,
        dynamic: bool | None,
        backend: str | Callable[[Graph, list[Any]], Any],
        recompile_limit: int,
        back_off: bool,
        allows_all_breaks: bool,
        /,
    ) -> None: ...
    @property
    def id(self) -> int: ...

class FunctionWrapper: ...
class ObjectWrapper: ...

def wrap(callee: Callable[..., Any], root: Root | None, binds: bool, /) -> Any: ...
def unwrap(wrapper: Any, /) -> Any: ...
def drop_all_code() -> None: ...
def catalogue() -> list[dict[str, str]]: ...
def has_decoder() -> bool: ...
def log_topics(names: list[str], /) -> None: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
def num_threads_warning() -> str | None: ...
def target_cpu() -> str: ...
