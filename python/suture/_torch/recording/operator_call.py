"""Records a call of operators from its forecast, and makes handles of its results."""

from typing import Any

import torch

from ..._core import tracer
from ..._prelude.tensors.attention import SWITCHES
from ..._prelude.tensors.modes import GRADIENTS, INFERENCE, autocast_modes
from ..exits import why_not_dense
from ..probes import UnsupportedError, leaves, tensors_in
from . import devices, questions
from .call import Call, Recorder, expression_of
from .forecast import Forecast, is_under_fake_mode, storage_of
from .operands import Memory, Operand, Traits, interned
from .steps import Expression, Step

# Whether these return their operand, a view or a copy depends on its strides.
_VIEW_OR_COPY = {"contiguous", "reshape", "reshape_as", "flatten", "ravel"}
_WITHOUT_GRADIENT = {"detach", "data"}


class _Count:
    """Stands for the size that the step gives as its number at this position."""

    def __init__(self, position: int) -> None:
        self.position = position


class OperatorCall(Call):
    def __init__(self, recorder: Recorder, callee: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        super().__init__(recorder, callee, args, kwargs)
        self.memories: dict[int, Memory] = {}  # The keys are the storages of fake results.

    def _guard_state_of(self, device_type: str) -> None:
        if device_type not in self.recorder.guarded_devices:
            self.recorder.guarded_devices.add(device_type)
            for mode in *autocast_modes(device_type), devices.current_device_mode(device_type):
                if mode is not None and mode not in self.modes:
                    tracer.mode(mode)

    def record(self) -> Any:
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
            return self.answer(forecast.returned) if self.callee in questions.OF_STRIDES else forecast.returned

        # The strides of a result are only forecast, so such a call may give its operand, a view or a copy.
        follows_strides = self.name in _VIEW_OR_COPY or "memory_format" in self.arguments[1]
        may_alias = follows_strides and any(x.hint is None for x in self.tensors) and not forecast.written
        handles = {} if may_alias else {id(fake): x for x, fake in forecast.fakes.items()}
        fresh = [x for x in outputs if id(x) not in handles]
        if forecast.operators or fresh:
            handles |= self._add_step(fresh, forecast, others, may_alias)
        return _with_handles(forecast.returned, handles)

    def _add_step(
        self, fresh: list[Any], forecast: Forecast, others: list[Forecast], may_alias: bool
    ) -> dict[int, Operand]:
        """Returns a handle for the id of each fake result that is no operand."""
        step = self.new_step()
        step.target = _target(forecast.returned, {id(x): self.new_result(step) for x in fresh})
        traits = [self._traits_of(x, forecast) for x in fresh]
        shapes = self._claim_results(step, fresh, forecast, others)
        self._note_conduct(step, forecast)
        involves_host = forecast.reads_data or forecast.waits or forecast.is_asynchronous
        makes_leaf = any(x.requires_grad for x in fresh)
        fits_fx = not involves_host and not makes_leaf and len(self.tensors) == len(self.operands)
        counts = self.add(self._reported_name(forecast), step, [None] * len(step.numbers), fits_fx=fits_fx)
        has_known_identity = not may_alias or self.name.startswith("reshape")  # `reshape` always makes a new object.
        handles = {}
        for register, fake, own, shape in zip(self.registers, fresh, traits, shapes, strict=True):
            shape = [counts[size.position] if type(size) is _Count else size for size in shape]
            strides = _row_major(shape) if counts else list(fake.stride())
            memory = self._memory_of(fake, forecast, may_alias)
            handles[id(fake)] = tracer.new_handle(own.type, register, own, shape, strides, memory, has_known_identity)
        return handles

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
        is_fake = any(x.traits.is_fake for x in self.tensors) or is_under_fake_mode()
        return interned(Traits(fake.dtype, fake.device, requires_grad, is_inference, is_fake))

    @staticmethod
    def _records_gradients() -> bool:
        return tracer.mode(GRADIENTS) and not tracer.mode(INFERENCE)

    def _claim_results(
        self, step: Step, fresh: list[Any], forecast: Forecast, others: list[Forecast]
    ) -> list[list[Any]]:
        """Says what the step must test of its results, and returns their shapes."""
        mine = tensors_in(forecast.returned)
        theirs = tensors_in(others[0].returned) if others else mine
        if [x.dim() for x in mine] != [x.dim() for x in theirs]:
            raise UnsupportedError(", whose result has a size or value that only the data can give")
        twins = {id(x): twin for x, twin in zip(mine, theirs, strict=True)}
        # A forecast takes a size that comes from data to be other than 1, which `squeeze` and broadcasting care about.
        has_data_size = any(type(n) is torch.SymInt and not n.node.has_hint() for x in self.tensors for n in x.shape)
        may_vary = bool(others) or (has_data_size and not (forecast.has_other_effect or forecast.written))
        claims = step.checks if may_vary else step.forecasts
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
                elif may_vary or type(size) is int:
                    claims.append((found, expression_of(size)))
            shapes.append(shape)
        return shapes

    def _note_conduct(self, step: Step, forecast: Forecast) -> None:
        conduct, races = self.conduct, self.recorder.races
        for x in forecast.operands_in(forecast.read):
            if not forecast.is_asynchronous:
                races.note_read(x.memory)
        if forecast.waits:
            self.wait()
        written = forecast.operands_in(forecast.written)
        ages = [x.memory.made_at for x in written]
        conduct.has_effect = forecast.has_other_effect or None in ages
        conduct.may_reject_data = forecast.may_reject_data
        conduct.writes_memory_of = min((age for age in ages if age is not None), default=None)
        conduct.changes_host |= any(x.is_on_host and x.memory.made_at is None for x in written)
        for x in written:
            x.memory.writes += 1
            x.memory.is_tracked |= self._records_gradients() and any(each.requires_grad for each in self.tensors)
            self.recorder.written.add(x.memory)
            step.written.append(x.name)
        for x in forecast.operands_in(forecast.filled_late):
            races.note_copy(x.memory)

    def _memory_of(self, fake: Any, forecast: Forecast, may_alias: bool) -> Memory:
        storage = storage_of(fake)
        bases = self.tensors if may_alias else forecast.operands_in({storage})
        memory = bases[0].memory if bases else self.memories.setdefault(storage, Memory(self.time))
        memory.has_offsets |= type(offset := fake.storage_offset()) is not int or offset != 0
        if storage in forecast.filled_late:
            self.recorder.races.note_copy(memory)
        return memory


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
