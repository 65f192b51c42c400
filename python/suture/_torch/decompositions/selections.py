"""Gives gradients to the library calls that choose elements along an axis and also return their indices."""

from typing import Any

from .lookups import element_indices, read_unchecked
from .table import decomposes, is_tracked, overload_of, require, rule, to_axis

_NAMES = "topk kthvalue median.dim nanmedian.dim cummax cummin sort.default sort.stable"


def _add(name: str) -> None:
    @decomposes(name)
    def choose(self: Any, dim: int, **options: Any) -> Any:
        require(is_tracked(self))
        axis = to_axis(dim, self.dim())
        values, indices = overload_of(name)(self.detach(), dim=dim, **options)
        kept = indices if indices.dim() == self.dim() else indices.unsqueeze(axis)
        chosen = read_unchecked(self, element_indices(axis, kept)).reshape(values.shape)
        return rule("derive", self=values, surrogate=chosen)[0], indices


for _name in _NAMES.split():
    _add(_name)
