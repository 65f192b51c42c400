"""The part of PyTorch's support that must be Python. It is imported only once the program has imported PyTorch."""

from . import (
    attention,
    autograd,
    branches,
    decompositions,
    dispatch,
    encoders,
    exits,
    hooks,
    modes,
    optimizers,
    probes,
    registry,
    routines,
    symbols,
)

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
