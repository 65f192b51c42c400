"""Honours the markers of `torch.compile`, and leaves to it the functions that it has wrapped.

This module is imported only once the program has imported Dynamo.
"""

from types import CodeType

import torch
from torch._dynamo import eval_frame
from torch._dynamo.types import FrameAction, FrameExecStrategy

from ..._torch.autograd import CompiledRegion
from .. import intrinsics
from ..registry import DISABLING, stands_for

# Autograd may call this while Dynamo's frame hook is on. Dynamo must skip it and its callees, which are not user code.
eval_frame.set_code_exec_strategy(
    CompiledRegion.backward.__code__, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
)

DISABLING += [torch._dynamo.disable(lambda: None, recursive=recursive).__code__ for recursive in (True, False)]
# These switch Dynamo's frame hook on and off around the user's function, which must run under it in one piece.
DISABLING += [
    eval_frame.OptimizedModule.__call__.__code__,
    *(
        constant
        for constant in eval_frame._TorchDynamoContext.__call__.__code__.co_consts
        if type(constant) is CodeType and constant.co_name == "compile_wrapper"
    ),
]


@stands_for(torch._dynamo.graph_break)
def _graph_break(msg: str = "") -> None:
    intrinsics.graph_break()


@stands_for(torch._dynamo.mutation_guard.GenerationTracker.tag.__func__)
def _tag(cls: type, module: object) -> None:
    """Dynamo patches `Module.__init__` to note each new module, which matters only inside its own traces."""
