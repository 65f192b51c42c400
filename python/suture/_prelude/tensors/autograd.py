"""The nodes that join a region to PyTorch's autograd. `passes/autodiff/differentiation.h` explains pieces and slots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ..._core import ask_autograd
from .replay import replay

Slots = tuple[int, ...]


class Piece(NamedTuple):
    results: Slots
    sources: Slots
    saved: Slots


class Held:
    """What the whole forward pass can be repeated from. A change to one of these is an error only if it must be."""

    def __init__(self, tensors: list[Any]) -> None:
        self.tensors, self.versions = tensors, [tensor._version for tensor in tensors]

    def unchanged(self) -> list[Any]:
        if self.versions != [tensor._version for tensor in self.tensors]:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an inplace operation: "
                "an input of a compiled function, which this backward pass must start again from"
            )
        return self.tensors


class Plan:
    def __init__(self, native: Any, pieces: Sequence[tuple[Slots, Slots, Slots]], held: Slots) -> None:
        self.native, self.pieces, self.held = native, [Piece(*piece) for piece in pieces], held
        self.results = {slot for piece in self.pieces for slot in piece.results}

    def __call__(self, inputs: tuple[Any, ...], outputs: tuple[Any, ...], hidden: Any, symbols: Slots) -> None:
        """Gives the outputs of one run their history."""
        tensors = [*inputs, *outputs]
        tensors += [torch.empty_strided(shape, [0] * len(shape), dtype=dtype) for shape, dtype in hidden]
        held = Held([tensors[slot] for slot in self.held])
        # A node that saved a tensor with a history that leads back to it would never be freed.
        saved = [tensor.detach() if slot in self.results else tensor for slot, tensor in enumerate(tensors)]
        with torch.enable_grad():
            for number, piece in enumerate(self.pieces):
                call = self, number, symbols, held, [saved[slot] for slot in piece.saved]
                _apply(
                    (call, tuple([tensors[slot] for slot in piece.results])), *[tensors[slot] for slot in piece.sources]
                )


class CompiledRegion(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, given: Any, *sources: Any) -> Any:
        (ctx.plan, ctx.piece, ctx.symbols, ctx.held, saved), results = given
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        has_saved = bool(ctx.plan.pieces[ctx.piece].saved)
        saved = ctx.saved_tensors if has_saved else ()
        where = ctx.plan.native, ctx.piece, ctx.symbols
        results = None if torch.is_grad_enabled() else ask_autograd("run", *where, *gradients, *saved)
        if results is None:
            cause = "`create_graph=True`" if torch.is_grad_enabled() else "a gradient that is no plain tensor"
            nodes, inputs, positions, outputs = ask_autograd("replay", *where, *gradients, cause)
            results = replay(nodes, inputs, positions, outputs, [*gradients, *ctx.held.unchanged()])
        if has_saved and not torch._C._autograd._get_current_graph_task_keep_graph():
            ctx.held = None
        return None, *results


# Skips the checks in Python, which the region's guards have made.
_apply = super(torch.autograd.Function, CompiledRegion).apply


def conform(tensor: Any, shape: Slots, strides: Slots, dtype: Any) -> Any:
    """A copy with the layout that compiled code expects. One that is not plain stays so."""
    if shape and tensor.shape != shape:
        raise RuntimeError(f"a tensor for the backward pass has the shape {list(tensor.shape)}, not {list(shape)}")
    if torch._C._functorch.is_legacy_batchedtensor(tensor) or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return tensor
    copy = torch.empty_strided(shape, strides, dtype=dtype)
    tensor = tensor.to_dense() if shape else tensor.to_dense().flatten()[0]
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy
