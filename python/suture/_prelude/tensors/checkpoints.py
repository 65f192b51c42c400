"""Makes a compiled call look the same to a non-reentrant `checkpoint`, however it is run.

A checkpoint drops the tensors that are saved under it, calls its function again in the backward pass, and matches the
two lists of tensors by position. But what a compiled call saves depends on the variants that serve it, and by the
second call those may be others, or none. So a compiled call saves tensors through hooks of its own, in a *scope*, and
gives the checkpoint exactly one: a token. The token of the second call carries its arguments and all that it has saved.

If both calls ran the same code, the first takes the second's tensors. Otherwise it computes its own from the arguments,
by repeating its regions' graphs or, if it ran none, by calling the plain function. A tensor that could not be computed
again like this is never dropped.
"""

import dataclasses
import itertools
import weakref
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.utils import checkpoint

from ..._core import ask_autograd

_core = torch._C
_top_hooks = _core._autograd._top_saved_tensors_default_hooks
_FIRST_CALL, _SECOND_CALL = checkpoint._checkpoint_hook, checkpoint._recomputation_hook


def hook_code() -> CodeType:
    """Gives the code of a closure that each checkpoint keeps until its backward pass is over."""
    constants = _FIRST_CALL.__init__.__code__.co_consts
    return next(each for each in constants if isinstance(each, CodeType) and each.co_name == "unpack_hook")


def _is_hook_of(cls: type, hook: Any) -> bool:
    return getattr(hook, "__qualname__", "").startswith(f"{cls.__name__}.")


class Argument(NamedTuple):
    """Takes the place of a tensor among the arguments, which the checkpoint computes again."""

    position: int
    requires_grad: bool


def _copy(tensor: Any) -> Any:
    with _core._DisableTorchDispatch(), _core.DisableTorchFunction():
        return tensor.detach().clone()


def _is_weight(tensor: Any) -> bool:
    return bool(type(tensor) is not torch.Tensor or (tensor.is_leaf and tensor.requires_grad))


@dataclasses.dataclass(eq=False)
class Run:
    """One run of a region that saves tensors."""

    plan: Any
    symbols: tuple[int, ...]
    random_state: Any
    inputs: list[Any] | None = None  # They are None if the run cannot be repeated.
    versions: dict[int, int] = dataclasses.field(default_factory=dict)  # These are of the inputs that must not change.

    def can_be_repeated(self) -> bool:
        return self.inputs is not None and all(self.inputs[i]._version == was for i, was in self.versions.items())

    def repeat(self, arguments: list[Any]) -> list[Any]:
        """Gives the tensor of each slot."""
        if self.inputs is None or not self.can_be_repeated():
            raise checkpoint.CheckpointError("an input of a compiled function has been modified since its forward pass")
        inputs = [arguments[x.position] if type(x) is Argument else x for x in self.inputs]
        inputs = [_copy(x) if slot in self.plan.written else x for slot, x in enumerate(inputs)]
        with _core._DisableTorchDispatch(), _core.DisableTorchFunction(), torch.no_grad(), torch.random.fork_rng([]):
            torch.set_rng_state(self.random_state)
            outputs = ask_autograd("repeat", self.plan.native, self.symbols, *inputs)
            return [x.detach() if isinstance(x, torch.Tensor) else x for x in (*inputs, *outputs)]


class PlainCall:
    """A call in which no region has saved a tensor, with the state that it began in."""

    def __init__(self, callee: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        self.callee, self.args, self.kwargs = callee, args, kwargs
        self.random_state, self.records = torch.get_rng_state(), torch.is_grad_enabled()
        self.autocast = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def repeat(self, arguments: list[Any]) -> list[Any]:
        """Gives the tensors that it saves."""
        made: dict[int, Any] = {}

        def restore(x: Any) -> Any:
            if type(x) is Argument and x.position not in made:  # It is cloned so that it is no leaf, as at first.
                made[x.position] = arguments[x.position].requires_grad_(x.requires_grad).clone()
            return made[x.position] if type(x) is Argument else x

        with torch.set_grad_enabled(True):
            args, kwargs = [*map(restore, self.args)], {name: restore(x) for name, x in self.kwargs.items()}
        scope = Scope(allows_regions=False)
        with (
            torch.random.fork_rng([]),
            torch.set_grad_enabled(self.records),
            torch.autocast("cpu", *self.autocast),
            saved_tensors_hooks(scope.pack, Saved.take),
        ):
            torch.set_rng_state(self.random_state)
            _result = self.callee(*args, **kwargs)  # Its history keeps the saved tensors alive.
        return [saved.kept for saved in scope.alive()]


class Saved:
    """What autograd keeps in place of a saved tensor."""

    __slots__ = ("__weakref__", "kept", "origin", "recomputed", "scope")

    def __init__(self, tensor: Any, origin: tuple[int, int] | None) -> None:
        self.kept, self.origin = tensor, origin  # The origin is a run's number and a slot, if a region has saved it.
        self.recomputed: Any = None
        self.scope: FirstCall | None = None  # It is set once the tensor is to come from the second call.

    def take(self) -> Any:
        if self.scope is None:
            return self.kept
        if self.recomputed is None:
            self.scope.recompute()
        tensor, self.recomputed = self.recomputed, None
        return tensor


class Scope:
    """Collects the tensors that one call saves."""

    def __init__(self, *, allows_regions: bool = True) -> None:
        self.allows_regions = allows_regions
        self.runs: list[Run] = []
        self.random_state: Any = None  # The latest region has started from this.
        self._saved: list[weakref.ref[Saved]] = []
        self._origins: Iterator[tuple[int, int]] = iter(())

    def note_run(self, plan: Any, inputs: tuple[Any, ...], symbols: tuple[int, ...]) -> None:
        """The next tensors to be saved will be those of this run."""
        self._origins = zip(itertools.repeat(len(self.runs)), plan.saved)
        self.runs.append(Run(plan, symbols, self.random_state))

    def pack(self, tensor: Any) -> Saved:
        saved = Saved(tensor.detach() if tensor.requires_grad else tensor, next(self._origins, None))
        self._saved.append(weakref.ref(saved))
        return saved

    def alive(self) -> list[Saved]:
        """Leaves out what was saved for results that the call has dropped, since a region would not compute those."""
        return [saved for reference in self._saved if (saved := reference()) is not None]

    def code(self) -> list[Any]:
        return [(run.plan, run.symbols) for run in self.runs]


class Recomputation(NamedTuple):
    """What the token of the second call carries."""

    arguments: list[Any]
    code: list[Any]
    by_origin: dict[tuple[int, int], Any]
    others: list[Any]


class CheckpointedCall(Scope):
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__()
        self.outer_pack, self.outer_unpack = _top_hooks(False)
        tensors = (x for x in (*args, *kwargs.values()) if type(x) is torch.Tensor and not _is_weight(x))
        self.arguments = list({id(x): x for x in tensors if x.is_cpu and not x.is_inference()}.values())

    def pack_token(self, recomputation: Recomputation | None) -> Any:
        with _core._DisableTorchDispatch(), _core.DisableTorchFunction():
            token = torch.empty(0, dtype=torch.uint8, device="cpu")
            token.untyped_storage().recomputation = recomputation  # The checkpoint may keep only an alias of the token.
        return self.outer_pack(token)


class FirstCall(CheckpointedCall):
    def __init__(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(args, kwargs)
        self.stand_ins = {id(x): (Argument(i, x.requires_grad), x._version) for i, x in enumerate(self.arguments)}
        self.first_node = _core._autograd._get_sequence_nr()
        self.plain: PlainCall | None = PlainCall(
            callee, [*map(self._stand_in, args)], {name: self._stand_in(x) for name, x in kwargs.items()}
        )

    def _stand_in(self, value: Any) -> Any:
        argument, version = self.stand_ins.get(id(value), (None, None))
        return argument if argument is not None and value._version == version else value

    def note_run(self, plan: Any, inputs: tuple[Any, ...], symbols: tuple[int, ...]) -> None:
        super().note_run(plan, inputs, symbols)
        self.plain = None
        # A change to an ndarray or to an inference tensor could not be detected.
        is_unversioned = (x.is_inference() if isinstance(x, torch.Tensor) else type(x) is np.ndarray for x in inputs)
        if not plan.is_repeatable or any(is_unversioned):
            return
        run = self.runs[-1]
        run.inputs = [*map(self._stand_in, inputs)]
        for slot, x in enumerate(run.inputs):
            if not isinstance(x, torch.Tensor) or slot in plan.written or _is_weight(x):
                continue
            if x.grad_fn is not None and x.grad_fn._sequence_nr() >= self.first_node:
                run.inputs[slot] = _copy(x)  # This call has made it, and is free to overwrite it.
            else:
                run.versions[slot] = x._version

    def leave(self, has_returned: bool) -> None:
        _core._autograd._pop_saved_tensors_default_hooks()
        self.arguments, self.stand_ins = [], {}
        if not has_returned:
            return
        self.token = self.pack_token(None)
        for run in self.runs:
            if not run.can_be_repeated():
                run.inputs = None
        self.layouts = [(saved.kept.shape, saved.kept.dtype) for saved in self.alive()] if self.plain else []
        for saved in self.alive():
            if saved.origin is not None or self.plain is not None:
                saved.scope = self
            if self.plain is not None or (saved.origin is not None and self.runs[saved.origin[0]].inputs is not None):
                saved.kept = None
        self._saved = [weakref.ref(saved) for saved in self.alive() if saved.scope is self]

    def recompute(self) -> None:
        second: Recomputation = self.outer_unpack(self.token).untyped_storage().recomputation
        if self.plain is not None:
            self._recompute_plain(self.plain, second)
            return
        known = second.by_origin if second.code == self.code() else {}
        repeated: dict[int, list[Any]] = {}
        for saved in self.alive():
            assert saved.origin is not None
            number, slot = saved.origin
            saved.recomputed = known.get(saved.origin, saved.kept)
            if saved.recomputed is None:
                if number not in repeated:
                    repeated[number] = self.runs[number].repeat(second.arguments)
                saved.recomputed = repeated[number][slot]

    def _recompute_plain(self, plain: PlainCall, second: Recomputation) -> None:
        tensors = plain.repeat(second.arguments) if second.code else second.others
        if [(x.shape, x.dtype) for x in tensors] != self.layouts:
            raise checkpoint.CheckpointError("a compiled function has saved other tensors when it was recomputed")
        for reference, tensor in zip(self._saved, tensors, strict=True):
            if (saved := reference()) is not None:
                saved.recomputed = tensor


class SecondCall(CheckpointedCall):
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(args, kwargs)
        self.arguments = [*map(_copy, self.arguments)]  # The program is free to overwrite them.

    def leave(self, has_returned: bool) -> None:
        _core._autograd._pop_saved_tensors_default_hooks()
        if has_returned:
            by_origin = {saved.origin: saved.kept for saved in self.alive() if saved.origin is not None}
            others = [saved.kept for saved in self.alive() if saved.origin is None]
            self.pack_token(Recomputation(self.arguments, self.code(), by_origin, others))


def enter(callee: Any, /, *args: Any, **kwargs: Any) -> FirstCall | SecondCall | None:
    """Opens a scope if this call is directly under a checkpoint. The caller must then call its `leave`."""
    _, unpack = _top_hooks(False) or (None, None)
    scope: FirstCall | SecondCall
    if _is_hook_of(_FIRST_CALL, unpack):
        scope = FirstCall(callee, args, kwargs)
    elif _is_hook_of(_SECOND_CALL, unpack):
        scope = SecondCall(args, kwargs)
    else:
        return None
    _core._autograd._push_saved_tensors_default_hooks(scope.pack, Saved.take)
    return scope


def current_scope() -> Scope | None:
    pack, unpack = _top_hooks(False) or (None, None)
    return pack.__self__ if pack is not None and unpack is Saved.take else None


def allow_region() -> bool:
    """No region may run directly under a checkpoint, as one in a generator would when its call has returned."""
    if (scope := current_scope()) is not None:
        scope.random_state = torch.get_rng_state()
        return scope.allows_regions
    _, unpack = _top_hooks(False) or (None, None)
    return not (_is_hook_of(_FIRST_CALL, unpack) or _is_hook_of(_SECOND_CALL, unpack))
