"""Turns a segment into a `torch.fx.GraphModule` of ATen operators, and has a backend of `torch.compile` compile it.

`make_fx` records the segment's own calls before PyTorch takes any operator apart. The region's guards cover the dtypes,
devices and sizes of the inputs. What else a backend assumes is guarded here, and may call for another *version*.
"""

import contextlib
import dataclasses
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._dynamo.source import LocalSource
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.fx import traceback as fx_traceback
from torch.fx.experimental import proxy_tensor, symbolic_shapes

from ..._prelude.tensors.modes import AUTOCAST, CACHES_CASTS, GRADIENTS, suspend_modes
from ...errors import CompileError, CompileWarning
from ..checkpoints import is_in_scope
from .forecast import make_fake, quietly, storage_of
from .fx_steps import is_float
from .segments import InOrder, Report, Results
from .steps import Layout, Modes, Step, under, write_function

_MOST_VERSIONS = 8
_compiling = threading.RLock()  # PyTorch's tracers keep their state in globals.


@dataclasses.dataclass
class _Version:
    suits: Callable[..., bool]
    run: Callable[..., Any]


@contextlib.contextmanager
def _traceably_under(modes: Modes) -> Iterator[None]:
    """Sets the modes through the functions that `make_fx` turns into nodes."""
    with contextlib.ExitStack() as stack:
        if GRADIENTS in modes:
            stack.enter_context(torch.set_grad_enabled(modes[GRADIENTS]))
        for device_type, own in AUTOCAST.items():
            if any(mode in modes for mode in own):
                is_on, dtype, caches = (modes.get(mode, mode.get()) for mode in (*own, CACHES_CASTS))
                stack.enter_context(torch.autocast(device_type, dtype, is_on, caches))
        yield


def _new_symbol(shape_env: Any, name: str, value: int) -> Any:
    create = shape_env.create_symbol if value > 1 else shape_env.create_unspecified_symbol
    source = LocalSource(name)
    return shape_env.create_symintnode(create(value, source, symbolic_shapes.DimDynamic.DYNAMIC), hint=value, source=source)


def _evaluate(sizes: str, symbols: dict[str, Any]) -> Any:
    return eval(sizes, {"min": torch.sym_min, "max": torch.sym_max}, symbols)


def _copy_of(tensor: Any) -> Any:
    with torch.no_grad():
        copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device)
        return _with_history_of(tensor, copy.copy_(tensor))


def _with_history_of(real: Any, example: Any) -> Any:
    """Makes the example need a gradient if the real tensor does, and be no leaf if that is none."""
    example.requires_grad_(real.requires_grad)
    with torch.enable_grad():
        return example if real.is_leaf else torch._C._functions.DelayedError("an example has no history", 1)(example)


class FxSegment:
    """`backend` is a `suture.fx_backend`. A backend gets the symbols first, then the tensors, then the floats."""

    def __init__(
        self, backend: Any, fullgraph: bool, steps: list[Step], tensors: list[str], numbers: list[str], results: list[str], report: Report
    ) -> None:
        self._backend, self._fullgraph, self._report = backend, fullgraph, report
        self._in_order = InOrder(steps, tensors + numbers, results)
        self._parameters, self._tensors, self._results = tensors + numbers, tensors, results
        self._symbols = [name for name in numbers if not is_float(name)]
        self._floats = [name for name in numbers if is_float(name)]
        self._layouts: dict[str, Layout] = {name: x for step in reversed(steps) for name, x in step.layouts.items()}
        self._writes = any(step.written for step in steps)
        self._clears_casts = any(step.callee is torch.clear_autocast_cache for step in steps)
        self._modes = {mode: x for mode, x in steps[0].modes.items() if all(s.modes.get(mode, s) == x for s in steps)}
        self._steps = [
            dataclasses.replace(step, modes={mode: x for mode, x in step.modes.items() if mode not in self._modes})
            for step in steps
        ]
        self._versions: list[_Version] = []

    def run(self, *arguments: Any) -> Results:
        if is_in_scope():  # The checkpoint will repeat the plain function, and match what the two have saved.
            self._report("Under a checkpoint, the operators run in order.", 0)
            return self._in_order.run(*arguments)
        for version in self._versions:
            if version.suits(*arguments):
                return version.run(*arguments)  # type: ignore[no-any-return]
        if len(self._versions) == _MOST_VERSIONS:
            self._report(f"An FX graph has been compiled {_MOST_VERSIONS} times, so other calls run it in order.", 0)
            return self._in_order.run(*arguments)
        with _compiling:
            self._versions.append(version := self._compile(dict(zip(self._parameters, arguments, strict=True))))
        return version.run(*arguments)  # type: ignore[no-any-return]

    def _run_in_order(self, *arguments: Any) -> Results:
        return self._in_order.run(*arguments)

    def _compile(self, given: dict[str, Any]) -> _Version:
        start = time.perf_counter()
        state = torch._C._dynamo.guards.GlobalStateGuard()
        layouts = {name: self._actual_layout(name, given) for name in self._tensors}
        tests = [
            f"{name}.stride() == {layout.strides} and {name}.requires_grad == {given[name].requires_grad}"
            for name, layout in layouts.items()
            if not layout.is_certain
        ]
        names: dict[str, Any] = {"state": state, "shares": _sharing, "written": ()}
        run, note = self._run_in_order, None
        fake_mode = FakeTensorMode(shape_env=symbolic_shapes.ShapeEnv(duck_shape=False, assume_static_by_default=True), allow_non_fake_inputs=True)
        symbols = {name: _new_symbol(fake_mode.shape_env, name, given[name]) for name in self._symbols}
        with under(self._modes), suspend_modes(), _without_hooks():
            try:
                graph, written = self._trace(fake_mode, self._examples(fake_mode, symbols, layouts, given))
            except Exception as error:
                note = f"FX cannot hold some operators, which run in order: {_summary(error)}"
            else:
                if written:
                    tests.append(f"shares(({', '.join(written)},), ({', '.join(self._tensors)},)) == aliased")
                    names["aliased"] = _sharing([given[name] for name in written], [given[name] for name in self._tensors])
                if names.get("aliased"):
                    note = "Some operators write to a tensor that shares memory with another, so they run in order."
                elif not any(node.op == "call_function" and isinstance(node.target, torch._ops.OpOverload) for node in graph.graph.nodes):
                    pass
                else:
                    examples = self._examples(fake_mode, symbols, layouts, given)
                    if not symbols and not any(type(given[name]) is FakeTensor for name in self._tensors):
                        examples = [_copy_of(given[name]) if name in written else given[name] for name in self._tensors]
                        examples += [_as_tensor(given[name]) for name in self._floats]
                    run, note = self._hand_over(graph, examples, fake_mode)
        if code := fake_mode.shape_env.produce_guards_expression(list(symbols.values())):
            names["holds"] = lambda *values, code=compile(code, "<guards>", "eval"): fake_mode.shape_env.evaluate_guards_expression(code, values)
            tests.append(f"holds({', '.join(self._symbols)})")
        if note:
            self._report(note, time.perf_counter() - start)
        return _Version(self._lambda(" and ".join(["state.check()", *tests]), names), run)

    def _lambda(self, body: str, names: dict[str, Any]) -> Any:
        return eval(f"lambda {', '.join(self._parameters)}: {body}", names)

    def _actual_layout(self, name: str, given: dict[str, Any]) -> Layout:
        layout, strides = self._layouts[name], given[name].stride()
        is_as_forecast = layout.is_certain or _evaluate(layout.strides, given) == strides
        return layout if is_as_forecast else layout._replace(strides=str(strides))

    def _examples(self, fake_mode: Any, symbols: dict[str, Any], layouts: dict[str, Layout], given: dict[str, Any]) -> list[Any]:
        examples = list(symbols.values())
        with torch._C._InferenceMode(False):
            for name, (traits, shape, strides, _) in layouts.items():
                fake = make_fake(fake_mode, _evaluate(shape, symbols), _evaluate(strides, symbols), traits.dtype, traits.device)
                examples.append(_with_history_of(given[name], fake))
            return examples + [make_fake(fake_mode, (), (), torch.float64, torch.device("cpu")) for _ in self._floats]

    def _trace(self, fake_mode: Any, examples: list[Any]) -> tuple[Any, list[str]]:
        """Returns the graph, and the names of the inputs that it writes to."""
        parameters = self._symbols + self._tensors + self._floats
        function = write_function(
            self._steps,
            parameters,
            self._results,
            tests_forecasts=True,
            enter=_traceably_under,
            before_step=lambda step: fx_traceback.set_stack_trace([step.stack_trace]),
        )
        with fake_mode, quietly(), fx_traceback.preserve_node_meta(), torch._C._EnablePythonDispatcher():
            graph = proxy_tensor.make_fx(function, pre_dispatch=True)(*examples)
        for node in graph.graph.nodes:
            if "val" in node.meta:
                node.meta["example_value"] = node.meta["val"]  # Dynamo's graphs have it under this name.
        by_name = dict(zip(parameters, examples, strict=True))
        directly = {name for step in self._steps for name in step.written}
        return graph, [name for name in self._tensors if name in directly or by_name[name]._version]

    def _hand_over(self, graph: Any, examples: list[Any], fake_mode: Any) -> tuple[Callable[..., Any], str]:
        name = self._backend.name
        count = sum(isinstance(node.target, torch._ops.OpOverload) for node in graph.graph.nodes)
        try:
            with torch._guards.tracing(torch._guards.TracingContext(fake_mode)), _keeping_random_state(self._layouts):
                compiled = self._backend.compile(graph, examples)
        except Exception as error:
            message = f"the backend `{name}` raised {_summary(error)}"
            if self._fullgraph or not self._backend.is_named:
                raise CompileError(message) from error
            warnings.warn(f"{message}, so those operators run in order", CompileWarning, stacklevel=1)
            return self._run_in_order, f"Some operators run in order, since {message}"
        if not callable(compiled):
            raise CompileError(f"the backend `{name}` must return a callable, not {type(compiled).__name__}")
        inputs = ", ".join([*self._symbols, *self._tensors, *(f"as_tensor({name})" for name in self._floats)])
        call = self._lambda(f"compiled({inputs})", {"compiled": compiled, "as_tensor": _as_tensor})

        def run(*arguments: Any) -> Results:
            if self._clears_casts:
                torch.clear_autocast_cache()
            with under(self._modes) if self._modes else contextlib.nullcontext():
                results = call(*arguments)
            if not isinstance(results, tuple | list) or len(results) != len(self._results):
                raise CompileError(f"code from the backend `{name}` must give a tuple of {len(self._results)} results")
            return tuple(results)

        return run, f"The backend `{name}` has compiled an FX graph of {count} operator{'s' * (count != 1)}."


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"


def _as_tensor(number: float) -> Any:
    return torch.scalar_tensor(number, dtype=torch.float64, device="cpu")


def _sharing(written: Any, tensors: Any) -> bool:
    """Whether a written tensor has the storage of another."""
    storages = [storage_of(x) for x in tensors]
    targets = set(map(storage_of, written))
    return sum(storage in targets for storage in storages) > len(targets)


@contextlib.contextmanager
def _without_hooks() -> Iterator[None]:
    """Suspends the saved-tensor hooks, which must not see the tensors of a trace."""
    with contextlib.ExitStack() as stack:
        while hooks := torch._C._autograd._top_saved_tensors_default_hooks(True):
            torch._C._autograd._pop_saved_tensors_default_hooks()
            stack.callback(torch._C._autograd._push_saved_tensors_default_hooks, *hooks)
        yield


def _keeping_random_state(layouts: dict[str, Layout]) -> Any:
    """A backend may run the graph, or kernels on random data, which must not move the program's generators."""
    devices = {x.traits.device for x in layouts.values() if x.traits.device.type == "cuda" and not x.traits.is_fake}
    return torch.random.fork_rng(list(devices), device_type="cuda")
