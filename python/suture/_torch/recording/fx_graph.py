"""Turns a series of steps into a `torch.fx.GraphModule` of ATen operators, with example inputs.

`make_fx` records the steps' own calls before PyTorch takes any operator apart. The graph takes the symbols first, then
the tensors, and then a tensor for each float that changes.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._dynamo.source import LocalSource
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.fx import traceback as fx_traceback
from torch.fx.experimental import proxy_tensor, symbolic_shapes

from ..._prelude.tensors.modes import AUTOCAST, CACHES_CASTS, GRADIENTS
from .forecast import make_fake, quietly
from .fx_steps import is_float
from .steps import Layout, Modes, Step, evaluate_sizes, write_function

_CPU = torch.device("cpu")


def as_tensor(number: float) -> Any:
    return torch.scalar_tensor(number, dtype=torch.float64, device=_CPU)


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


def _with_history_of(real: Any, example: Any) -> Any:
    """Makes the example need a gradient if the real tensor does, and be no leaf if that is none."""
    example.requires_grad_(real.requires_grad)
    with torch.enable_grad():
        return example if real.is_leaf else torch._C._functions.DelayedError("an example has no history", 1)(example)


def _copy_of(tensor: Any) -> Any:
    with torch.no_grad():
        copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device)
        return _with_history_of(tensor, copy.copy_(tensor))


class FxGraph:
    """`layouts` has those of the tensors in their order, and `given` has the real value of every input by its name."""

    def __init__(self, layouts: dict[str, Layout], numbers: list[str], given: dict[str, Any]) -> None:
        self._layouts, self._given = layouts, given
        self._shape_env = symbolic_shapes.ShapeEnv(duck_shape=False)
        self._fake_mode = FakeTensorMode(shape_env=self._shape_env, allow_non_fake_inputs=True)
        self.symbols = {name: self._new_symbol(name) for name in numbers if not is_float(name)}
        self.floats = [name for name in numbers if is_float(name)]
        self.written: list[str] = []  # The graph writes to these inputs.

    def _new_symbol(self, name: str) -> Any:
        shape_env, value, source = self._shape_env, self._given[name], LocalSource(name)
        # PyTorch takes a size to be at least 2, and would make a constant of a counter that starts below that.
        create = shape_env.create_symbol if value > 1 else shape_env.create_unspecified_symbol
        symbol = create(value, source, symbolic_shapes.DimDynamic.DYNAMIC)
        return shape_env.create_symintnode(symbol, hint=value, source=source)

    def _fake_inputs(self) -> dict[str, Any]:
        inputs = dict(self.symbols)
        with torch._C._InferenceMode(False):
            for name, (traits, shape, strides, _) in self._layouts.items():
                sizes = evaluate_sizes(shape, self.symbols), evaluate_sizes(strides, self.symbols)
                fake = make_fake(self._fake_mode, *sizes, traits.dtype, traits.device)
                inputs[name] = _with_history_of(self._given[name], fake)
            return inputs | {name: make_fake(self._fake_mode, (), (), torch.float64, _CPU) for name in self.floats}

    def trace(self, steps: list[Step], results: list[str]) -> Any:
        """Returns the graph module."""
        inputs = self._fake_inputs()
        function = write_function(
            steps,
            list(inputs),
            results,
            tests_forecasts=True,
            enter=_traceably_under,
            before_step=lambda step: fx_traceback.set_stack_trace([step.stack_trace]),
        )
        with self._fake_mode, quietly(), fx_traceback.preserve_node_meta(), torch._C._EnablePythonDispatcher():
            module = proxy_tensor.make_fx(function, pre_dispatch=True)(*inputs.values())
        for node in module.graph.nodes:
            if "val" in node.meta:
                node.meta["example_value"] = node.meta["val"]  # Dynamo's graphs have it under this name.
        directly = {name for step in steps for name in step.written}
        self.written = [name for name in self._layouts if name in directly or inputs[name]._version]
        return module

    @contextlib.contextmanager
    def examples(self) -> Iterator[list[Any]]:
        """Gives example inputs, and the context in which a backend expects to compile.

        They are real, as Dynamo's are, unless the tensors must show which of their sizes are symbols.
        """
        if self.symbols or any(type(self._given[name]) is FakeTensor for name in self._layouts):
            examples = list(self._fake_inputs().values())
            fakes = examples
        else:
            examples = [
                _copy_of(x) if name in self.written else x for name in self._layouts for x in [self._given[name]]
            ]
            examples += [as_tensor(self._given[name]) for name in self.floats]
            # The mode remembers these while they live, and would otherwise give the sizes symbols.
            fakes = [self._fake_mode.from_tensor(x, static_shapes=True) for x in examples]
        # A backend may run the graph, or time kernels on random data, which must not move the program's generators.
        gpus = {
            x.traits.device for x in self._layouts.values() if x.traits.device.type == "cuda" and not x.traits.is_fake
        }
        with torch._guards.tracing(torch._guards.TracingContext(self._fake_mode)), torch.random.fork_rng(list(gpus)):
            yield examples
        del fakes

    def guard_on_symbols(self) -> Any:
        """Returns a test of the symbols' values for all that has been assumed of them, or None if nothing has."""
        if not (text := self.symbols and self._shape_env.produce_guards_expression(list(self.symbols.values()))):
            return None
        code, evaluate = compile(text, "<guards>", "eval"), self._shape_env.evaluate_guards_expression
        return lambda *values: evaluate(code, values)
