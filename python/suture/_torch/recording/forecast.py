"""Forecasts what a call of PyTorch gives and does, by making it on fake tensors."""

import collections
import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import fake_tensor

from ..._core import tracer
from ..._prelude.tensors.modes import AUTOCAST_DEPTH, GRADIENTS, INFERENCE, Mode, in_modes
from ..operators import Operator, describe
from ..probes import UnsupportedError, replace, tensors_in, without_data
from ..symbols import ANSWERS, SYMBOLS
from .operands import Operand, leaves_of_arguments, map_arguments

_aten = torch.ops.aten
_META = torch.device("meta")
_ANY_FLOAT = 0.5
_COUNTS = 2, 3  # A size that differs between the forecasts for these two depends on the data.
RECURRENT = torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu
_COPIES = {"_to_copy": ("self", "result"), "copy_": ("src", "self")}  # These are the source and the destination.


@dataclasses.dataclass
class Forecast:
    """`returned` and `fakes` hold fake tensors, and the sets hold the addresses of their storages."""

    fakes: dict[Operand, Any]
    returned: Any = None
    operators: list[Operator] = dataclasses.field(default_factory=list)
    read: set[int] = dataclasses.field(default_factory=set)
    written: set[int] = dataclasses.field(default_factory=set)
    filled_late: set[int] = dataclasses.field(default_factory=set)  # A non-blocking copy to the host writes these.
    has_other_effect: bool = False
    reads_data: bool = False  # The host needs values of a tensor, so the forecast has rested on made-up ones.
    may_reject_data: bool = False
    waits: bool = False
    is_asynchronous: bool = False

    def operands_in(self, storages: set[int]) -> list[Operand]:
        return [operand for operand, fake in self.fakes.items() if storage_of(fake) in storages] if storages else []


def storage_of(fake: Any) -> int:
    return int(torch._C._storage_id(fake))


def is_under_fake_mode() -> bool:
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def make_fake(mode: Any, shape: Any, strides: Any, dtype: Any, device: Any) -> Any:
    with torch._C._DisableTorchDispatch():
        return fake_tensor.FakeTensor(mode, torch.empty_strided(shape, strides, dtype=dtype, device=_META), device)


def _unique(count: int, self: Any, dim: int | None = None, **options: Any) -> Any:
    shape = [count] if dim is None else [count if axis == dim % self.dim() else n for axis, n in enumerate(self.shape)]
    inverse = self.shape if dim is None else [self.shape[dim]]
    extras = (inverse, options.get("return_inverse")), ([count], options.get("return_counts"))
    gives_all = dim is not None and self.device.type == "cpu"  # That kernel ignores what is asked for.
    shapes = [extra if is_wanted or gives_all else [0] for extra, is_wanted in extras]
    return self.new_empty(shape), *(self.new_empty(extra, dtype=torch.int64) for extra in shapes)


def _index(count: int, self: Any, indices: list[Any]) -> Any:
    def positions(index: Any) -> list[Any]:
        return [index.new_empty([count], dtype=torch.int64)] * index.dim() if _is_mask(index) else [index]

    return _aten.index(self, [each for index in indices for each in positions(index)])


def _is_mask(index: Any) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _item(count: int, self: Any) -> Any:
    return True if self.dtype is torch.bool else _ANY_FLOAT if self.is_floating_point() else count


# Each gives the result of an operator that reads data, as if it had found `count` of whatever it looks for.
_AT_COUNT: dict[str, Callable[..., Any]] = {
    "_local_scalar_dense": _item,
    "nonzero": lambda count, self: self.new_empty([self.dim(), count], dtype=torch.int64).t(),
    "masked_select": lambda count, self, mask: self.new_empty([count]),
    "repeat_interleave": lambda count, repeats, output_size=None: repeats.new_empty([count]),
    "bincount": lambda count, self, weights=None, minlength=0: self.new_empty(
        [count],
        dtype=torch.int64 if weights is None else weights.dtype if weights.dtype is torch.float32 else torch.float64,
    ),
    "index": _index,
    "_unique2": _unique,
    "unique_dim": _unique,
    "unique_consecutive": _unique,
}


def _reads_data(operator: Operator, arguments: dict[str, Any]) -> bool:
    if operator.name == "index":
        return any(map(_is_mask, arguments["indices"]))
    return operator.name in _AT_COUNT and not operator.outs and arguments.get("output_size") is None


# These raise for some values of their operands, as does any operator that takes indices, or divides integers.
_CHECKING = {"multinomial", "binary_cross_entropy", "_linalg_check_errors", "_assert_async"}
_INDICES = "index", "indices", "target", "offsets"
_DIVISIONS = {"div", "floor_divide", "remainder", "fmod"}


def _may_reject_data(operator: Operator, arguments: dict[str, Any]) -> bool:
    """Only the CPU raises at once. Another device does so at a later wait, if at all."""
    if operator.name in _CHECKING:
        return any(x.device.type == "cpu" for x in tensors_in(arguments))
    names = ("other",) if operator.name.rstrip("_") in _DIVISIONS else _INDICES
    checked = tensors_in([arguments.get(name) for name in names])
    return any(x.device.type == "cpu" and not x.is_floating_point() for x in checked)


class _Watcher:
    """This dispatch mode lies above the fake one, and notes what each operator does."""

    def __init__(self, forecast: Forecast, count: int) -> None:
        self.forecast, self.count = forecast, count

    def __enter__(self) -> None:
        torch._C._push_on_torch_dispatch_stack(self)

    def __exit__(self, *error: Any) -> None:
        torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(self, overload: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if overload.namespace == "prim":
            return overload(*args, **kwargs)
        operator = describe(overload)
        # Only in a range does the value of a float decide a size.
        is_range = operator.name in ("arange", "range")
        args, kwargs = replace(
            (args, kwargs), lambda x: (float(x) if is_range else _ANY_FLOAT) if type(x) is torch.SymFloat else x
        )
        arguments = operator.bind(args, kwargs)
        self._note(operator, arguments)
        if _reads_data(operator, arguments):
            self.forecast.reads_data = True
            self.forecast.waits |= any(x.device.type != "cpu" for x in tensors_in(arguments))
            return _AT_COUNT[operator.name](self.count, **arguments)
        result = overload(*args, **kwargs)
        if operator.name in _COPIES:
            source, destination = _COPIES[operator.name]
            self._note_copy(arguments[source], arguments.get(destination, result), arguments.get("non_blocking", False))
        return replace(result, _guarded) if type(result) in (list, tuple) else _guarded(result)

    def _note(self, operator: Operator, arguments: dict[str, Any]) -> None:
        forecast = self.forecast
        forecast.operators.append(operator)
        forecast.may_reject_data |= _may_reject_data(operator, arguments)
        written = tensors_in([arguments.get(name) for name in operator.written])
        if operator.changes_layout and any(x is fake for x in written for fake in forecast.fakes.values()):
            raise UnsupportedError(" with these arguments")
        if "batch_norm" in operator.name and arguments.get("training", True):  # Their schemas hide this write.
            written += tensors_in([arguments.get("running_mean"), arguments.get("running_var")])
        forecast.written.update(storage_of(x) for x in written if not operator.changes_layout)
        if not (operator.gives_view or operator.imitates):
            ignored = "self" if operator.name in ("copy_", "fill_", "zero_") else None
            read = tensors_in({name: value for name, value in arguments.items() if name != ignored})
            forecast.read.update(map(storage_of, read))
        # An extension's operator may do anything, such as send a message.
        forecast.has_other_effect |= not operator.is_builtin or (
            operator.draws and arguments.get("dropout_p", "attention" not in operator.name) != 0
        )

    def _note_copy(self, source: Any, destination: Any, is_non_blocking: bool) -> None:
        forecast = self.forecast
        forecast.is_asynchronous |= is_non_blocking and source.device != destination.device
        if source.device.type != "cpu" and destination.device.type == "cpu":
            forecast.waits |= not is_non_blocking
            forecast.filled_late.update([storage_of(destination)] if is_non_blocking else [])


def _guarded(value: Any) -> Any:
    return without_data(value) if isinstance(value, torch.Tensor) else value


def _recurrent(input: Any, hx: Any, params: Any, *options: Any) -> Any:
    """Stands for a recurrent layer, whose kernel on a GPU reads the addresses of its weights."""
    if (isinstance(hx, torch.Tensor) and not hx.is_floating_point()) or torch._C._is_any_autocast_enabled():
        raise UnsupportedError(" on packed sequences or under autocast")
    _has_biases, _layers, dropout, is_training, is_bidirectional, is_batch_first = options
    states = tensors_in(hx)
    first, second = reversed(input.shape[:2]) if is_batch_first else input.shape[:2]
    output = input.new_empty([first, second, states[0].shape[2] * (1 + is_bidirectional)])
    if dropout and is_training:
        output.bernoulli_()
    return output.transpose(0, 1) if is_batch_first else output, *(x.new_empty(x.shape) for x in states)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Keeps fake tensors from logging an error, which the real call will raise in its turn."""
    logger = logging.getLogger(fake_tensor.__name__)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _attempt(mode: Any, callee: Any, arguments: Any, count: int, is_symbolic: bool) -> Forecast:
    forecast = Forecast({})

    is_in_place = callee.__name__.endswith("_") and not callee.__name__.endswith("__")

    def stand_in(leaf: Any) -> Any:
        if is_in_place and type(leaf) is torch.SymFloat:  # It decides no size, and PyTorch might specialise on it.
            return _ANY_FLOAT
        if type(leaf) is not Operand:
            return leaf if is_symbolic or type(leaf) is not torch.SymInt else int(leaf)
        if leaf.traits is None:
            return leaf.hint
        if leaf not in forecast.fakes:
            shape, strides = map_arguments((leaf.shape, leaf.strides), stand_in)
            forecast.fakes[leaf] = without_data(make_fake(mode, shape, strides, leaf.traits.dtype, leaf.traits.device))
        return forecast.fakes[leaf]

    mode.cache_enabled = not is_symbolic  # The cache can hold only PyTorch's own symbols.
    with contextlib.ExitStack() as modes:
        for each in torch._C._InferenceMode(False), torch.no_grad():
            modes.enter_context(each)
        args, kwargs = map_arguments(arguments, stand_in)
        # The Python dispatcher has versions of composite operators that take symbols. Its `dropout` copies an operand
        # that eager's would return.
        needs_python = is_symbolic and callee is not torch.dropout
        for each in mode, _Watcher(forecast, count), *[torch._C._EnablePythonDispatcher()] * needs_python:
            modes.enter_context(each)
        forecast.returned = (_recurrent if callee in RECURRENT else callee)(*args, **kwargs)
    for operand in forecast.operands_in(forecast.written):
        if list(forecast.fakes[operand].shape) != operand.shape:
            raise UnsupportedError(" with an `out=` of another shape")
    return forecast


def _forecast(mode: Any, callee: Any, arguments: Any, count: int) -> Forecast:
    """An operator that reads data is told to find `count`."""
    sizes = [
        size for x in leaves_of_arguments(arguments) for size in (x.shape + x.strides if type(x) is Operand else [x])
    ]
    try:
        with quietly():
            if any(isinstance(size, SYMBOLS[:2]) for size in sizes):
                # Some of PyTorch takes no symbols, and says so in many ways.
                with contextlib.suppress(RuntimeError, AttributeError, TypeError, AssertionError):
                    return _attempt(mode, callee, arguments, count, True)
            return _attempt(mode, callee, arguments, count, False)
    except (fake_tensor.DynamicOutputShapeException, fake_tensor.DataDependentOutputException):
        raise UnsupportedError(", whose result has a size or value that only the data can give") from None
    except (fake_tensor.UnsupportedOperatorException, NotImplementedError):
        raise UnsupportedError(", since it has no meta kernel to give the shape of its result") from None


def _key_of(value: Any, operands: list[Operand]) -> Any:
    """Returns what a forecast depends on. An operand counts by its position, which tells whether it occurs twice."""
    if type(value) is Operand:
        return operands.index(value), value.traits, _key_of(value.shape + value.strides, operands)
    if type(value) is slice:
        return slice, _key_of((value.start, value.stop, value.step), operands)
    if type(value) in (list, tuple, dict):
        items = value.items() if type(value) is dict else value
        return type(value), *[_key_of(item, operands) for item in items]
    return value.node.key if isinstance(value, SYMBOLS) else (type(value), value)


class Forecaster:
    """Makes the forecasts of one trace, and each only once, since the layers of a model repeat them."""

    def __init__(self) -> None:
        self._known: dict[Any, Any] = {}

    @functools.cached_property
    def _mode(self) -> Any:
        return fake_tensor.FakeTensorMode(allow_fallback_kernels=False, allow_non_fake_inputs=True)

    def forecast(self, callee: Any, arguments: Any, operands: list[Operand], modes: dict[Mode, Any]) -> list[Forecast]:
        """Returns one forecast, or two for different data if the call reads any.

        `arguments` are the positional ones and the keywords, and `modes` are those that the region has changed.
        """
        modes = {mode: value for mode, value in modes.items() if mode not in (INFERENCE, GRADIENTS, AUTOCAST_DEPTH)}
        # What holds on one path of a branch on data may not hold on another.
        known = collections.ChainMap({}, self._known) if tracer.is_forked() else self._known
        key = callee, _key_of(arguments, operands), *modes.items()
        if key not in known:
            token = ANSWERS.set(known)  # type: ignore[arg-type]
            try:
                with in_modes(modes):
                    known[key] = operands, self._for_each_count(callee, arguments)
            finally:
                ANSWERS.reset(token)
        earlier, forecasts = known[key]
        now = dict(zip(earlier, operands, strict=True))
        return [dataclasses.replace(each, fakes={now[x]: fake for x, fake in each.fakes.items()}) for each in forecasts]

    def _for_each_count(self, callee: Any, arguments: Any) -> list[Forecast]:
        def at(counts: tuple[int, int]) -> list[Forecast]:
            first = _forecast(self._mode, callee, arguments, counts[0])
            return [first, _forecast(self._mode, callee, arguments, counts[1])] if first.reads_data else [first]

        try:
            return at(_COUNTS)
        except (IndexError, RuntimeError):  # The data may be an index, for which those counts are too large.
            return at((0, 0))
