"""Tells the saved-tensor hooks that only store tensors from those that might compute them again.

Hooks of the second kind repeat a call in the backward pass, and match the tensors of the two calls by position. But
what a compiled call saves depends on the variants that serve it, and anything may have changed by then. PyTorch's own
`checkpoint` is provided for, in `checkpoints.py`. Under any others of that kind, autograd is left to PyTorch.
"""

import dis
import functools
import itertools
from types import CodeType, FunctionType
from typing import Any

import torch

from ..._escapes import calls_only_by_name

_DTYPES = [name for name, value in vars(torch).items() if type(value) is torch.dtype]
_HARMLESS_NAMES = {*dir(torch.Tensor), *_DTYPES, "append", "isinstance", "len", "print"}
_CONSTANTS = (bool, int, float, str, torch.dtype, torch.device)


@functools.lru_cache(maxsize=64)
def _outside_names(code: CodeType) -> dict[str, bool] | None:
    """Says for each global and free variable whether it is only appended to. Gives None if other code might be run."""
    is_only_appended_to: dict[str, bool] = {}
    for step, following in itertools.pairwise(dis.get_instructions(code)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            is_only_appended_to[step.argval] = (
                is_only_appended_to.get(step.argval, True) and following.argval == "append"
            )
    is_closed = {*code.co_names} <= _HARMLESS_NAMES | is_only_appended_to.keys() and calls_only_by_name(code)
    return is_only_appended_to if is_closed else None


def _reads_only_its_argument(unpack: Any) -> bool:
    if type(unpack) is not FunctionType:
        return unpack is getattr(torch.Tensor, getattr(unpack, "__name__", ""), None)
    if (names := _outside_names(unpack.__code__)) is None or unpack.__defaults__ or unpack.__kwdefaults__:
        return False
    cells = dict(zip(unpack.__code__.co_freevars, unpack.__closure__ or (), strict=True))

    def is_harmless(name: str) -> bool:
        if name not in cells and name not in unpack.__globals__:
            return name in _HARMLESS_NAMES
        value = cells[name].cell_contents if name in cells else unpack.__globals__[name]
        return value is torch or type(value) in _CONSTANTS or (type(value) is list and names[name])

    try:
        return all(map(is_harmless, names))
    except ValueError:  # A cell is still empty.
        return False


class Policy:
    """Decides for one function whether its regions may save tensors through some hooks."""

    def __init__(self) -> None:
        self.has_allowed = self.has_refused = False

    def allows(self, unpack: Any) -> bool:
        """The hooks that collect the tensors of a repetition look harmless, so that goes by the calls before it.

        It cannot tell which of those it repeats, so after one refusal all are refused.
        """
        if torch._C._current_graph_task_id() >= 0:
            return self.has_allowed and not self.has_refused
        is_allowed = not self.has_refused and _reads_only_its_argument(unpack)
        self.has_allowed |= is_allowed
        self.has_refused |= not is_allowed
        return is_allowed
