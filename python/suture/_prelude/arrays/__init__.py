"""NumPy functions that are short programs over other NumPy functions."""

from . import assembly, calculus, grids, modelling, products, statistics

__all__ = ["assembly", "calculus", "grids", "modelling", "products", "statistics"]
