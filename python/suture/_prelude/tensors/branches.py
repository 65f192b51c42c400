"""Traces `torch.cond` as a native branch, if its branches keep to PyTorch's rules.

PyTorch inspects both branches whichever is taken, and raises unless they have no side effects and their results are
alike. A call that breaks one of those rules is left to PyTorch, so that the error is its own.
"""

from typing import Any

import torch

from ..._torch.version import has_changes_of
from .. import control, intrinsics
from ..registry import stands_for
from .routines import leave_to_autograd

_ALLOWS_ALIASES_WITHOUT_GRADIENTS = has_changes_of(2, 13)


def is_data(number: Any) -> bool:
    """The tracer says whether the number is known only when the graph runs."""
    return False


def digest_of_writes() -> int:
    """The tracer returns a number that changes with each write to an outside object or ndarray."""
    return 0


def branches_on_data() -> int:
    """The tracer counts how often the program's own code has branched on a value of the graph."""
    return 0


def storage_count() -> int:
    """The tracer returns the number that the next new storage will have."""
    return 0


def storage_number(tensor: Any) -> int:
    """The tracer returns the number of the tensor's storage, or -1 for one from outside the region."""
    return -1


def has_offset(tensor: Any) -> bool:
    """The tracer says whether the tensor may start at an offset from its base."""
    return False


def writes_to_older(first_new: int) -> int:
    """The tracer counts the writes to storages that come from outside or are numbered below `first_new`."""
    return 0


def _require(holds: bool, what: str) -> None:
    if not holds:
        intrinsics.cannot_trace(what, torch.cond)


def _order_of_axes(tensor: Any) -> tuple[int, ...]:
    order = tuple(range(tensor.dim()))
    if not tensor.is_contiguous():
        order = tuple(sorted(order, key=lambda axis: -tensor.stride(axis)))
        _require(tensor.permute(order).is_contiguous(), "a result of `torch.cond` with gaps")
    is_shifted = tensor.storage_offset() != 0 if storage_number(tensor) < 0 else has_offset(tensor)
    _require(not is_shifted, "a result of `torch.cond` with an offset")
    return order


def _describe(result: Any, storages: list[int]) -> str:
    """Describes all that must be the same for the two branches, and notes the storage of each tensor."""
    if isinstance(result, torch.Tensor):
        storages.append(storage_number(result))
        return f"{result.dtype}{_order_of_axes(result)}"
    if type(result) is int:
        return "int"
    _require(isinstance(result, tuple) or type(result) in (list, dict), "this result of `torch.cond`")
    items = result.items() if type(result) is dict else enumerate(result)
    return f"{type(result).__name__}{[(key, _describe(item, storages)) for key, item in items]}"


def _checked(branch: Any, operands: Any) -> tuple[Any, int]:
    """Returns the result of the branch, and a hash of its description."""
    storages: list[int] = []
    first_new = storage_count()
    digest, writes, forks = digest_of_writes(), writes_to_older(first_new), branches_on_data()
    result = branch(*operands)
    _require(branches_on_data() == forks, "a branch of `torch.cond` that itself branches on data")
    _require(digest_of_writes() == digest, "a branch of `torch.cond` with a side effect")
    description = _describe(result, storages)
    if torch.is_grad_enabled() or not _ALLOWS_ALIASES_WITHOUT_GRADIENTS:
        _require(writes_to_older(first_new) == writes, "a branch of `torch.cond` that writes to an operand")
        for number in storages:
            _require(number >= first_new and storages.count(number) == 1, "a result of `torch.cond` that is an alias")
    return result, hash(description) % (1 << 40)


@stands_for(torch.cond)
def _cond(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    if isinstance(pred, (bool, int, float)):
        return control.cond(pred, true_fn, false_fn, tuple(operands))
    tensors = [pred, *operands] if type(operands) in (tuple, list) else []
    are_tensors = len(tensors) > 0 and all([isinstance(x, torch.Tensor) for x in tensors])  # noqa: C419
    if not (are_tensors and pred.numel() == 1 and callable(true_fn) and callable(false_fn)):
        intrinsics.cannot_trace("`torch.cond` with these arguments", pred)
    if torch.is_grad_enabled() and any([x.requires_grad for x in tensors]):  # noqa: C419
        leave_to_autograd("`torch.cond`, which gives zeros to an operand that is not used")
    truth = bool(pred)
    _require(is_data(truth), "`torch.cond` on a constant tensor")
    # After the join, a number is a value of the graph exactly if the two paths have given it different values.
    (result, description), side = control.cond(
        truth, lambda: (_checked(true_fn, operands), 1), lambda: (_checked(false_fn, operands), 0)
    )
    _require(is_data(side), "`torch.cond` with a branch that raises")
    _require(not is_data(description), "`torch.cond` with branches whose results differ in kind")
    return result
