"""Turns one call of PyTorch into a step of the region, and its results into handles."""

import linecache
from typing import Any

import numpy as np
import torch
from torch._subclasses import FakeTensor

from ..._core import tracer
from ..._prelude.tensors import branches
from ..._prelude.tensors.attention import SWITCHES
from ..._prelude.tensors.modes import GRADIENTS, INFERENCE, autocast_modes
from ..exits import why_not_dense
from ..probes import UnsupportedError, leaves, replace, tensors_in
from ..symbols import SYMBOLS
from . import devices, questions
from .devices import Role
from .forecast import Forecast, Forecaster, storage_of
from .fx_steps import IN_ORDER, group_of
from .operands import Memory, Operand, Traits, interned, leaves_of_arguments, map_arguments, name_of_register
from .races import RaceDetector
from .steps import Expression, Layout, Step

_Tensor = torch._C.TensorBase
# Whether these return their operand, a view or a copy depends on its strides.
_OF_STRIDES = {"contiguous", "reshape", "reshape_as", "flatten", "ravel"}
_WITHOUT_GRADIENT = {"detach", "data"}


class Recorder:
    """Holds what one trace knows of its recorded calls."""

    def __init__(self, is_for_fx: bool) -> None:
        self.is_for_fx = is_for_fx
        self.forecaster = Forecaster()
        self.races = RaceDetector()
        self.has_switched = False  # The region has changed the current stream or device.
        self.written: set[Memory] = set()
        self.guarded_devices: set[str] = set()


def read_elsewhere(array: Any) -> None:
    """The tracer records a call of this when NumPy is to read the memory of a handle."""


devices.add_call(read_elsewhere, "", Role.QUERY, None)


def record(callee: Any, args: list[Any], kwargs: dict[str, Any], recorder: Recorder) -> Any:
    """Returns the result of the call, with an `Operand` in place of each handle."""
    if callee in questions.KNOWN and len(args) == 1 and not kwargs:
        return questions.KNOWN[callee](args[0])
    if callee is read_elsewhere:
        return recorder.races.note_read(args[0].memory)
    if getattr(callee, "__module__", None) == branches.__name__:
        return _answer_for_cond(callee, args, recorder)
    return _Call(recorder, callee, args, kwargs).record()


def _answer_for_cond(question: Any, args: list[Any], recorder: Recorder) -> Any:
    """Numbers the storages by the time at which they were made, for the checks of `torch.cond`."""
    if question is branches.storage_count:
        return tracer.graph_size()
    if question is branches.storage_number:
        return -1 if args[0].memory.made_at is None else args[0].memory.made_at
    if question is branches.has_offset:
        return args[0].memory.has_offsets
    return sum(memory.writes for memory in recorder.written if memory.made_at is None or memory.made_at < args[0])


def _name_of(callee: Any) -> str:
    name: str = callee.__name__
    return callee.__self__.__name__ if name == "__get__" else name


def _expression(value: Any) -> Any:
    if type(value) is Operand:
        return Expression(value.name)
    return Expression(f"({tracer.text_of(value)})") if isinstance(value, SYMBOLS) else value


def _sizes_text(sizes: list[Any]) -> str:
    return f"({''.join(f'{_expression(size)}, ' for size in sizes)})"


def _stack_trace() -> str:
    return "".join(
        f'  File "{at.filename}", line {at.lineno}, in {at.function}\n'
        f"    {linecache.getline(at.filename, at.lineno).strip()}\n"
        for at in tracer.stack()
    )


class _Call:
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
        self.memories: dict[int, Memory] = {}  # The keys are the storages of fake results.

    def record(self) -> Any:
        if (call := devices.CALLS.get(id(self.callee))) is not None:
            return self._record_device_call(call)
        if self.callee in questions.GUESSED:
            return self._answer(questions.GUESSED[self.callee](self.tensors[0]))
        if self.callee is _Tensor.item:
            return self._record_item(self.tensors[0])
        if self.callee is _Tensor.numpy:
            return self._record_numpy(self.tensors[0])
        if self.callee is torch.clear_autocast_cache:
            step = self._new_step()
            self._add("clear_autocast_cache", step, fits_fx=True)
            return None
        return self._record_operator()

    def _new_step(self) -> Step:
        args, kwargs = map_arguments(self.arguments, _expression)
        return Step(self.callee, args, kwargs, self.modes, [x.name for x in self.operands])

    def _new_result(self, step: Step) -> str:
        self.registers.append(tracer.new_register())
        step.results.append(name_of_register(self.registers[-1]))
        return step.results[-1]

    def _add(self, name: str, step: Step, number_kinds: Any = (), *, fits_fx: bool = False) -> list[Any]:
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

    def _answer(self, answer: Any) -> Any:
        """Has the region check the answer to a question about a tensor, unless the guards have settled it."""
        if any(x.hint is None or x.memory.writes for x in self.tensors):
            step = self._new_step()
            step.target, step.checks = "answer", [("answer", replace(answer, _expression))]
            self._add(f"Tensor.{self.name}", step, fits_fx=True)
        return answer

    def _wait(self, event: int | None = None) -> None:
        self.conduct.changes_host = True
        self.recorder.races.note_wait(event)

    def _record_device_call(self, call: devices.DeviceCall) -> Any:
        step, races = self._new_step(), self.recorder.races
        self.conduct.has_effect = call.role is not Role.QUERY
        self.conduct.switches_stream = call.role is Role.SWITCH
        self.recorder.has_switched |= call.role is Role.SWITCH
        if call.role in (Role.WAIT, Role.WAIT_FOR_EVENT):
            self._wait(self.operands[0].register if call.role is Role.WAIT_FOR_EVENT else None)
        if isinstance(call.result, torch.dtype):
            step.target, step.numbers = "number", ["number"]
            return self._add(call.name, step, [call.result])[0]
        if call.name.endswith("record_event") and len(self.operands) > 1:  # It returns the event that it is given.
            result = self.operands[1]
        elif isinstance(call.result, type):
            step.target = self._new_result(step)
            result = tracer.new_handle(call.result, self.registers[0], None, [], [], Memory(self.time), True)
        else:
            result = self.operands[0] if call.result is devices.SELF else None
        if call.role is Role.MARK:
            races.note_event((result or self.operands[0]).register)
        self._add(call.name, step)
        return result

    def _record_item(self, tensor: Operand) -> Any:
        dtype = tensor.traits.dtype
        if dtype is torch.uint64 or dtype.is_complex:
            raise UnsupportedError(f" for `{dtype}`")
        self.recorder.races.note_read(tensor.memory)
        if not tensor.is_on_host:
            self._wait()
        step = self._new_step()
        step.target, step.numbers = "number", ["number"]
        kind = torch.bool if dtype is torch.bool else torch.float64 if dtype.is_floating_point else torch.int64
        return self._add("aten.item", step, [kind])[0]

    def _record_numpy(self, tensor: Operand) -> Any:
        step = self._new_step()
        step.target = self._new_result(step)
        self._add("Tensor.numpy", step)
        return tracer.new_handle(np.ndarray, self.registers[0], None, [], [], tensor.memory, True)

    def _guard_state_of(self, device_type: str) -> None:
        if device_type not in self.recorder.guarded_devices:
            self.recorder.guarded_devices.add(device_type)
            for mode in *autocast_modes(device_type), devices.current_device_mode(device_type):
                if mode is not None and mode not in self.modes:
                    tracer.mode(mode)

    def _record_operator(self) -> Any:
        for x in self.tensors:
            self._guard_state_of(x.traits.device.type)
        for mode in SWITCHES if "attention" in self.name else ():
            tracer.mode(mode)
        forecast, *others = self.recorder.forecaster.forecast(self.callee, self.arguments, self.operands, self.modes)
        outputs = list({id(x): x for x in tensors_in(forecast.returned)}.values())
        if any(map(why_not_dense, outputs)):
            raise UnsupportedError(", whose result is not a plain dense tensor")
        if others and any(not isinstance(x, torch.Tensor | None) for x in leaves(forecast.returned)):
            raise UnsupportedError(", which gives a Python value")
        if not outputs and not forecast.operators:
            return self._answer(forecast.returned) if self.callee in questions.OF_STRIDES else forecast.returned

        follows_strides = self.name in _OF_STRIDES or "memory_format" in self.arguments[1]
        is_unsure = follows_strides and any(x.hint is None for x in self.tensors) and not forecast.written
        handles = {} if is_unsure else {id(fake): x for x, fake in forecast.fakes.items()}
        fresh = [x for x in outputs if id(x) not in handles]
        if forecast.operators or fresh:
            step = self._new_step()
            names = {id(x): self._new_result(step) for x in fresh}
            step.target = _target(forecast.returned, names)
            traits = [self._traits_of(x, forecast) for x in fresh]
            shapes = self._claim_results(step, fresh, forecast, others)
            self._note_conduct(step, forecast)
            is_plain = not (forecast.reads_data or forecast.waits or forecast.is_asynchronous)
            fits_fx = is_plain and not any(x.requires_grad for x in fresh) and len(self.tensors) == len(self.operands)
            counts = self._add(self._reported_name(forecast), step, [None] * len(step.numbers), fits_fx=fits_fx)
            for register, fake, own, shape in zip(self.registers, fresh, traits, shapes, strict=True):
                shape = [counts[size.position] if type(size) is _Count else size for size in shape]
                strides = _row_major(shape) if counts else list(fake.stride())
                memory = self._memory_of(fake, forecast, is_unsure)
                has_known_identity = not is_unsure or self.name.startswith("reshape")
                cls = FakeTensor if own.is_fake else torch.Tensor
                handles[id(fake)] = tracer.new_handle(cls, register, own, shape, strides, memory, has_known_identity)
        return _with_handles(forecast.returned, handles)

    def _reported_name(self, forecast: Forecast) -> str:
        name = self.name.strip("_") if self.name.startswith("__") else self.name.partition(".")[0]
        first = forecast.operators[0] if forecast.operators else None
        if first is not None and not (first.is_builtin and hasattr(torch.ops.aten, name)):
            return first.reported_name
        return f"aten.{name}"

    def _traits_of(self, fake: Any, forecast: Forecast) -> Traits:
        self._guard_state_of(fake.device.type)
        bases = forecast.operands_in({storage_of(fake)})
        is_inference = bases[0].traits.is_inference if bases else tracer.mode(INFERENCE)
        is_constant = self.name in _WITHOUT_GRADIENT or not (bases or forecast.operands_in(forecast.read))
        follows = bases or (self.tensors if self._records_gradients() else [])
        is_inexact = fake.is_floating_point() or fake.is_complex()
        requires_grad = fake.requires_grad or (is_inexact and not is_constant and any(x.requires_grad for x in follows))
        is_fake = any(x.traits.is_fake for x in self.tensors) or _is_under_fake_mode()
        return interned(Traits(fake.dtype, fake.device, requires_grad, is_inference, is_fake))

    @staticmethod
    def _records_gradients() -> bool:
        return tracer.mode(GRADIENTS) and not tracer.mode(INFERENCE)  # type: ignore[no-any-return]

    def _claim_results(
        self, step: Step, fresh: list[Any], forecast: Forecast, others: list[Forecast]
    ) -> list[list[Any]]:
        """Says what the step must test of its results, and returns their shapes."""
        mine = tensors_in(forecast.returned)
        theirs = tensors_in(others[0].returned) if others else mine
        if [x.dim() for x in mine] != [x.dim() for x in theirs]:
            raise UnsupportedError(", whose result has a size or value that only the data can give")
        twins = {id(x): twin for x, twin in zip(mine, theirs, strict=True)}
        claims = step.checks if others else step.forecasts
        counts: dict[tuple[int, int], _Count] = {}
        shapes = []
        for name, fake in zip(step.results, fresh, strict=True):
            shape = list(fake.shape)
            claims += [(f"{name}.dtype", fake.dtype), (f"{name}.dim()", len(shape))]
            (step.checks if self.recorder.has_switched else claims).append((f"{name}.device", fake.device))
            for axis, (size, other) in enumerate(zip(shape, twins[id(fake)].shape, strict=True)):
                found = f"{name}.shape[{axis}]"
                if others and size != other:
                    shape[axis] = counts.setdefault((int(size), int(other)), _Count(len(counts)))
                    step.numbers += [found] * (len(counts) - len(step.numbers))
                    claims.append((found, Expression(step.numbers[shape[axis].position])))
                elif others or type(size) is int:
                    claims.append((found, _expression(size)))
            shapes.append(shape)
        return shapes

    def _note_conduct(self, step: Step, forecast: Forecast) -> None:
        conduct, races = self.conduct, self.recorder.races
        for x in forecast.operands_in(forecast.read):
            if not forecast.is_asynchronous:
                races.note_read(x.memory)
        if forecast.waits:
            self._wait()
        written = forecast.operands_in(forecast.written)
        ages = [x.memory.made_at for x in written]
        conduct.has_effect = forecast.has_other_effect or None in ages
        conduct.writes_memory_of = min((age for age in ages if age is not None), default=None)
        conduct.changes_host |= any(x.is_on_host and x.memory.made_at is None for x in written)
        for x in written:
            x.memory.writes += 1
            x.memory.is_tracked |= self._records_gradients() and any(each.requires_grad for each in self.tensors)
            self.recorder.written.add(x.memory)
            step.written.append(x.name)
        for x in forecast.operands_in(forecast.filled_late):
            races.note_copy(x.memory)
        if forecast.has_other_effect or written:
            step.forecasts.clear()  # It is too late for the interpreter to take over.

    def _memory_of(self, fake: Any, forecast: Forecast, may_alias: bool) -> Memory:
        storage = storage_of(fake)
        bases = self.tensors if may_alias else forecast.operands_in({storage})
        memory = bases[0].memory if bases else self.memories.setdefault(storage, Memory(self.time))
        memory.has_offsets |= type(offset := fake.storage_offset()) is not int or offset != 0
        if storage in forecast.filled_late:
            self.recorder.races.note_copy(memory)
        return memory


class _Count:
    """Stands for the size that the step gives as its number at this position."""

    def __init__(self, position: int) -> None:
        self.position = position


def _is_under_fake_mode() -> bool:
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def _row_major(shape: list[Any]) -> list[Any]:
    strides = [1] * len(shape)
    for axis in reversed(range(1, len(shape))):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


def _target(returned: Any, names: dict[int, str]) -> str:
    """Returns the left side of an assignment that unpacks what a call returns."""
    if isinstance(returned, list | tuple) and any(id(x) in names for x in leaves(returned)):
        return f"({''.join(f'{_target(item, names)}, ' for item in returned)})"
    return names.get(id(returned), "_")


def _with_handles(returned: Any, handles: dict[int, Operand]) -> Any:
    if isinstance(returned, list | tuple):
        return type(returned)([_with_handles(item, handles) for item in returned])
    return handles.get(id(returned), returned)
