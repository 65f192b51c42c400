"""Tells the saved-tensor hooks that only store tensors from those that might compute them again.

Hooks of the second kind repeat a call in the backward pass, and match the tensors of the two calls by position. But
what a compiled call saves depends on the variants that serve it, and anything may have changed by then.
`checkpoints.py` handles PyTorch's own `checkpoint`. Under any other hooks of that kind, autograd is left to PyTorch.
"""

import dis
import functools
import itertools
from types import CodeType, FunctionType
from typing import Any

import torch

from .._compiled_module.escape_analysis import calls_only_by_name

_DTYPES = [name for name, value in vars(torch).items() if type(value) is torch.dtype]
_TENSOR_NAMES = frozenset(dir(torch.Tensor))
_HARMLESS_NAMES = {*_TENSOR_NAMES, *_DTYPES, "append", "isinstance", "len", "print"}
_CONSTANTS = (bool, int, float, str, torch.dtype, torch.device)


@functools.lru_cache(maxsize=64)
def _outside_names(code: CodeType) -> dict[str, bool] | None:
    """Says for each global and free variable whether it is only appended to. Returns None if other code might run."""
    is_log: dict[str, bool] = {}
    for step, following in itertools.pairwise(dis.get_instructions(code)):
        if step.opname == "RAISE_VARARGS":
            return None
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            is_log[step.argval] = is_log.get(step.argval, True) and following.argval == "append"
    return is_log if {*code.co_names} <= _HARMLESS_NAMES | is_log.keys() and calls_only_by_name(code) else None


def _is_simple(hook: Any) -> bool:
    """A simple hook reads only its argument, with the attributes that a tensor has, and raises nothing of its own."""
    if type(hook) is not FunctionType:
        return hook is getattr(torch.Tensor, getattr(hook, "__name__", ""), None)
    if hook.__code__ in torch.autograd.graph.save_on_cpu.__init__.__code__.co_consts:
        return True
    if (names := _outside_names(hook.__code__)) is None or hook.__defaults__ or hook.__kwdefaults__:
        return False
    cells = dict(zip(hook.__code__.co_freevars, hook.__closure__ or (), strict=True))

    def is_harmless(name: str) -> bool:
        if name not in cells and name not in hook.__globals__:
            return name in _HARMLESS_NAMES
        value = cells[name].cell_contents if name in cells else hook.__globals__[name]
        return value is torch or type(value) in _CONSTANTS or (type(value) is list and names[name])

    try:
        return all(map(is_harmless, names))
    except ValueError:  # A cell is still empty.
        return False


def _only_store(pack: Any, unpack: Any) -> bool:
    """Unless `pack` is simple too, its result could be any object, whose attributes could do anything."""
    reads_attributes = type(unpack) is FunctionType and not _TENSOR_NAMES.isdisjoint(unpack.__code__.co_names)
    return _is_simple(unpack) and (not reads_attributes or _is_simple(pack))


class Policy:
    """Decides for one function whether its regions may save tensors through the present hooks."""

    def __init__(self) -> None:
        self.has_allowed = self.has_refused = False

    def allows(self, minds_errors: bool) -> bool:
        """Whether a region may save tensors now.

        The hooks that collect the tensors of a recomputation look harmless, so during a backward pass the answer
        follows the earlier calls. There is no telling which of those is being repeated, so after one refusal all are
        refused.
        """
        if torch._C._current_graph_task_id() >= 0:
            return self.has_allowed and not self.has_refused
        pack, unpack = torch._C._autograd._top_saved_tensors_default_hooks(False)
        is_allowed = not self.has_refused and _only_store(pack, unpack) and (not minds_errors or _is_simple(pack))
        self.has_allowed |= is_allowed
        self.has_refused |= not is_allowed
        return is_allowed
