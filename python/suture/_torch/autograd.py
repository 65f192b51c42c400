"""Defines the nodes that join a region to PyTorch's autograd.

Each piece of a region becomes one node, and a port numbers one of the region's tensors.
`passes/autodiff/differentiation.h` explains both.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .._core import Autograd
from .._prelude.tensors.modes import observer
from .checkpoints import current_scope
from .exits import tracked_view
from .replay import replay

Ints = tuple[int, ...]


class Piece(NamedTuple):
    results: Ints
    sources: Ints
    saved: Ints
    links: Ints


class Route(NamedTuple):
    """Locates a view that leaves the region within its owner.

    The nodes take that view in place of an alias, as `tracer/exits/view_links.h` explains.
    """

    shape: Ints
    strides: Ints
    offset: int  # This counts from the start of the owner.
    owner_shape: Ints
    owner_strides: Ints

    def narrow(self, gradient: Any) -> Any:
        """Extracts the gradient of the view from that of the alias, which has the owner's shape."""
        if gradient is None:
            return None
        if gradient.stride() != self.owner_strides:
            gradient = gradient.new_empty_strided(self.owner_shape, self.owner_strides).copy_(gradient)
        return gradient.as_strided(self.shape, self.strides, gradient.storage_offset() + self.offset)

    def widen(self, view: Any) -> Any:
        """Returns a tensor with the owner's shape, whose gradient goes to `view`."""
        alias = view.new_empty_strided(self.owner_shape, self.owner_strides).zero_()
        alias.as_strided(self.shape, self.strides, self.offset).copy_(view)
        return alias


def _without_data(shape: Ints, dtype: Any) -> Any:
    return torch.empty_strided(shape, [0] * len(shape), dtype=dtype)


class Link(torch.autograd.Function):  # type: ignore[misc]
    """Captures a tensor's present autograd history. It neither keeps the memory alive nor minds a later write."""

    @staticmethod
    def forward(ctx: Any, tensor: Any) -> Any:
        ctx.set_materialize_grads(False)
        return _without_data(tensor.shape, tensor.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return gradient


class Held:
    """Holds the tensors from which a second derivative repeats the forward pass.

    A change to one of them is an error only if that happens.
    """

    def __init__(self, tensors: list[Any]) -> None:
        self.tensors, self.versions = tensors, [tensor._version for tensor in tensors]

    def __getitem__(self, position: int) -> Any:
        if self.tensors[position]._version != self.versions[position]:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an inplace operation: "
                "an input of a compiled function, which this backward pass must start again from"
            )
        return self.tensors[position]


class HeldByHooks:
    """Replaces `Held` where hooks decide how tensors are saved, as those of `checkpoint` do."""

    class Keeper(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, anchor: Any, *tensors: Any) -> Any:
            ctx.save_for_backward(*tensors)
            return anchor.clone()

    def __init__(self, tensors: list[Any]) -> None:
        self.token = self.Keeper.apply(torch.empty(0, dtype=torch.float32, requires_grad=True), *tensors)
        self.tensors: list[Any] | None = None

    def __getitem__(self, position: int) -> Any:
        if self.tensors is None:  # Some hooks unpack only once.
            self.tensors = list(self.token.grad_fn.saved_tensors)
        return self.tensors[position]


class Plan:
    def __init__(
        self, native: Autograd, pieces: Sequence[tuple[Ints, ...]], held: Ints, written: Ints, is_repeatable: bool
    ) -> None:
        self.native, self.pieces, self.held = native, [Piece(*piece) for piece in pieces], held
        self.written, self.is_repeatable = written, is_repeatable
        self.makers = {port: number for number, piece in enumerate(self.pieces) for port in piece.results}
        self.saved = [*held, *(port for piece in self.pieces for port in piece.saved)]  # Hooks see them in this order.

    def __call__(
        self, inputs: tuple[Any, ...], outputs: tuple[Any, ...], hidden: Any, views: Any, symbols: Ints
    ) -> list[Any]:
        """Gives the outputs of one run their autograd history, and returns the view for each route."""
        first_alias = len(inputs) + len(outputs)
        tensors = [*inputs, *outputs, *[_without_data(*layout) for layout in hidden]]
        routes: dict[int, Route] = {}
        unmade = dict(enumerate(views, first_alias))
        for port, (parent, shape, strides, offset) in unmade.items():
            if (outer := routes.get(parent)) is None:
                routes[port] = Route(shape, strides, offset, tensors[parent].shape, tensors[parent].stride())
            else:
                routes[port] = outer._replace(shape=shape, strides=strides, offset=outer.offset + offset)

        def link(port: int) -> Any:
            tensor = _made(port, tensors, unmade)
            has_data = port < first_alias or port in routes
            # No write can change the history of a leaf, and autograd keeps the leaf alive in any case.
            return _link(tensor) if has_data and not tensor.is_leaf else tensor

        with torch.enable_grad():
            hooks = _top_hooks(False)
            if hooks and (scope := current_scope()) and self.saved:
                scope.note_run(self, inputs, symbols)
            held = (HeldByHooks if hooks else Held)([tensors[port] for port in self.held]) if self.held else None
            for number, piece in enumerate(self.pieces):
                sources = [_made(port, tensors, unmade) if unmade else tensors[port] for port in piece.sources]
                # Saving a tensor whose history leads back to this node would form a cycle that is never freed.
                saved = [
                    tensors[port].detach() if self.makers.get(port, -1) > number else tensors[port]
                    for port in piece.saved
                ]
                links = {port: link(port) for port in piece.links if port not in piece.saved}
                call = self, number, symbols, routes, held if piece.saved else None, links
                _apply((call, saved, tuple([tensors[port] for port in piece.results])), *sources)
        return [_made(port, tensors, unmade) for port in routes]


def _made(port: int, tensors: list[Any], unmade: dict[int, Any]) -> Any:
    """Returns the tensor of a port. A view is made on first use, as its base must have a history by then."""
    if port in unmade:
        parent, *layout = unmade.pop(port)
        tensors[port] = tracked_view(_made(parent, tensors, unmade), *layout)
    return tensors[port]


class CompiledRegion(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, given: Any, *sources: Any) -> Any:
        (ctx.plan, ctx.piece, ctx.symbols, ctx.routes, ctx.held, ctx.links), saved, results = given
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        piece = ctx.plan.pieces[ctx.piece]
        saved = ctx.saved_tensors if piece.saved else ()
        cause = _cause_to_replay()
        results = None if cause else ctx.plan.native.run(ctx.symbols, ctx.piece, *gradients, *saved)
        if results is None:
            results = _replay(ctx, gradients, saved, cause or "a gradient that is no plain tensor")
        if not _keeps_graph():
            ctx.held = ctx.links = None
        if routes := ctx.routes:
            results = [
                routes[at].narrow(x) if at in routes else x for at, x in zip(piece.sources, results, strict=True)
            ]
        return None, *results


# These skip PyTorch's checks in Python, which the region's guards have already made.
_apply = super(torch.autograd.Function, CompiledRegion).apply
_link = super(torch.autograd.Function, Link).apply
_top_hooks = torch._C._autograd._top_saved_tensors_default_hooks
_keeps_graph = torch._C._autograd._get_current_graph_task_keep_graph


def _looks_for_nan() -> bool:
    return bool(torch.is_anomaly_enabled() and torch.is_anomaly_check_nan_enabled())


def _cause_to_replay() -> str | None:
    """Names whatever must see each operation of the backward pass."""
    if torch.is_grad_enabled():
        return "`create_graph=True`"
    return observer() or ("anomaly detection" if _looks_for_nan() else None)


def _replay(ctx: Any, gradients: Sequence[Any], saved: Sequence[Any], cause: str) -> list[Any]:
    plan, piece = ctx.plan, ctx.plan.pieces[ctx.piece]

    def for_second_derivative(position: int) -> Any:
        if position < len(gradients):
            return gradients[position]
        if (position := position - len(gradients)) < len(plan.held):
            return ctx.held[position]
        port = piece.links[position - len(plan.held)]
        link = saved[piece.saved.index(port)] if port in piece.saved else ctx.links[port]
        return ctx.routes[port].widen(link) if port in ctx.routes else link

    # The gradients of a node that saves nothing depend only on those of its results.
    is_differentiable = torch.is_grad_enabled() and bool(piece.saved)
    nodes, inputs, positions, outputs = plan.native.replay(
        ctx.symbols, ctx.piece, tuple(gradients), cause, is_differentiable=is_differentiable
    )
    operand = for_second_derivative if is_differentiable else [*gradients, *saved].__getitem__
    results = replay(nodes, inputs, positions, outputs, operand)
    if _looks_for_nan() and any(inner.isnan().any() for inner in results[len(piece.sources) :]):
        raise RuntimeError(f"Function '{ctx.name()}' returned nan values in the gradient of an operation inside it.")
    return results[: len(piece.sources)]


def conform(tensor: Any, shape: Ints, strides: Ints, dtype: Any) -> Any:
    """Returns a copy with the layout that compiled code expects. A batched or wrapped tensor is returned as it is."""
    if shape and tensor.shape != shape:
        raise RuntimeError(f"a tensor for the backward pass has the shape {list(tensor.shape)}, not {list(shape)}")
    if torch._C._functorch.is_legacy_batchedtensor(tensor) or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return tensor
    copy = torch.empty_strided(shape, strides, dtype=dtype)
    tensor = tensor.to_dense() if shape else tensor.to_dense().flatten()[0]
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy
