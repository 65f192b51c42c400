"""PyTorch's operators that are short programs over others. They run on probes.

Each takes its arguments by the names in the operator's schema, and returns `NotImplemented`, before it has written
anything, for a call on which PyTorch would raise or warn.
"""

from . import layers, lists, lookups, losses, patches, recurrence, resampling, selections, shapes, statistics
from .creation import from_constant
from .table import DECOMPOSITIONS

__all__ = [
    "DECOMPOSITIONS",
    "from_constant",
    "layers",
    "lists",
    "lookups",
    "losses",
    "patches",
    "recurrence",
    "resampling",
    "selections",
    "shapes",
    "statistics",
]
