"""Decomposes gathers and scatters into the rules `index` and `index_put_`."""

from typing import Any

import torch

from ..._core import tracer
from .creation import count
from .table import (
    DECOMPOSITIONS,
    aten,
    check,
    decomposes,
    derived,
    is_tracked,
    laid_along,
    require,
    row_major,
    rule,
    to_axis,
)


def _read(source: Any, indices: list[Any]) -> Any:
    return row_major(rule("index", self=source, indices=indices, from_start=True)[0])


def _write(target: Any, indices: list[Any], values: Any, accumulate: bool = False) -> Any:
    rule("index_put_", self=target, indices=indices, values=values, accumulate=accumulate, from_start=True)
    return target


def _on_axis(tensor: Any, dim: int, index: Any) -> list[Any]:
    require(index.dim() <= 1 and index.dtype in (torch.int64, torch.int32))
    return [None] * to_axis(dim, tensor.dim()) + [index.reshape(-1) if index.dim() == 0 else index]


def element_indices(axis: int, index: Any) -> list[Any]:
    """Returns `index` for `axis`, and each element's own position for the other axes."""
    rank = index.dim()
    return [index if each == axis else laid_along(count(index.shape[each]), each, rank) for each in range(rank)]


def read_unchecked(source: Any, indices: list[Any]) -> Any:
    return rule("index", self=source, indices=indices, from_start=True, is_trusted=True)[0]


def _per_element(tensor: Any, dim: int, index: Any) -> list[Any]:
    """Returns the indices of `gather` and `scatter`, and checks their bounds."""
    axis, rank = to_axis(dim, tensor.dim()), tensor.dim()
    require(index.dim() == rank and index.dtype is torch.int64)
    require(all(index.shape[each] <= tensor.shape[each] for each in range(rank) if each != axis))
    check((index >= 0) & (index < tensor.shape[axis]))
    return element_indices(axis, index)


@decomposes("_local_scalar_dense")
def _item(self: Any) -> Any:
    require(not self.is_complex())
    return tracer.item(self)


@decomposes("_assert_async")
def _assert(self: Any, assert_msg: str = "") -> None:
    require(self.numel() == 1)
    check(self != 0)


@decomposes("_is_all_true")
def _is_valid(self: Any) -> Any:
    """PyTorch asks this only in order to raise, so a check serves where a branch would break."""
    require(self.dtype is torch.bool)
    check(self)
    return self.new_ones(())


@decomposes("embedding")
def _embedding(weight: Any, indices: Any, padding_idx: Any, scale_grad_by_freq: bool, sparse: bool) -> Any:
    require(weight.dim() == 2 and indices.dtype is not torch.bool)
    require(not ((scale_grad_by_freq or sparse) and is_tracked(weight)))
    rows = _read(weight, [indices])
    return (
        rows if padding_idx < 0 else derived(rows, lambda: torch.where(indices.unsqueeze(-1) == padding_idx, 0, rows))
    )


@decomposes("one_hot")
def _one_hot(self: Any, num_classes: Any) -> Any:
    require(self.dtype is torch.int64 and num_classes > 0)
    check((self >= 0) & (self < num_classes))
    return row_major((self.unsqueeze(-1) == count(num_classes)).long())


@decomposes("index_select.default")
def _index_select(self: Any, dim: int, index: Any) -> Any:
    return _read(self, _on_axis(self, dim, index))


@decomposes("gather.default")
def _gather(self: Any, dim: int, index: Any, sparse_grad: bool) -> Any:
    require(not (sparse_grad and is_tracked(self)))
    return row_major(read_unchecked(self, _per_element(self, dim, index)))


@decomposes("nonzero")
def _nonzero(self: Any) -> Any:
    return torch.stack(rule("positions", self=self)).t().detach()


@decomposes("masked_select")
def _masked_select(self: Any, mask: Any) -> Any:
    require(mask.dtype is torch.bool)
    source, mask = torch.broadcast_tensors(self, mask)
    return _read(source, [mask])


def _fits_slices(target: Any, indices: list[Any], source: Any) -> bool:
    axis = len(indices) - 1
    return list(source.shape) == [*target.shape[:axis], *indices[-1].shape, *target.shape[axis + 1 :]]


@decomposes("index_copy_.default")
def _index_copy(self: Any, dim: int, index: Any, source: Any) -> Any:
    indices = _on_axis(self, dim, index)
    require(index.dtype is torch.int64 and _fits_slices(self, indices, source))
    return _write(self, indices, source)


@decomposes("index_add_.default")
def _index_add(self: Any, dim: int, index: Any, source: Any, alpha: Any) -> Any:
    indices = _on_axis(self, dim, index)
    require(alpha == 1 and _fits_slices(self, indices, source) and self.dtype not in (torch.float16, torch.bfloat16))
    return _write(self, indices, source, accumulate=True)


def _scattered(target: Any, dim: int, index: Any, source: Any, accumulate: bool) -> Any:
    if isinstance(source, torch.Tensor):
        require(source.dim() == index.dim() and all(a <= b for a, b in zip(index.shape, source.shape, strict=True)))
        source = source[tuple(slice(size) for size in index.shape)]
    indices = _per_element(target, dim, index)
    rule(
        "index_put_",
        self=target,
        indices=indices,
        values=source,
        accumulate=accumulate,
        from_start=True,
        is_trusted=True,
    )
    return target


@decomposes("scatter_.src", "scatter_.value")
def _scatter(self: Any, dim: int, index: Any, src: Any = None, value: Any = None) -> Any:
    return _scattered(self, dim, index, value if src is None else src, False)


@decomposes("scatter_add_.default")
def _scatter_add(self: Any, dim: int, index: Any, src: Any) -> Any:
    require(self.dtype not in (torch.float16, torch.bfloat16))
    return _scattered(self, dim, index, src, True)


def _add_copying_form(name: str, overload: str) -> None:
    @decomposes(f"{name}.{overload}")
    def on_a_copy(self: Any, **others: Any) -> Any:
        copy = aten.clone.default(self, memory_format=torch.contiguous_format)
        return DECOMPOSITIONS[f"{name}_.{overload}"](self=copy, **others)


for _key in ("index_copy.default", "index_add.default", "scatter.src", "scatter.value", "scatter_add.default"):
    _add_copying_form(*_key.split("."))


@decomposes("index_put.default")
def _index_put(self: Any, **others: Any) -> Any:
    rule("index_put_", self=(copy := self.clone()), **others)
    return copy
