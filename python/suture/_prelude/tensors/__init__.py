"""The part of PyTorch's support that must be Python. It is imported only once the program has imported PyTorch."""

from ..._torch import autograd, decompositions, dispatch, exits, hooks, probes, symbols
from . import attention, branches, encoders, modes, optimizers, registry, routines

__all__ = [
    "attention",
    "autograd",
    "branches",
    "decompositions",
    "dispatch",
    "encoders",
    "exits",
    "hooks",
    "modes",
    "optimizers",
    "probes",
    "registry",
    "routines",
    "symbols",
]
