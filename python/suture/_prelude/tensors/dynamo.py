"""Honours the markers of torch.compile. It is imported only once the program has imported Dynamo."""

import torch

from .. import intrinsics
from ..registry import DISABLING, stands_for

DISABLING += [torch._dynamo.disable(lambda: None, recursive=recursive).__code__ for recursive in (True, False)]


@stands_for(torch._dynamo.graph_break)
def _graph_break(msg: str = "") -> None:
    intrinsics.graph_break()


@stands_for(torch._dynamo.mutation_guard.GenerationTracker.tag.__func__)
def _tag(cls: type, module: object) -> None:
    """Dynamo patches `Module.__init__` to note each new module, which matters only inside its own traces."""
