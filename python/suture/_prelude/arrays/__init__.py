"""Routines for the NumPy functions that are short programs over other NumPy functions."""

from . import assembly, calculus, error_states, grids, modelling, products, statistics, warning_origins

__all__ = ["assembly", "calculus", "error_states", "grids", "modelling", "products", "statistics", "warning_origins"]
