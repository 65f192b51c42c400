"""The nodes that join a region to PyTorch's autograd. `passes/autodiff/differentiation.h` explains pieces and slots."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

from ..._core import ask_autograd
from .exits import tracked_view
from .replay import replay

Slots = tuple[int, ...]


class Piece(NamedTuple):
    results: Slots
    sources: Slots
    saved: Slots


class Route:
    """A view that leaves the region, and that the nodes take in place of its base: see `tracer/view_links.h`."""

    def __init__(self, base: Any, shape: Slots, strides: Slots, offset: int) -> None:
        self.layout, self.base_layout = (shape, strides, offset), (base.shape, base.stride())

    def narrow(self, gradient: Any) -> Any:
        """From the gradient of the base."""
        if gradient is None:
            return None
        (shape, strides, offset), (base_shape, base_strides) = self.layout, self.base_layout
        if gradient.stride() != base_strides:
            gradient = gradient.new_empty_strided(base_shape, base_strides).copy_(gradient)
        return gradient.as_strided(shape, strides, gradient.storage_offset() + offset)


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


class HeldByHooks:
    """The same where hooks decide how tensors are saved, as those of `checkpoint` do."""

    class Keeper(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, anchor: Any, *tensors: Any) -> Any:
            ctx.save_for_backward(*tensors)
            return anchor.clone()

    def __init__(self, tensors: list[Any]) -> None:
        self.token = self.Keeper.apply(torch.empty(0, dtype=torch.float32, requires_grad=True), *tensors)
        self.tensors: list[Any] | None = None

    def unchanged(self) -> list[Any]:
        if self.tensors is None:  # Some hooks unpack only once.
            self.tensors = list(self.token.grad_fn.saved_tensors)
        return self.tensors


class Plan:
    def __init__(self, native: Any, pieces: Sequence[tuple[Slots, Slots, Slots]], held: Slots) -> None:
        self.native, self.pieces, self.held = native, [Piece(*piece) for piece in pieces], held
        self.results = {slot for piece in self.pieces for slot in piece.results}

    def __call__(
        self, inputs: tuple[Any, ...], outputs: tuple[Any, ...], hidden: Any, layouts: Any, symbols: Slots
    ) -> list[Any]:
        """Gives the outputs of one run their history, and returns the view for each route."""
        tensors = [*inputs, *outputs]
        tensors += [torch.empty_strided(shape, [0] * len(shape), dtype=dtype) for shape, dtype in hidden]
        # A node that saved a tensor with a history that leads back to it would never be freed.
        saved = [tensor.detach() if slot in self.results else tensor for slot, tensor in enumerate(tensors)]
        routes = {slot: Route(tensors[slot], *layout) for slot, *layout in layouts}

        def take_views(slots: Iterable[int]) -> None:
            for slot in routes.keys() & slots:
                tensors[slot] = tracked_view(tensors[slot], *routes[slot].layout)

        with torch.enable_grad():
            held = (HeldByHooks if _top_hooks(False) else Held)([tensors[slot] for slot in self.held])
            take_views(routes.keys() - self.results)
            for number, piece in enumerate(self.pieces):
                call = self, number, symbols, held if piece.saved else None, routes
                results = tuple([tensors[slot] for slot in piece.results])
                _apply(
                    (call, [saved[slot] for slot in piece.saved], results), *[tensors[slot] for slot in piece.sources]
                )
                take_views(piece.results)
        return [tensors[slot] for slot in routes]


class CompiledRegion(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, given: Any, *sources: Any) -> Any:
        (ctx.plan, ctx.piece, ctx.symbols, ctx.held, ctx.routes), saved, results = given
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        piece = ctx.plan.pieces[ctx.piece]
        saved = ctx.saved_tensors if piece.saved else ()
        where = ctx.plan.native, ctx.piece, ctx.symbols
        results = None if torch.is_grad_enabled() else ask_autograd("run", *where, *gradients, *saved)
        if results is None:
            cause = "`create_graph=True`" if torch.is_grad_enabled() else "a gradient that is no plain tensor"
            nodes, inputs, positions, outputs = ask_autograd("replay", *where, *gradients, cause)
            # A node that saves nothing needs nothing of the forward pass.
            held = ctx.held.unchanged() if piece.saved else [None] * len(ctx.plan.held)
            results = replay(nodes, inputs, positions, outputs, [*gradients, *held])
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            ctx.held = None
        if routes := ctx.routes:
            results = [
                routes[at].narrow(x) if at in routes else x for at, x in zip(piece.sources, results, strict=True)
            ]
        return None, *results


# Skips the checks in Python, which the region's guards have made.
_apply = super(torch.autograd.Function, CompiledRegion).apply
_top_hooks = torch._C._autograd._top_saved_tensors_default_hooks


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
