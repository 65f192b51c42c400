"""This is a PyTorch device named "late", whose work is done only when something waits for it or polls it.

The module is also `torch.late`, and is shaped like `torch.cuda`. A tensor's data lies in host memory, and an operator
queues its CPU kernel on the thread's current stream. So a missing wait always shows: the reader finds the old data, or
all bits set (NaN, or -1) in new memory. Tests get the module from the fixture `late`, and are marked `own_process`.

It differs from CUDA in these ways:

- All host memory behaves as if it were pinned, but `pin_memory` raises.
- `torch.Stream`, `torch.Event` and `torch.accelerator` do not reach these streams.
- A backward pass runs on the current stream of its caller, if that is the thread that installed the device.
- Random numbers come from the CPU's generator, and there are no sparse tensors.
- A tensor that `resize_` enlarges gets a new storage, which its views do not follow.
- There is no allocator, so `torch.UntypedStorage(size, device="late")` crashes, as does `torch.load` onto the device.
"""

import collections
import contextlib
import functools
import sys
import threading
from typing import NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
PATIENCE = 20  # A wait fails after this many seconds, so that a faulty test does not hang.
_CPU_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_changed = threading.Condition()  # This guards all streams.
_streams, _blocked = [], []
_local = threading.local()


class Entry(NamedTuple):
    """An operator such as "add.Tensor", or a wait such as "Event.synchronize", in the order of the host's calls."""

    name: str
    stream: "Stream | None"  # For a method of an event, this is where the event was recorded.


log = []


def names():
    return [entry.name for entry in log]


@contextlib.contextmanager
def _below_modes():
    """Queued work runs inside whichever call waits for it, whose modes must neither see it nor change it."""
    with (
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableAutocast(),
        torch._C._AutoDispatchBelowADInplaceOrView(),
    ):
        yield


class Stream:
    def __init__(self, device=None, priority=0):
        self.device, self.stream_id = torch.device("late", 0), len(_streams)
        self._pending = collections.deque()  # Each item is a function, and returns the hold that stops it, if any.
        self._queued = self._done = 0
        _streams.append(self)

    def __repr__(self):
        return f"<late stream {self.stream_id}>"

    def _push(self, step):
        with _changed:
            self._pending.append(step)
            self._queued += 1

    def _advance(self, position):
        """Does the work up to `position`. Returns the hold that is in the way, or None."""
        with _changed, _below_modes():
            while self._done < position:
                step, blocker = self._pending[0], None
                try:
                    if blocker := step():
                        return blocker
                finally:
                    if not blocker:
                        self._pending.popleft()
                        self._done += 1
        return None

    def _wait(self, position):
        with _changed:
            while holder := self._advance(position):
                if holder is threading.current_thread():
                    raise RuntimeError(f"this thread waits for work on {self} that it holds back")
                _blocked.append(self)
                _changed.notify_all()
                try:
                    if not _changed.wait_for(lambda: self._advance(position) is not holder, PATIENCE):
                        raise TimeoutError(f"{self} is still held")
                finally:
                    _blocked.remove(self)

    def synchronize(self):
        log.append(Entry("Stream.synchronize", self))
        self._wait(self._queued)

    def query(self):
        log.append(Entry("Stream.query", self))
        return not self._advance(self._queued)

    def record_event(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        log.append(Entry("Stream.wait_event", self))
        if event._stream:
            self._push(functools.partial(event._stream._advance, event._position))

    def wait_stream(self, stream):
        log.append(Entry("Stream.wait_stream", self))
        self._push(functools.partial(stream._advance, stream._queued))


class Event:
    def __init__(self, enable_timing=False, blocking=False, interprocess=False):
        self._stream, self._position = None, 0

    def record(self, stream=None):
        self._stream = stream or current_stream()
        self._position = self._stream._queued
        log.append(Entry("Event.record", self._stream))

    def wait(self, stream=None):
        (stream or current_stream()).wait_event(self)

    def synchronize(self):
        log.append(Entry("Event.synchronize", self._stream))
        if self._stream:
            self._stream._wait(self._position)

    def query(self):
        log.append(Entry("Event.query", self._stream))
        return not (self._stream and self._stream._advance(self._position))


class StreamContext:
    def __init__(self, stream):
        self.stream = stream

    def __enter__(self):
        self._previous = current_stream()
        set_stream(self.stream or self._previous)

    def __exit__(self, *exception):
        set_stream(self._previous)


def stream(stream):
    return StreamContext(stream)


def default_stream(device=None):
    return _streams[0]


def current_stream(device=None):
    return getattr(_local, "stream", _streams[0])


def set_stream(stream):
    _local.stream = stream


def synchronize(device=None):
    log.append(Entry("synchronize", None))
    for each in list(_streams):
        each._wait(each._queued)


# PyTorch asks a device's module for these too.
is_available = is_initialized = lambda: True
_is_in_bad_fork = lambda: False
current_device = lambda: 0
device_count = lambda: 1
device = lambda device: contextlib.nullcontext()
set_device = manual_seed_all = lambda value: None
get_rng_state = lambda device=None: torch.get_rng_state()
set_rng_state = lambda state, device=None: torch.set_rng_state(state)
get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]


@contextlib.contextmanager
def hold(stream=None):
    """Work that is queued on the stream from now on cannot complete until the block ends, as if behind a long kernel.

    Another thread that waits for such work blocks. This thread would never return from that wait, so it raises.
    """
    holders = [threading.current_thread()]
    (stream or current_stream())._push(lambda: holders[0])
    try:
        yield
    finally:
        with _changed:
            holders[0] = None
            _changed.notify_all()


def await_blocked(count=1):
    """Returns once that many other threads are waiting for held work."""
    with _changed:
        assert _changed.wait_for(lambda: len(_blocked) >= count, PATIENCE), "nothing waits for the held work"


def peek(tensor):
    """Returns a CPU copy of what the tensor's memory holds now, without a wait."""
    with _changed, _below_modes():
        return _on_host(tensor).clone()


def reset():
    """Drops all pending work, and empties the log."""
    with _changed:
        for each in _streams:
            each._pending.clear()
            each._done = each._queued
    set_stream(default_stream())
    log.clear()


def _point_at(tensor, storage, *geometry):
    return aten.set_.source_Storage_storage_offset.redispatch(_CPU_KEY, tensor, storage, *geometry)


def _on_host(tensor):
    """Returns a CPU tensor of the same memory. Queued work holds these, so later changes of shape do not reach it."""
    storage = tensor.untyped_storage()
    alias = torch.empty(0, dtype=tensor.dtype, device="cpu")
    alias.set_(getattr(storage, "host", storage), tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(alias, tensor.is_conj())
    torch._C._set_neg(alias, tensor.is_neg())
    return alias


def _allocate(like, tensor=None):
    """Gives `tensor`, or a new one, fresh memory with the shape and strides of `like`."""
    host = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device="cpu").untyped_storage().fill_(255)
    storage = torch._C._construct_storage_from_data_pointer(host.data_ptr(), torch.device("late", 0), host.nbytes())
    storage.host = host  # PyTorch keeps a storage's Python object for as long as the storage.
    tensor = torch._C._acc.create_empty_tensor((0,), like.dtype) if tensor is None else tensor
    return _point_at(tensor, storage, 0, like.shape, like.stride())


def _launch(op, work):
    def step():
        work()

    log.append(Entry(op.__name__.removesuffix(".default"), current_stream()))
    current_stream()._push(step)


def _block():
    log.append(Entry("implicit wait", current_stream()))
    current_stream()._wait(current_stream()._queued)


def _is_late(value):
    return isinstance(value, torch.Tensor) and value.device.type == "late"


def _for_cpu(arguments, convert):
    def converted(value):
        if isinstance(value, torch.Tensor):
            return convert(value) if _is_late(value) else value.clone()
        return torch.device("cpu") if isinstance(value, torch.device) else value

    return tree_map(converted, arguments)


def _zeros_like(tensor):
    zeros = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu")
    zeros.untyped_storage().fill_(0)
    return zeros


def _needs_values(op, args):
    if op is aten.index.Tensor:
        return any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in args[1])
    return op.namespace != "aten" or {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & set(op.tags)


def _compute(op, *args, **kwargs):
    """Runs the kernel on zeros for the shapes of its results and for its errors, and queues the real run."""
    given = tree_leaves((args, kwargs))
    is_mixed = any(isinstance(each, torch.Tensor) and each.is_cpu and each.ndim for each in given)
    if is_mixed and "index" not in op.__name__:
        raise RuntimeError(f"Expected all tensors to be on the same device, but {op} found late:0 and cpu")
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    state = torch.get_rng_state() if is_random else None
    trial = None
    if not _needs_values(op, args):
        with contextlib.suppress(RuntimeError):  # Zeros may be at fault, as divisors are.
            inputs = _for_cpu((args, kwargs), _zeros_like)
            trial = [op(*inputs[0], **inputs[1])]
    if trial is None:
        _block()
        inputs = _for_cpu((args, kwargs), lambda tensor: _on_host(tensor).clone())
        trial = [op(*inputs[0], **inputs[1])]
    originals = {id(stand_in): each for stand_in, each in zip(tree_leaves(inputs), given) if _is_late(each)}
    for stand_in in tree_leaves(inputs):
        if id(stand_in) in originals and stand_in.shape != originals[id(stand_in)].shape:
            _allocate(stand_in, originals[id(stand_in)])  # The kernel has resized an `out` argument.
    results = tree_map_only(
        torch.Tensor, lambda each: originals[id(each)] if id(each) in originals else _allocate(each), trial[0]
    )
    hosts = _for_cpu((args, kwargs), _on_host)
    fresh = [
        (at, _on_host(result))
        for at, (result, tried) in enumerate(zip(tree_leaves(results), tree_leaves(trial[0])))
        if _is_late(result) and id(tried) not in originals
    ]

    def work():
        with torch.random.fork_rng([], enabled=is_random, device_type="late"):
            if is_random:
                torch.set_rng_state(state)
            values = tree_leaves(op(*hosts[0], **hosts[1]))
        for at, destination in fresh:
            destination.copy_(values[at])

    _launch(op, work)
    return results


def _read(op, *args):
    log.append(Entry(op.__name__.removesuffix(".default"), current_stream()))
    _block()
    return op(*_for_cpu(args, _on_host))


def _copy(op, destination, source, non_blocking=False):
    source = torch.as_tensor(source)
    _launch(op, functools.partial(_on_host(destination).copy_, _on_host(source).expand(destination.shape)))
    if not non_blocking and source.device != destination.device:
        _block()
    return destination


def _to_copy(op, source, *, non_blocking=False, device=None, pin_memory=None, **options):
    """PyTorch's own kernel would ask for pinned memory."""
    device, like = device or source.device, op(_zeros_like(source), **options)
    if device.type == "meta":
        return like.to(device)
    if device.type == "cpu":
        like.untyped_storage().fill_(255)
    return _copy(aten.copy_.default, like if device.type == "cpu" else _allocate(like), source, non_blocking)


def _empty(op, *args, **kwargs):
    return _allocate(op(*args, **kwargs | {"device": "cpu"}))


def _resize(op, tensor, size, memory_format=None):
    like = torch.empty(size, dtype=tensor.dtype, device="cpu", memory_format=memory_format)
    if like.shape == tensor.shape:
        return tensor
    if like.nbytes + tensor.storage_offset() * tensor.itemsize <= tensor.untyped_storage().nbytes():
        return _point_at(tensor, tensor.untyped_storage(), tensor.storage_offset(), size, like.stride())
    old = _on_host(tensor).as_strided((min(tensor.numel(), like.numel()),), (1,))
    _launch(op, functools.partial(_on_host(_allocate(like, tensor)).as_strided(old.shape, (1,)).copy_, old))
    return tensor


def _clone_storage(storage, clone=torch.UntypedStorage.clone):
    """`copy.deepcopy` calls this, and PyTorch's own method would crash for want of an allocator."""
    if storage.device.type != "late":
        return clone(storage)
    return torch.empty(0, dtype=torch.uint8, device="late").set_(storage).clone().untyped_storage()


def _set_storage(op, tensor, storage):
    return _point_at(tensor, storage, 0, (storage.nbytes() // tensor.itemsize,), (1,))


def _on_metadata(op, *args, **kwargs):
    return op.redispatch(_CPU_KEY, *args, **kwargs)


_KERNELS = {
    "copy_": _copy,
    "_to_copy": _to_copy,
    "empty.memory_format": _empty,
    "empty_strided": _empty,
    "resize_": _resize,
    "set_.source_Storage": _set_storage,
    "_local_scalar_dense": _read,
    "equal": _read,
    "record_stream": lambda op, tensor, stream: None,
    "convolution": _compute,
    "convolution_backward": _compute,
    "is_set_to": _on_metadata,
}


def _run(kernel, op, *args, **kwargs):
    with _below_modes():
        return kernel(op, *args, **kwargs)


@functools.cache
def install():
    """Registers the device for the rest of the process. The cache keeps the libraries, and so the kernels, alive."""
    _setup_privateuseone_for_python_backend("late", sys.modules[__name__])
    Stream()
    torch.UntypedStorage.clone = _clone_storage
    torch.autograd.set_multithreading_enabled(False)  # Autograd's own thread would not know the current stream.
    operators, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, name = full_name.partition("::")
        is_primitive = has_kernel(full_name, "CPU") and not has_kernel(full_name, "CompositeImplicitAutograd")
        if namespace == "aten" and (is_primitive or name in _KERNELS):
            packet, _, overload = name.partition(".")
            op = getattr(getattr(aten, packet), overload or "default")
            kernel = _KERNELS.get(name, _on_metadata if op.is_view or packet == "set_" else _compute)
            operators.impl(name, functools.partial(_run, kernel, op), "PrivateUse1")
    others.fallback(functools.partial(_run, _compute), "PrivateUse1")
    others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")  # Autocast has a state, but casts nothing.
    return operators, others
