"""Routines for the NumPy functions that are short programs over other NumPy functions."""

from . import (
    assembly,
    calculus,
    editing,
    error_states,
    grids,
    growth,
    mapping,
    modelling,
    products,
    statistics,
    warning_origins,
)

__all__ = [
    "assembly",
    "calculus",
    "editing",
    "error_states",
    "grids",
    "growth",
    "mapping",
    "modelling",
    "products",
    "statistics",
    "warning_origins",
]
