"""Tells the saved-tensor hooks that only store tensors from those that might compute them again.

Hooks of the second kind repeat a call in the backward pass, and match the tensors of the two calls by position. But
what a compiled call saves depends on the variants that serve it, and anything may have changed by then. PyTorch's own
`checkpoint` is provided for, in `checkpoints.py`. Under any others of that kind, autograd is left to PyTorch.
"""

from types import FunctionType
from typing import Any

import torch

from ..._escapes import calls_only_by_name

_DTYPES = [name for name, value in vars(torch).items() if type(value) is torch.dtype]
_HARMLESS_NAMES = {*dir(torch.Tensor), *_DTYPES, "append", "pop", "isinstance", "len", "print"}
_DATA = (list, dict, tuple, bool, int, float, str, torch.dtype, torch.device, type(None))


def _is_data(value: Any) -> bool:
    return value is torch or type(value) in _DATA


def _cannot_reach_program(unpack: Any) -> bool:
    """A name that is not known here might lead to the program, so a gap costs speed and never changes a result."""
    if type(unpack) is not FunctionType:
        return unpack is getattr(torch.Tensor, getattr(unpack, "__name__", ""), None)
    code, scope = unpack.__code__, unpack.__globals__

    def is_harmless(name: str) -> bool:
        return _is_data(scope[name]) if name in scope else name in _HARMLESS_NAMES

    try:
        given = [*(cell.cell_contents for cell in unpack.__closure__ or ()), *(unpack.__defaults__ or ())]
    except ValueError:  # A cell is still empty.
        return False
    return all(map(is_harmless, code.co_names)) and all(map(_is_data, given)) and calls_only_by_name(code)


def may_repeat_calls(unpack: Any) -> bool:
    """The hooks that collect the tensors of a repetition look harmless, but they are used within a backward pass."""
    return torch._C._current_graph_task_id() >= 0 or not _cannot_reach_program(unpack)
