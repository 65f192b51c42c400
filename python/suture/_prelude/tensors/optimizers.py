"""Lets the step of an optimizer be traced, with the same arithmetic as in eager."""

from typing import Any

import torch
from torch.autograd.profiler import record_function
from torch.optim.optimizer import _get_value, _stack_if_compiling

from .. import intrinsics
from ..registry import READ_ONLY, stands_for

READ_ONLY.append(torch._C._autograd._profiler_enabled)


@stands_for(_get_value)
def _number(x: Any) -> Any:
    """Returns a Python number. PyTorch keeps a tensor while compiling, which rounds a bias correction to float32."""
    return x.item() if isinstance(x, torch.Tensor) else x


@stands_for(_stack_if_compiling)
def _unstacked(x: Any) -> Any:
    return x


@stands_for(record_function.__enter__)
def _enter_idle_label(self: Any) -> Any:
    """Opens no record, since the block may end uncompiled and must then find nothing to close."""
    if torch._C._autograd._profiler_enabled():
        intrinsics.cannot_trace("a label while the profiler is running", self)
    self.record, self.run_callbacks_on_exit = None, False
    return self


@stands_for(record_function.__exit__)
def _leave_idle_label(self: Any, *error: Any) -> None:
    if self.record is not None:
        intrinsics.cannot_trace("a label while the profiler is running", self)
    self.run_callbacks_on_exit = True
