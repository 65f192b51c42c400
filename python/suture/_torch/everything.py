"""Imports all of PyTorch's support. The extension imports this once the program has imported PyTorch.

Each module registers its routines and decompositions as it is imported, and the extension looks the others up by name.
"""

# ruff: noqa: F401
from .._prelude.tensors import attention, branches, encoders, modes, optimizers, registry, routines
from . import autograd, decompositions, dispatch, exits, hooks, probes, symbols
from .recording import recorder, segments
