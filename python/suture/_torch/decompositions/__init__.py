"""Decomposes PyTorch's operators into short programs over other operators, which run on probes.

Each decomposition takes its arguments by the names in the operator's schema. If PyTorch would raise or warn, it returns
`NotImplemented` before it has written anything.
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
