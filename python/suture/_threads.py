"""Gets and sets the number of threads that compiled code uses."""

import operator

from . import _core


def get_num_threads() -> int:
    """Return the most threads that a kernel runs on, counting the caller's."""
    return _core.get_num_threads()


def set_num_threads(n: int) -> None:
    """Set the most threads that a kernel runs on, whatever PyTorch and threadpoolctl are told. Nothing recompiles."""
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"the number of threads must be an int, not {type(n).__name__}")
    if not 1 <= operator.index(n) <= _core.MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {_core.MAX_THREADS}, not {n}")
    _core.set_num_threads(operator.index(n))
