"""Decomposes each `_foreach` operator into the plain operator on each tensor."""

from typing import Any

import torch

from .table import decomposes, require

_NAMES = """
    abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp maximum minimum mul neg pow reciprocal sign sqrt sub
    zero
"""
_KEYWORDS = ("alpha", "non_blocking", "value")


def _add(name: str, in_place: bool) -> None:
    def each(self: Any, **others: Any) -> Any:
        lists = [value for value in (self, *others.values()) if isinstance(value, list | tuple)]
        require(isinstance(self, list | tuple) and self and all(len(each) == len(self) for each in lists))
        if name.startswith("addc") and "scalars" in others:
            require(not isinstance(others["scalars"], torch.Tensor))
            others["value"] = others.pop("scalars")
        results = []
        for i, tensor in enumerate(self):
            own = {key: value[i] if isinstance(value, list | tuple) else value for key, value in others.items()}
            keywords = {key: own.pop(key) for key in _KEYWORDS if key in own}
            method = {"maximum": "clamp_min", "minimum": "clamp_max"}.get(name, name)
            results.append(getattr(tensor, method + "_" * in_place)(*own.values(), **keywords))
        return None if in_place else results

    decomposes(f"_foreach_{name}{'_' * in_place}")(each)


for _name in _NAMES.split():
    _add(_name, True)
    if _name not in ("copy", "zero"):
        _add(_name, False)


@decomposes("_foreach_norm")
def _norms(self: list[Any], ord: Any, dtype: Any = None) -> Any:
    return [torch.linalg.vector_norm(tensor, ord, dtype=dtype) for tensor in self]
