"""Makes a compiled call look the same to a non-reentrant `checkpoint`, however it is run.

A checkpoint drops the tensors that are saved under it, calls its function again in the backward pass, and matches the
two lists of tensors by position. But what a compiled call saves depends on the variants that serve it, and by the
second call those may be others, or none. So a compiled call saves tensors through hooks of its own, in a *scope*, and
gives the checkpoint exactly one: a token. The token of the second call carries its arguments and all that it has saved.

If both calls ran the same code, the first takes the second's tensors. Otherwise it computes its own from the arguments,
by repeating its regions' graphs. A tensor that could not be computed again like this is never dropped. If no region has
taken part in the first call, none does in the second.

A checkpoint stops its second call at the last saved tensor, and so skips the side effects after that. So a scope lists
its *saves*: the tensors that PyTorch saves, and the operators in regions that would have saved any. The second call
gives its token as soon as it has made the saves of the first. A call that makes none has no token. The plain function
makes other saves, so a second call that may have to stop early is hidden from debuggers, and its regions from modes.
The tensors that those regions save are then computed again with PyTorch's operators, which a mode does see.
"""

import collections
import dataclasses
import enum
import inspect
import itertools
import weakref
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import checkpoint

from .._prelude.tensors.modes import observer
from .replay import Step, replay

_core = torch._C
_top_hooks = _core._autograd._top_saved_tensors_default_hooks
_FIRST_CALL, _SECOND_CALL = checkpoint._checkpoint_hook, checkpoint._recomputation_hook

# An origin identifies a saved tensor: by a run's number and a port, or by BY_PYTORCH and its position among the saves.
Origin = tuple[int, int]
BY_PYTORCH = -1
# A place identifies a call: by the number of tensors that its checkpoint has been given so far, and the callee's code.
Place = tuple[int, Any]
Save = enum.Enum("Save", ["TENSOR", "OPERATOR"])


def hook_code() -> CodeType:
    """Returns the code of a closure that each checkpoint keeps until its backward pass is over."""
    constants = _FIRST_CALL.__init__.__code__.co_consts
    return next(each for each in constants if isinstance(each, CodeType) and each.co_name == "unpack_hook")


def _is_hook_of(cls: type, hook: Any) -> bool:
    return getattr(hook, "__qualname__", "").startswith(f"{cls.__name__}.")


class Argument(NamedTuple):
    """Stands for a tensor among the arguments, which the checkpoint computes again."""

    position: int


def _copy(tensor: Any) -> Any:
    with _core._DisableTorchDispatch(), _core.DisableTorchFunction():
        return tensor.detach().clone()


def _is_weight(tensor: Any) -> bool:
    return bool(type(tensor) is not torch.Tensor or (tensor.is_leaf and tensor.requires_grad))


@dataclasses.dataclass(eq=False)
class Run:
    """Records one run of a region that saves tensors."""

    plan: Any
    symbols: tuple[int, ...]
    random_state: Any
    inputs: list[Any] | None = None  # They are None if the run cannot be repeated.
    versions: dict[int, int] = dataclasses.field(default_factory=dict)  # These inputs must keep their versions.

    def can_be_repeated(self) -> bool:
        return self.inputs is not None and all(self.inputs[i]._version == was for i, was in self.versions.items())

    def repeat(self, arguments: list[Any]) -> list[Any]:
        """Runs the region's graph again, and returns the tensor of each port."""
        if self.inputs is None or not self.can_be_repeated():
            raise checkpoint.CheckpointError("an input of a compiled function has been modified since its forward pass")
        inputs = [arguments[x.position] if type(x) is Argument else x for x in self.inputs]
        inputs = [_copy(x) if port in self.plan.written else x for port, x in enumerate(inputs)]
        with _core._DisableTorchDispatch(), _core.DisableTorchFunction(), torch.no_grad(), torch.random.fork_rng([]):
            torch.set_rng_state(self.random_state)
            outputs = self.plan.native.repeat(self.symbols, *inputs)
            return [x.detach() if isinstance(x, torch.Tensor) else x for x in (*inputs, *outputs)]

    def replay(self, steps: Any) -> list[Any]:
        """Works like `repeat`, but with PyTorch's operators. The steps come from `replay_forward`."""
        nodes, input_nodes, positions, outputs = steps
        dtypes = [Step(*nodes[node]).dtype for node in input_nodes]
        inputs = zip(self.inputs or (), dtypes, strict=True)
        tensors = [torch.as_tensor(x, dtype=dtype, device="cpu").detach() for x, dtype in inputs]
        call = self.plan.native.repeat_call
        with torch.random.fork_rng([]):
            torch.set_rng_state(self.random_state)
            return [*tensors, *replay(nodes, input_nodes, positions, outputs, tensors.__getitem__, call)]


class Saved:
    """Autograd keeps one of these in place of each saved tensor."""

    __slots__ = ("__weakref__", "kept", "origin", "recomputed", "scope")

    def __init__(self, tensor: Any, origin: Origin) -> None:
        self.kept, self.origin = tensor, origin
        self.recomputed: Any = None
        self.scope: FirstCall | None = None  # It is set once the tensor is to come from the second call.

    def take(self) -> Any:
        if self.scope is None:
            return self.kept
        if self.recomputed is None:
            self.scope.recompute()
        tensor, self.recomputed = self.recomputed, None
        return tensor


class Recomputation(NamedTuple):
    """The token of the second call carries this."""

    arguments: list[Any]
    code: list[Any]
    tensors: dict[Origin, Any]
    hidden_runs: list[Run]  # A mode should have seen these runs.

    def replay_hidden_runs(self) -> None:
        for number, run in enumerate(self.hidden_runs):
            if run.can_be_repeated() and (steps := run.plan.native.replay_forward(run.symbols)):
                tensors = run.replay(steps)
                self.tensors.update({(number, port): tensors[port] for port in run.plan.saved})


class Outline(NamedTuple):
    """Holds what a second call must know of the first."""

    saves: list[Save]
    is_plain: bool  # No region has recorded any history.
    goes_on: bool = False  # The call went on after the last region with a save.


# This holds the outlines of each checkpoint's first calls, by their places.
_outlines: weakref.WeakKeyDictionary[Any, dict[Place, list[Outline]]] = weakref.WeakKeyDictionary()


def _closure_of(hook: Any) -> dict[str, Any]:
    function = inspect.unwrap(hook)
    return dict(zip(function.__code__.co_freevars, [cell.cell_contents for cell in function.__closure__], strict=True))


class Scope:
    """Collects the tensors that one call saves."""

    def __init__(self, callee: Any, arguments: Iterable[Any]) -> None:
        self.outer_pack, self.outer_unpack = _top_hooks(False)
        self.callee_code = getattr(callee, "__code__", type(callee))
        tensors = (x for x in arguments if type(x) is torch.Tensor and not _is_weight(x))
        self.arguments = list({id(x): x for x in tensors if x.is_cpu and not x.is_inference()}.values())
        self.runs: list[Run] = []
        self.saves: list[Save] = []
        self.is_plain, self.allows_regions = True, True
        self.goes_on, self.must_be_compiled = False, False
        self.random_state: Any = None  # The latest region started from this state.
        self._origins: Iterator[Origin] = iter(())

    def note_run(self, plan: Any, inputs: tuple[Any, ...], symbols: tuple[int, ...]) -> None:
        """Notes that the next tensors to be saved will be those of this run."""
        self._origins = zip(itertools.repeat(len(self.runs)), plan.saved)
        self.runs.append(Run(plan, symbols, self.random_state))
        self.is_plain = False

    def pack(self, tensor: Any) -> Saved:
        if (origin := next(self._origins, None)) is None:
            origin = BY_PYTORCH, len(self.saves)
            self.saves.append(Save.TENSOR)
        return Saved(tensor.detach() if tensor.requires_grad else tensor, origin)

    def code(self) -> list[Any]:
        return [(run.plan, run.symbols) for run in self.runs]

    def pack_token(self, recomputation: Recomputation | None) -> Any:
        with _core._DisableTorchDispatch(), _core.DisableTorchFunction():
            token = torch.empty(0, dtype=torch.uint8, device="cpu")
            token.untyped_storage().recomputation = recomputation  # The checkpoint may keep only an alias of the token.
        return self.outer_pack(token)


class FirstCall(Scope):
    def __init__(self, callee: Any, arguments: Iterable[Any]) -> None:
        super().__init__(callee, arguments)
        self.stand_ins = {id(x): (Argument(i), x._version) for i, x in enumerate(self.arguments)}
        self.first_node = _core._autograd._get_sequence_nr()
        self._saved: list[weakref.ref[Saved]] = []

    def _stand_in(self, value: Any) -> Any:
        argument, version = self.stand_ins.get(id(value), (None, None))
        return argument if argument is not None and value._version == version else value

    def note_run(self, plan: Any, inputs: tuple[Any, ...], symbols: tuple[int, ...]) -> None:
        super().note_run(plan, inputs, symbols)
        # A change to an ndarray or to an inference tensor could not be detected.
        is_unversioned = (x.is_inference() if isinstance(x, torch.Tensor) else type(x) is np.ndarray for x in inputs)
        if not plan.is_repeatable or any(is_unversioned):
            return
        run = self.runs[-1]
        run.inputs = [*map(self._stand_in, inputs)]
        for port, x in enumerate(run.inputs):
            if not isinstance(x, torch.Tensor) or port in plan.written or _is_weight(x):
                continue
            if x.grad_fn is not None and x.grad_fn._sequence_nr() >= self.first_node:
                run.inputs[port] = _copy(x)  # This call has made it, and is free to overwrite it.
            else:
                run.versions[port] = x._version

    def pack(self, tensor: Any) -> Saved:
        saved = super().pack(tensor)
        self._saved.append(weakref.ref(saved))
        return saved

    def alive(self) -> list[Saved]:
        """Returns the saved tensors, except those for results that the call has dropped."""
        return [saved for reference in self._saved if (saved := reference()) is not None]

    def leave(self, has_returned: bool) -> None:
        _core._autograd._pop_saved_tensors_default_hooks()
        self.arguments, self.stand_ins = [], {}
        frame = _closure_of(self.outer_pack)["frame"]
        place = len(frame.weak_holders), self.callee_code
        outline = Outline(self.saves if has_returned else [], self.is_plain, self.goes_on)
        _outlines.setdefault(frame, {}).setdefault(place, []).append(outline)
        if not outline.saves:
            return
        self.token = self.pack_token(None)
        for run in self.runs:
            if not run.can_be_repeated():
                run.inputs = None
        self.layouts = {saved.origin: (saved.kept.shape, saved.kept.dtype) for saved in self.alive() if self.is_plain}
        for saved in self.alive():
            saved.scope, number = self, saved.origin[0]
            if self.is_plain or (number != BY_PYTORCH and self.runs[number].inputs is not None):
                saved.kept = None

    def recompute(self) -> None:
        second: Recomputation = self.outer_unpack(self.token).untyped_storage().recomputation
        second.replay_hidden_runs()
        if self.is_plain:
            layouts = {origin: (x.shape, x.dtype) for origin, x in second.tensors.items()}
            if not self.layouts.items() <= layouts.items():
                raise checkpoint.CheckpointError("a compiled function has saved other tensors when it was recomputed")
        is_same_code = second.code == self.code()[: len(second.code)]
        repeated: dict[int, list[Any]] = {}
        for saved in self.alive():
            number, port = saved.origin
            is_comparable = is_same_code and (self.is_plain or number != BY_PYTORCH)
            saved.recomputed = second.tensors.get(saved.origin, saved.kept) if is_comparable else saved.kept
            if saved.recomputed is None:
                if number not in repeated:
                    repeated[number] = self.runs[number].repeat(second.arguments)
                saved.recomputed = repeated[number][port]


class SecondCall(Scope):
    def __init__(self, callee: Any, arguments: Iterable[Any]) -> None:
        super().__init__(callee, arguments)
        self.first = self._find_first()
        self.allows_regions = not (self.first.is_plain and self.first.saves)
        self.owes_token = bool(self.first.saves)
        self.must_be_compiled = self.owes_token and self.first.goes_on and not self.first.is_plain
        self.is_hidden = self.must_be_compiled and observer() is not None
        # The arguments are copied, since the program is free to overwrite them.
        self.arguments = [] if self.first.is_plain else [*map(_copy, self.arguments)]
        self.tensors: dict[Origin, Any] = {}

    def _find_first(self) -> Outline:
        """Returns the outline of the matching first call.

        Several calls share a place if all but the last have saved nothing. They are recomputed in the same order.
        """
        closure = _closure_of(self.outer_pack)
        frame = closure["target_frame_ref"]()
        place = frame.recomp_counter[closure["gid"]], self.callee_code
        visits = vars(self.outer_pack).setdefault("visits", collections.Counter())  # Each recomputation has a new hook.
        visits[place] += 1
        outlines = _outlines.get(frame, {}).get(place, [])[: visits[place]]
        return outlines[-1] if outlines else Outline([], True)

    def note_run(self, plan: Any, inputs: tuple[Any, ...], symbols: tuple[int, ...]) -> None:
        super().note_run(plan, inputs, symbols)
        if self.is_hidden and plan.is_repeatable and not any(type(x) is np.ndarray for x in inputs):
            self.runs[-1].inputs = [_copy(x) if isinstance(x, torch.Tensor) else x for x in inputs]

    def pack(self, tensor: Any) -> Saved:
        saved = super().pack(tensor)
        self.tensors[saved.origin] = saved.kept
        if saved.origin[0] == BY_PYTORCH:
            self.give_token_if_due()
        return saved

    def give_token_if_due(self) -> None:
        if self.saves == self.first.saves:
            self._give_token()

    def _give_token(self) -> None:
        """The checkpoint raises an exception here if this is the last tensor that it needs."""
        if self.owes_token:
            self.owes_token = False
            self.pack_token(
                Recomputation(self.arguments, self.code(), self.tensors, self.runs if self.is_hidden else [])
            )

    def leave(self, has_returned: bool) -> None:
        _core._autograd._pop_saved_tensors_default_hooks()
        if has_returned:
            self._give_token()


def enter(callee: Any, /, *args: Any, **kwargs: Any) -> FirstCall | SecondCall | None:
    """Opens a scope if this call is directly under a checkpoint. The caller must then call its `leave`."""
    _, unpack = _top_hooks(False) or (None, None)
    scope: FirstCall | SecondCall
    if _is_hook_of(_FIRST_CALL, unpack):
        scope = FirstCall(callee, (*args, *kwargs.values()))
    elif _is_hook_of(_SECOND_CALL, unpack):
        scope = SecondCall(callee, (*args, *kwargs.values()))
    else:
        return None
    _core._autograd._push_saved_tensors_default_hooks(scope.pack, Saved.take)
    return scope


def current_scope() -> Scope | None:
    pack, unpack = _top_hooks(False) or (None, None)
    return pack.__self__ if pack is not None and unpack is Saved.take else None


def allow_region() -> bool:
    """Whether a region may run now.

    None may run under a checkpoint without a scope, as one in a generator would after its call has returned.
    """
    if (scope := current_scope()) is not None:
        scope.random_state = torch.get_rng_state()
        return scope.allows_regions
    _, unpack = _top_hooks(False) or (None, None)
    return not (_is_hook_of(_FIRST_CALL, unpack) or _is_hook_of(_SECOND_CALL, unpack))


def hides_regions() -> bool:
    scope = current_scope()
    return isinstance(scope, SecondCall) and scope.is_hidden


def is_in_scope() -> bool:
    return current_scope() is not None


def note_region(saves: int) -> None:
    """The exit of each region that records history calls this."""
    if (scope := current_scope()) is not None:
        scope.is_plain = False
        if saves:
            scope.saves += [Save.OPERATOR] * saves
            scope.goes_on = False


def stop_if_due() -> None:
    if (scope := current_scope()) is not None:
        scope.goes_on = True
    if isinstance(scope, SecondCall):
        scope.give_token_if_due()
