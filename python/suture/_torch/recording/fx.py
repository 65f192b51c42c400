"""Runs a segment through a backend of `torch.compile`.

The region's guards cover the dtypes, devices and sizes of the inputs. What else a backend assumes is guarded here, and
may call for another *version* of the segment.
"""

import contextlib
import dataclasses
import itertools
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from ..._prelude.tensors.modes import suspend_modes
from ...errors import CompileError, CompileWarning
from ..checkpoints import is_in_scope
from .forecast import is_under_fake_mode, storage_of
from .fx_graph import FxGraph, as_tensor
from .segments import InOrder, Report, Results
from .steps import Layout, Step, WrongForecastError, evaluate_sizes, under

_MOST_VERSIONS = 8
_compiling = threading.RLock()  # PyTorch's tracers keep their state in globals.

Runner = Callable[..., Results]


class _Version(NamedTuple):
    suits: Callable[..., bool]
    run: Runner


def _summary(error: Exception) -> str:
    first_line, *_ = str(error).splitlines() or [""]
    return f"{type(error).__name__}: {first_line}"


def _shares_memory(written: Any, tensors: Any) -> bool:
    """Whether a written tensor may overlap another. A backend would have to know how."""
    targets = set(map(storage_of, written))
    if sum(map(targets.__contains__, map(storage_of, tensors))) > len(targets):
        return True
    # Two storages can overlap only if one has borrowed its memory, as from an ndarray, and so cannot be resized.
    storages = {x.untyped_storage() for x in tensors} if targets else set()
    if all(storage.resizable() for storage in storages):
        return False
    spans = sorted((storage.data_ptr(), storage.nbytes()) for storage in storages)
    return any(start + size > later for (start, size), (later, _) in itertools.pairwise(spans))


@contextlib.contextmanager
def _without_hooks() -> Iterator[None]:
    """Suspends the saved-tensor hooks, which must not see the tensors of a trace."""
    with contextlib.ExitStack() as stack:
        while hooks := torch._C._autograd._top_saved_tensors_default_hooks(True):
            torch._C._autograd._pop_saved_tensors_default_hooks()
            stack.callback(torch._C._autograd._push_saved_tensors_default_hooks, *hooks)
        yield


class FxSegment:
    """`backend` is a `suture.fx_backend`. The other arguments are those of `segments.make`."""

    def __init__(
        self,
        backend: Any,
        fullgraph: bool,
        steps: list[Step],
        tensors: list[str],
        numbers: list[str],
        results: list[str],
        report: Report,
    ) -> None:
        self._backend, self._fullgraph, self._report = backend, fullgraph, report
        self._tensors, self._numbers, self._results = tensors, numbers, results
        self._in_order = InOrder(steps, tensors + numbers, results)
        self._layouts = {name: layout for step in reversed(steps) for name, layout in step.layouts.items()}
        # The modes that all steps share are set around the graph, which then needs no nodes for them.
        self._modes = {
            mode: x for mode, x in steps[0].modes.items() if all((mode, x) in s.modes.items() for s in steps)
        }
        self._steps = [
            dataclasses.replace(step, modes={mode: x for mode, x in step.modes.items() if mode not in self._modes})
            for step in steps
        ]
        self._versions: list[_Version] = []
        self._is_fake = is_under_fake_mode() or any(layout.traits.is_fake for layout in self._layouts.values())

    def run(self, *arguments: Any) -> Results:
        if is_in_scope():  # The checkpoint will repeat the plain function, and match what the two have saved.
            self._report("Under a checkpoint, the operators run in order.", 0)
            return self._run_in_order(*arguments)
        for suits, run in self._versions:
            if suits(*arguments):
                return run(*arguments)
        if len(self._versions) >= _MOST_VERSIONS:
            self._report(f"An FX graph has been compiled {_MOST_VERSIONS} times, so other calls run it in order.", 0)
            return self._run_in_order(*arguments)
        state = torch._C._dynamo.guards.GlobalStateGuard()
        with _compiling, under(self._modes), suspend_modes(), _without_hooks():
            version = self._compile(dict(zip(self._tensors + self._numbers, arguments, strict=True)), state)
        self._versions.append(version)
        return version.run(*arguments)

    def _run_in_order(self, *arguments: Any) -> Results:
        return self._in_order.run(*arguments)

    def _function(self, body: str, **names: Any) -> Any:
        return eval(f"lambda {', '.join(self._tensors + self._numbers)}: {body}", names)

    def _layout_of(self, name: str, given: dict[str, Any]) -> Layout:
        layout, strides = self._layouts[name], given[name].stride()
        is_as_forecast = layout.is_certain or evaluate_sizes(layout.strides, given) == strides
        return layout if is_as_forecast else layout._replace(strides=str(strides))

    def _compile(self, given: dict[str, Any], state: Any) -> _Version:
        start = time.perf_counter()
        layouts = {name: self._layout_of(name, given) for name in self._tensors}
        graph = FxGraph(layouts, self._numbers, given)
        tests = ["state.check()"] + [
            f"{name}.stride() == {layout.strides} and {name}.requires_grad == {given[name].requires_grad}"
            for name, layout in layouts.items()
            if not layout.is_certain
        ]
        run: Runner = self._run_in_order
        try:
            module = graph.trace(self._steps, self._results)
        except WrongForecastError:
            note = "For some sizes, results are not as they were traced, so the region takes a side exit."
        except Exception as error:
            note = f"Some operators run in order, since tracing them for FX raised {_summary(error)}"
        else:
            is_shared = _shares_memory([given[name] for name in graph.written], [given[name] for name in layouts])
            if graph.written:
                tests.append(f"shares([{', '.join(graph.written)}], [{', '.join(layouts)}]) == {is_shared}")
            if is_shared:
                note = "Some operators run in order, since they write to a tensor that shares memory with another."
            else:
                run, note = self._hand_over(graph, module)
        if (holds := graph.guard_on_symbols()) is not None:
            tests.append(f"holds({', '.join(graph.symbols)})")
        if note:
            self._report(note, time.perf_counter() - start)
        return _Version(self._function(" and ".join(tests), state=state, shares=_shares_memory, holds=holds), run)

    def _hand_over(self, graph: FxGraph, module: Any) -> tuple[Runner, str]:
        """Returns the function that runs the segment, and a sentence for the report."""
        name = self._backend.name
        if not (count := sum(isinstance(node.target, torch._ops.OpOverload) for node in module.graph.nodes)):
            return self._run_in_order, ""
        without_data = self._run_in_order, "The operators run in order, since the tensors have no data for kernels."
        if self._backend.is_named and (
            self._is_fake or any(x.traits.device.type == "meta" for x in self._layouts.values())
        ):
            return without_data
        try:
            with graph.examples() as examples:
                compiled = self._backend.compile(module, examples)
        except Exception as error:
            message = f"the backend `{name}` raised {_summary(error)}"
            if self._fullgraph or not self._backend.is_named:
                raise CompileError(message) from error
            warnings.warn(f"{message}, so some operators run in order", CompileWarning, stacklevel=1)
            return self._run_in_order, f"Some operators run in order, since {message}"
        if not callable(compiled):
            raise CompileError(f"the backend `{name}` must return a callable, not {type(compiled).__name__}")
        if self._is_fake:  # The function has seen the graph, but its kernels would take the tensors for real ones.
            return without_data
        inputs = ", ".join([*graph.symbols, *self._tensors, *(f"as_tensor({each})" for each in graph.floats)])
        call = self._function(f"compiled({inputs})", compiled=compiled, as_tensor=as_tensor)
        clears_casts = any(step.callee is torch.clear_autocast_cache for step in self._steps)

        def run(*arguments: Any) -> Results:
            if clears_casts:
                torch.clear_autocast_cache()
            with under(self._modes) if self._modes else contextlib.nullcontext():
                results = call(*arguments)
            if not isinstance(results, tuple | list) or len(results) != len(self._results):
                raise CompileError(f"code from the backend `{name}` must give a tuple of {len(self._results)} results")
            return tuple(results)

        return run, f"The backend `{name}` has compiled an FX graph of {count} operator{'s' * (count != 1)}."
