"""Validates the arguments of `suture.compile` and the environment variables."""

import dataclasses
import numbers
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from . import _core
from ._fx_backend import FxBackend
from .graph import Backend

_BACKENDS = ("llvm", "reference", "inductor")
_MODES = (None, "default", "max-autotune")
_OPTIONS = ("back_off", "block", "recompile_limit", "tiling")
_LONGEST_SIDE = 2**30
# Each of Numba's arguments, and what to write in its place.
_NUMBA_ARGUMENTS = {
    "nopython": "write `fullgraph=True`",
    "forceobj": "leave it out: what cannot be compiled runs in CPython, and the rest stays compiled",
    "looplift": "leave it out: loops are compiled wherever they are",
    "parallel": "leave it out: array operations always use all cores, and `prange` iterates as `range` does",
    "cache": "leave it out: machine code is always cached on disk",
    "fastmath": "leave it out: the arithmetic is always the program's own",
    "nogil": "leave it out: large regions release the GIL wherever that is safe",
    "boundscheck": "leave it out: indices are always checked",
    "error_model": "leave it out: Python's numbers raise and NumPy's warn, as they do uncompiled",
    "inline": "leave it out: calls are inlined, and need no decorator",
    "locals": "leave it out, and convert in the function, as in `np.float32(x)`",
}


def refuse_arguments(names: Iterable[str]) -> None:
    """Raises for the first of these keywords, which `compile` does not have."""
    for name in names:
        advice = f". That is Numba's; {_NUMBA_ARGUMENTS[name]}" if name in _NUMBA_ARGUMENTS else ""
        raise TypeError(f"compile() got an unexpected keyword argument {name!r}{advice}")


def refuse_signature(fn: Any) -> None:
    """Raises if the first argument of `compile` is one of Numba's signatures, or a list of them."""
    first = fn[0] if type(fn) in (list, tuple) and fn else fn
    if type(first) is str or type(first).__module__.startswith(("numba.core.types", "numba.core.typing")):
        raise TypeError(
            f"suture.compile needs a callable, not {type(fn).__name__}. It takes no signature as Numba does, since "
            "the types come from each call; write `@suture.compile(fullgraph=True)`"
        )


def is_switched_on(variable: str) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise ValueError(f"{variable} must be 0 or 1, not {os.environ[variable]!r}")
    return value in ("1", "true", "yes", "on")


def read_environment() -> None:
    """Reads the variables that apply at import. A mistake only warns, since an error would stop the import."""
    topics = os.environ.get("SUTURE_LOG", "").lower().replace(",", " ").split()
    if unknown := [topic for topic in topics if topic not in _core.LOG_TOPICS]:
        warnings.warn(f"SUTURE_LOG has no topic {unknown[0]!r}; it has {', '.join(_core.LOG_TOPICS)}", stacklevel=2)
    _core.log_topics([topic for topic in topics if topic not in unknown])
    if message := _core.num_threads_warning():
        warnings.warn(message, stacklevel=2)


def require_bool(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def _sides(name: str, value: Any) -> tuple[int, ...] | None:
    if value is None:
        return None
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if not is_pair or not all(isinstance(side, numbers.Integral) and not isinstance(side, bool) for side in value):
        raise ValueError(f"{name} must be two ints, as (rows, columns), not {value!r}")
    if not all(1 <= side <= _LONGEST_SIDE for side in value):
        raise ValueError(f"each side of {name} must be from 1 to {_LONGEST_SIDE}, not {value!r}")
    return tuple(map(int, value))


@dataclasses.dataclass(frozen=True)
class Settings:
    fullgraph: bool = False
    dynamic: bool | None = None
    backend: str | Backend | FxBackend = "llvm"
    mode: str | None = None
    recompile_limit: int = 8
    back_off: bool = True
    block: tuple[int, int] | None = None
    tiling: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        for name in "block", "tiling":
            object.__setattr__(self, name, _sides(name, getattr(self, name)))
        require_bool("fullgraph", self.fullgraph)
        require_bool("back_off", self.back_off)
        if self.dynamic is not None and not isinstance(self.dynamic, bool):
            raise TypeError(f"dynamic must be None, True or False, not {self.dynamic!r}")
        is_known = isinstance(self.backend, str) and self.backend in _BACKENDS
        if not (is_known or callable(self.backend) or isinstance(self.backend, FxBackend)):
            choices = "'llvm', 'reference', 'inductor', a `suture.fx_backend` or a callable"
            raise ValueError(f"backend must be {choices}, not {self.backend!r}")
        if not isinstance(self.mode, str | None) or self.mode not in _MODES:
            raise ValueError(f"mode must be None, 'default' or 'max-autotune', not {self.mode!r}")
        if type(self.recompile_limit) is not int or not 1 <= self.recompile_limit < 2**31:
            raise ValueError(f"recompile_limit must be an int from 1 to {2**31 - 1}, not {self.recompile_limit!r}")

    @classmethod
    def of(cls, options: Mapping[str, Any] | None, **arguments: Any) -> "Settings":
        if not isinstance(options, Mapping | None):
            raise TypeError(f"options must be a dict, not {type(options).__name__}")
        for name in options or ():
            if name not in _OPTIONS:
                raise ValueError(f"there is no option {name!r}; the options are {', '.join(_OPTIONS)}")
        return cls(**arguments, **(options or {}))

    @property
    def fx_backend(self) -> FxBackend | None:
        if isinstance(self.backend, FxBackend):
            return self.backend
        return FxBackend("inductor") if isinstance(self.backend, str) and self.backend == "inductor" else None

    def describe(self) -> dict[str, Any]:
        """Returns the settings as plain values, for a report."""
        backend = self.backend if isinstance(self.backend, str) else getattr(self.backend, "__name__", "custom")
        backend = self.fx_backend.name if self.fx_backend else backend
        given = {name: value for name, value in vars(self).items() if value or name not in ("block", "tiling")}
        return given | {"backend": str(backend)}
