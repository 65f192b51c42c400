"""Routines that are traced in place of Numba's compiled functions. They load once the program has imported Numba.

A helper's source does not mean in Python what it means to Numba: there, ints wrap, `float32 * 2.0` is a float64, and
globals are frozen. So `translation` rewrites it as Python that does mean the same, and which therefore stays right
after a side exit. A helper that cannot be rewritten is called from inside the region, by `calls`.
"""

from . import calls, helpers, steps

__all__ = ["calls", "helpers", "steps"]
