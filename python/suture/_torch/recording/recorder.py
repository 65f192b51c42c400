"""Turns one call of PyTorch into a step of the region, and its results into handles."""

from typing import Any

import numpy as np
import torch

from ..._core import tracer
from ..._prelude.tensors import branches
from ..probes import UnsupportedError
from . import devices, questions
from .call import Call, Recorder
from .devices import Role
from .operands import Memory, Operand
from .operator_call import OperatorCall
from .steps import Step

_Tensor = torch._C.TensorBase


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
    call = OperatorCall(recorder, callee, args, kwargs)
    if (known := devices.CALLS.get(id(callee))) is not None:
        return _record_device_call(call, known)
    if callee in questions.GUESSED:
        return call.answer(questions.GUESSED[callee](call.tensors[0]))
    if callee is _Tensor.item:
        return _record_item(call, call.tensors[0])
    if callee in (torch._is_all_true, _Tensor._is_all_true) and call.tensors[0].traits.dtype is torch.bool:
        return _record_validation(call, call.tensors[0])
    if callee is _Tensor.numpy:
        return _record_numpy(call, call.tensors[0])
    if callee is torch.clear_autocast_cache:
        call.add("clear_autocast_cache", call.new_step(), fits_fx=True)
        return None
    return call.record()


def _answer_for_cond(question: Any, args: list[Any], recorder: Recorder) -> Any:
    """Numbers the storages by the time at which they were made, for the checks of `torch.cond`."""
    if question is branches.storage_count:
        return tracer.graph_size()
    if question is branches.storage_number:
        return -1 if args[0].memory.made_at is None else args[0].memory.made_at
    if question is branches.has_offset:
        return args[0].memory.has_offsets
    return sum(memory.writes for memory in recorder.written if memory.made_at is None or memory.made_at < args[0])


def _record_device_call(call: Call, known: devices.DeviceCall) -> Any:
    step, races = call.new_step(), call.recorder.races
    call.conduct.has_effect = known.role is not Role.QUERY
    call.conduct.switches_stream = known.role is Role.SWITCH
    call.recorder.has_switched |= known.role is Role.SWITCH
    if known.role in (Role.WAIT, Role.WAIT_FOR_EVENT):
        call.wait(call.operands[0].register if known.role is Role.WAIT_FOR_EVENT else None)
    if isinstance(known.result, torch.dtype):
        step.target, step.numbers = "number", ["number"]
        return call.add(known.name, step, [known.result])[0]
    result: Any
    if known.name.endswith("record_event") and len(call.operands) > 1:  # It returns the event that it is given.
        result = call.operands[1]
    elif isinstance(known.result, type):
        step.target = call.new_result(step)
        result = tracer.new_handle(known.result, call.registers[0], None, [], [], Memory(call.time), True)
    else:
        result = call.operands[0] if known.result is devices.SELF else None
    if known.role is Role.MARK:
        races.note_event((result or call.operands[0]).register)
    call.add(known.name, step)
    return result


def _new_read(call: Call, tensor: Operand) -> Step:
    """Returns the step of a call for which the host needs the tensor's values."""
    call.recorder.races.note_read(tensor.memory)
    if not tensor.is_on_host:
        call.wait()
    return call.new_step()


def _record_validation(call: Call, tensor: Operand) -> Any:
    """PyTorch asks `_is_all_true` only in order to raise, so a check serves where a branch would break."""
    step = _new_read(call, tensor)
    step.target = call.new_result(step)
    step.checks = [(f"{step.target}.item()", True)]
    call.add("aten._is_all_true", step)
    memory = Memory(call.time, is_true=True)
    return tracer.new_handle(tensor.traits.type, call.registers[0], tensor.traits, [], [], memory, True)


def _record_item(call: Call, tensor: Operand) -> Any:
    if tensor.memory.is_true and not tensor.memory.writes:
        return True
    dtype = tensor.traits.dtype
    if dtype is torch.uint64 or dtype.is_complex:
        raise UnsupportedError(f" for `{dtype}`")
    step = _new_read(call, tensor)
    step.target, step.numbers = "number", ["number"]
    kind = torch.bool if dtype is torch.bool else torch.float64 if dtype.is_floating_point else torch.int64
    return call.add("aten.item", step, [kind])[0]


def _record_numpy(call: Call, tensor: Operand) -> Any:
    step = call.new_step()
    step.target = call.new_result(step)
    call.add("Tensor.numpy", step)
    return tracer.new_handle(np.ndarray, call.registers[0], None, [], [], tensor.memory, True)
