"""Holds what all recorded calls have in common: each becomes a step, and a node of the region's graph."""

import linecache
from types import FunctionType
from typing import Any

from ..._core import tracer
from ..probes import replace
from ..symbols import SYMBOLS
from .forecast import Forecaster
from .fx_steps import IN_ORDER, group_of
from .operands import Memory, Operand, leaves_of_arguments, map_arguments, name_of_register
from .races import RaceDetector
from .steps import Expression, Layout, Step


class Recorder:
    """Holds what one trace knows of its recorded calls."""

    def __init__(self, is_for_fx: bool) -> None:
        self.is_for_fx = is_for_fx
        self.forecaster = Forecaster()
        self.races = RaceDetector()
        self.has_switched = False  # The region has changed the current stream or device.
        self.written: set[Memory] = set()
        self.guarded_devices: set[str] = set()


def _name_of(callee: Any) -> str:
    name: str = callee.__name__
    return callee.__self__.__name__ if name == "__get__" else name


def expression_of(value: Any) -> Any:
    if type(value) is Operand:
        return Expression(value.name)
    return Expression(f"({tracer.text_of(value)})") if isinstance(value, SYMBOLS) else value


def _sizes_text(sizes: list[Any]) -> str:
    return f"({''.join(f'{expression_of(size)}, ' for size in sizes)})"


_RELAY = (lambda callee, /, *args, **kwargs: callee(*args, **kwargs)).__code__


def _relay() -> Any:
    """Returns a function that makes a call as if from the traced line, which PyTorch's warnings must name."""
    code, line, scope = tracer.caller() or (_RELAY, _RELAY.co_firstlineno, globals())
    return FunctionType(_RELAY.replace(co_filename=code.co_filename, co_name=code.co_name, co_firstlineno=line), scope)


def _stack_trace() -> str:
    return "".join(
        f'  File "{at.filename}", line {at.lineno}, in {at.function}\n'
        f"    {linecache.getline(at.filename, at.lineno).strip()}\n"
        for at in tracer.stack()
    )


class Call:
    """One call that is being recorded."""

    def __init__(self, recorder: Recorder, callee: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        self.recorder, self.callee, self.arguments = recorder, callee, (args, kwargs)
        self.name = _name_of(callee)
        self.operands: list[Operand] = list(
            dict.fromkeys(x for x in leaves_of_arguments(self.arguments) if type(x) is Operand)
        )
        self.tensors = [x for x in self.operands if x.traits is not None]
        self.modes = tracer.changed_modes()
        self.time = tracer.graph_size()
        self.conduct = tracer.Conduct()
        self.conduct.needs_exit = recorder.has_switched  # Otherwise an error would not switch back.
        self.registers: list[int] = []

    def new_step(self) -> Step:
        args, kwargs = map_arguments(self.arguments, expression_of)
        return Step(self.callee, args, kwargs, self.modes, [x.name for x in self.operands], _relay())

    def new_result(self, step: Step) -> str:
        self.registers.append(tracer.new_register())
        step.results.append(name_of_register(self.registers[-1]))
        return step.results[-1]

    def add(self, name: str, step: Step, number_kinds: Any = (), *, fits_fx: bool = False) -> list[Any]:
        """Adds the step to the graph, and returns its numbers. A number's kind is its dtype, or None for a size."""
        self.conduct.needs_exit |= bool(step.checks)
        self.conduct.reads_host = any(x.is_on_host and x.memory.made_at is None for x in self.tensors)
        group = group_of(step, self.name, self.tensors) if fits_fx and self.recorder.is_for_fx else IN_ORDER
        if group != IN_ORDER:
            step.stack_trace = _stack_trace()
            for x in self.tensors:
                is_certain = x.hint is not None and not x.memory.writes
                step.layouts[x.name] = Layout(x.traits, _sizes_text(x.shape), _sizes_text(x.strides), is_certain)
        elif not self.recorder.is_for_fx:
            step.note = 'Its operators run in order through PyTorch. With backend="inductor" they are compiled.'
        operands = [x.register for x in self.operands]
        return tracer.add_operator(name, step, operands, self.registers, list(number_kinds), group, self.conduct)

    def answer(self, answer: Any) -> Any:
        """Has the region check the answer to a question about a tensor, unless the guards have settled it."""
        if any(x.hint is None or x.memory.writes for x in self.tensors):
            step = self.new_step()
            step.target, step.checks = "answer", [("answer", replace(answer, expression_of))]
            self.add(f"Tensor.{self.name}", step, fits_fx=True)
        return answer

    def wait(self, event: int | None = None) -> None:
        self.conduct.waits = self.conduct.changes_host = True
        self.recorder.races.note_wait(event)
