"""The part of PyTorch's support that must be Python. It is imported only once the program has imported PyTorch."""

from . import decompositions, dispatch, exits, modes, probes, registry, routines, symbols

__all__ = ["decompositions", "dispatch", "exits", "modes", "probes", "registry", "routines", "symbols"]
