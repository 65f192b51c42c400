"""Routines for `scipy.special`. They load once the program has imported it."""

from typing import Any

import numpy as np
import scipy.special

from .arrays.modelling import require, standing_in
from .registry import ROUTINES


def is_silent() -> bool:
    """Running out of memory is the one error that is raised by default."""
    return all(mode == "ignore" or error == "memory" for error, mode in scipy.special.geterr().items())


def _softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    highest = np.max(x, axis=axis, keepdims=True)
    require(np.isfinite(highest).all())
    weights = np.exp(x - highest)
    return weights / np.sum(weights, axis=axis, keepdims=True)


ROUTINES.append((scipy.special.softmax, standing_in(scipy.special.softmax, _softmax, "scipy.special")))
