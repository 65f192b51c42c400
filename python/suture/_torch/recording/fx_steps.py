"""Decides which steps an FX graph can hold, and which may share one."""

from typing import Any

import torch

from ..._prelude.tensors.modes import is_of_autograd_or_autocast
from ..probes import leaves
from .forecast import RECURRENT
from .operands import Operand
from .steps import Expression, Step

IN_ORDER = 0
_GROUPS: dict[frozenset[Any], int] = {}
# These treat a float64 tensor of rank 0 on the CPU as they do a Python float.
_ARITHMETIC = {"add", "sub", "mul", "div", "truediv", "rsub", "radd", "rmul", "iadd", "isub", "imul", "idiv"}
_COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne"}
_LEFT_OUT = {
    *(layer.__name__ for layer in RECURRENT),  # A backend would unroll these over time.
    *("pin_memory", "data", "as_strided"),  # These depend on storage, which a backend is free to change.
    *("rrelu", "rrelu_"),  # Inductor draws other numbers for these.
    "randint_like",  # Unlike the function, its operator gives a result that needs a gradient.
}


def is_float(name: str) -> bool:
    """Whether the tracer has given this name to a float. It calls the symbols of sizes `s0`, `s1` and so on."""
    return name.startswith("x")


def group_of(step: Step, name: str, tensors: list[Operand]) -> int:
    """Returns a number that is equal for steps that may share a graph, or `IN_ORDER`."""
    floats = [x for x in leaves((step.args, step.kwargs)) if type(x) is Expression and is_float(x.strip("()"))]
    if name in _LEFT_OUT or (floats and not _takes_float_as_tensor(step, name, tensors, floats)):
        return IN_ORDER
    # A graph can switch gradients and autocast. Any other mode is set around it.
    outer = frozenset(item for item in step.modes.items() if not is_of_autograd_or_autocast(item[0]))
    return _GROUPS.setdefault(outer, len(_GROUPS) + 1)


def _takes_float_as_tensor(step: Step, name: str, tensors: list[Operand], floats: list[Any]) -> bool:
    """An FX graph has no floats among its inputs, so one that changes is passed as a tensor."""
    if name.strip("_") not in _ARITHMETIC | _COMPARISONS or step.kwargs or step.args[1:] != floats or not tensors:
        return False
    return bool(tensors[0].shape) and tensors[0].traits.dtype in (torch.float32, torch.float64)
