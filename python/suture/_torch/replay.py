"""Runs a region's graph with PyTorch's operators, so that autograd, vmap and modes can see through it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

Ints = tuple[int, ...]


class Step(NamedTuple):
    """Describes a node of the graph.

    `strides` and `offset` address its storage, or for a view its source in row-major order.
    """

    op: str
    args: Ints
    dtype: Any
    shape: Ints
    strides: Ints
    offset: int
    axes: Ints
    constant: Any

    def addresses(self) -> Any:
        total = torch.tensor(self.offset)
        for size, stride in zip(self.shape, self.strides, strict=True):
            total = total[..., None] + torch.arange(size if stride else min(size, 1)) * stride
        return total

    def read(self, flat: Any) -> Any:
        if min(self.strides, default=0) < 0 or torch._C._functorch.is_legacy_batchedtensor(flat):
            addresses = self.addresses()
            return flat.index_select(0, addresses.flatten()).reshape(addresses.shape).expand(self.shape)
        distinct = [size if stride else min(size, 1) for size, stride in zip(self.shape, self.strides, strict=True)]
        flat = flat.contiguous()
        return flat.as_strided(distinct, self.strides, flat.storage_offset() + self.offset).expand(self.shape)

    def written(self, flat: Any, value: Any) -> Any:
        return flat.index_put((self.addresses().expand(self.shape).reshape(-1),), value.reshape(-1))

    def empty_memory(self) -> Any:
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return torch.zeros(span if math.prod(self.shape) else 0, dtype=self.dtype)


class _Derive(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, value: Any, surrogate: Any) -> Any:
        return value.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return None, gradient


def _attention(query: Any, key: Any, value: Any, bias: Any, is_causal: bool = False) -> Any:
    scores = query @ key.mT + bias
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    return torch.ops.aten._safe_softmax(scores, -1) @ value


def _flat_index(shape: Sequence[int], indices: Sequence[Any]) -> Any:
    total = torch.tensor(0)
    for size, index in zip(shape, indices, strict=True):
        total = total * size + index.clamp(0, size - 1)
    return total


def _product(x: Any, axes: Ints) -> Any:
    return functools.reduce(torch.prod, reversed(axes), x)


_REDUCTIONS = {"sum": torch.sum, "prod": _product, "max": torch.amax, "min": torch.amin}
# The other operations have PyTorch's names.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "and": torch.bitwise_and,
    "or": torch.bitwise_or,
    "xor": torch.bitwise_xor,
    "not": torch.bitwise_not,
    "shl": torch.bitwise_left_shift,
    "shr": torch.bitwise_right_shift,
    "quotient": lambda x, y: torch.div(x, torch.where(y == 0, 1, y), rounding_mode="trunc") * (y != 0),
    "remainder": torch.fmod,
    "rint": torch.round,
    "select": torch.where,
    "gather": lambda source, *indices: source.reshape(-1)[_flat_index(source.shape, indices)],
    "derive": lambda value, surrogate: _Derive.apply(value.detach(), surrogate),
    "attention": _attention,
    "causal_attention": functools.partial(_attention, is_causal=True),
}


def _compute(step: Step, operands: list[Any]) -> Any:
    if step.op == "constant":
        return torch.tensor(step.constant, dtype=torch.float64 if type(step.constant) is float else None).to(step.dtype)
    if step.op == "index":
        return step.addresses().expand(step.shape)
    if step.op == "view":
        return step.read(operands[0].reshape(-1))
    if step.op in ("cast", "bitcast"):
        return operands[0].to(step.dtype) if step.op == "cast" else operands[0].view(step.dtype)
    if step.op in ("cumsum", "cumprod"):
        return getattr(torch, step.op)(operands[0], step.axes[0], dtype=step.dtype)
    if step.op in ("cummax", "cummin"):
        return getattr(torch, step.op)(operands[0], step.axes[0]).values
    if step.op in _REDUCTIONS:
        return _REDUCTIONS[step.op](operands[0], step.axes).to(step.dtype)
    return (_OPERATIONS.get(step.op) or getattr(torch, step.op))(*operands)


def replay(
    nodes: Sequence[Any],
    inputs: Ints,
    positions: Ints,
    outputs: Ints,
    operand: Callable[[int], Any],
    call_library: Callable[..., bool] | None = None,
) -> list[Any]:
    """Only a forward graph needs `call_library`, which takes a node and its operands, and fills its results."""
    steps = [Step(*node) for node in nodes]
    values = {node: operand(position) for node, position in zip(inputs, positions, strict=True)}
    memories: dict[int, Any] = {}

    def memory(node: int) -> Any:
        if node not in memories:
            empty = steps[node].empty_memory()
            memories[node] = steps[node].written(empty, values[node]) if node in values else empty
        return memories[node]

    with torch._C._DisableAutocast():
        for node, step in enumerate(steps):
            if step.op == "load":
                values[node] = step.read(memory(step.args[0]))
            elif step.op == "store":
                memories[step.args[0]] = step.written(memory(step.args[0]), values[step.args[1]])
            elif step.op == "call" and call_library is not None:
                if not call_library(node, *(values[x] if x in values else steps[x].read(memory(x)) for x in step.args)):
                    raise RuntimeError("a call of PyTorch has failed when a checkpoint repeated it")
            elif step.op == "call":  # The only call in a backward graph is the gradient of a gather.
                part, *indices = (values[arg] for arg in step.args[:-1])
                places = _flat_index(steps[step.args[-1]].shape, indices).expand(part.shape).reshape(-1)
                memories[step.args[-1]] = memory(step.args[-1]).index_add(0, places, part.reshape(-1))
            elif step.op not in ("input", "alloc", "check", "poll", "fallible"):
                values[node] = _compute(step, [values[arg] for arg in step.args])
    values |= {node: steps[node].read(memory(node)) for node in outputs if node >= 0 and steps[node].op == "alloc"}
    return [values.get(node) for node in outputs]
