"""Calls a helper from inside a region, as a library call. `frontend/ops/numba/numba.cc` traces that.

Only the call knows the shapes of the arrays that it returns. So it keeps each under a *ticket* and returns its extents,
and the region fetches it once it has allocated that much.

A library call passes neither named tuples nor functions. The *form* of a value has what is stripped from it on the way.
"""

import functools
import inspect
import itertools
from collections.abc import Callable
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher
from numba.np.numpy_support import as_dtype

from .inference import may_have_effect, result_of, twin_of
from .values import SCALARS, bound, class_of, example_array, stripped, tuple_of

_tickets = itertools.count()
_kept: dict[int, Any] = {}


class Call:
    """Describes a call to the tracer.

    `result` is an example with the right types. `written` says of each argument whether the helper may write to it.
    `forms` has the form of each argument, and is None if nothing is stripped from the arguments or the result.
    The result of a helper that `is_elementwise` needs no ticket. Only a helper that `is_repeatable` is ever run twice.
    """

    def __init__(
        self,
        helper: Any,
        result: Any,
        written: tuple[bool, ...],
        is_repeatable: bool,
        is_elementwise: bool = False,
        forms: tuple[Any, ...] | None = None,
    ) -> None:
        self.name = helper.__name__
        if forms is not None:
            helper = functools.partial(_on_stripped, helper, forms)
        self.helper, self.result, self.written = helper, result, written
        self.is_repeatable, self.is_elementwise = is_repeatable, is_elementwise
        self.run = helper if is_elementwise or (is_repeatable and not _needs_packing(result)) else self._run_and_pack

    def stand_in(self) -> Callable[..., Any]:
        """Returns what the tracer calls, since the helper itself must not see made-up arguments.

        After an error it is called once more. If it raises too, the interpreter repeats the call, which it must if
        that has been given copies. Otherwise the first error stands, and nothing is drawn or printed twice.
        """
        examples = [self.result if self.is_elementwise else _packed(self.result, self.result, lambda array: 0)]
        if not self.is_repeatable or not (any(self.written) or _arrays(self.result)):
            return functools.partial(constantly, examples[0])
        return lambda *args: examples.pop() if examples else self.run(*args)

    def _run_and_pack(self, *args: Any) -> Any:
        result = self.helper(*args)
        arrays = _arrays(result)
        if any(np.may_share_memory(x, y) for i, x in enumerate(arrays) for y in arrays[:i] + _arrays(args)):
            raise ValueError  # The interpreter repeats the call, on the arguments themselves.
        return _packed(result, self.result, _keep)


def call(description: Call, /, *args: Any) -> Any:
    return description.helper(*args)


def constantly(value: Any, *args: Any) -> Any:
    return value


def fetch(ticket: int) -> Any:
    return _kept.pop(ticket)


def _form_of(kind: Any) -> Any:
    """Returns a jitted function itself, a tuple of the same class with the forms of its items, or None if plain."""
    if type(kind) is types.Dispatcher:
        return kind.dispatcher
    if not (cls := class_of(kind)):
        return None
    forms = [_form_of(each) for each in kind]
    return None if cls is tuple and all(form is None for form in forms) else tuple_of(cls, forms)


def _forms_of_arguments(kinds: tuple[Any, ...], code: CodeType) -> tuple[Any, ...]:
    if code.co_flags & inspect.CO_VARARGS:
        kinds = (*kinds[:-1], *kinds[-1])
    return tuple(_form_of(numba.typeof(kind.value) if isinstance(kind, types.Omitted) else kind) for kind in kinds)


def _restored(x: Any, form: Any) -> Any:
    if form is None:
        return x
    if not isinstance(form, tuple):
        return form
    return tuple_of(type(form), [_restored(x[i], form[i]) for i in range(len(form))])


def _on_stripped(helper: Any, forms: tuple[Any, ...], *args: Any) -> Any:
    return stripped(helper(*map(_restored, args, forms)))


def _keep(array: Any) -> int:
    _kept[ticket := next(_tickets)] = array
    return ticket


def _arrays(x: Any) -> list[Any]:
    return [array for item in x for array in _arrays(item)] if type(x) is tuple else [x] * (type(x) is np.ndarray)


def _holds_array(kind: Any) -> bool:
    return any(map(_holds_array, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, types.Array)


def _needs_packing(like: Any) -> bool:
    return any(map(_needs_packing, like)) if type(like) is tuple else type(like) in (np.ndarray, np.uint64)


def _packed(x: Any, like: Any, keep: Callable[[Any], int]) -> Any:
    """Replaces each array by a list of its ticket and extents, and an unsigned int by a NumPy scalar."""
    if type(x) is tuple:
        return tuple(_packed(item, part, keep) for item, part in zip(x, like, strict=True))
    if type(like) is np.uint64:
        return np.uint64(x)
    return [keep(x), *x.shape] if type(x) is np.ndarray else x


def _example(kind: Any) -> Any:
    kind = types.unliteral(kind)
    if class_of(kind):
        return tuple(map(_example, kind))
    if isinstance(kind, types.Array) and kind.layout != "A" and kind.mutable:
        return example_array(as_dtype(kind.dtype), kind.ndim, kind.layout)
    if isinstance(kind, SCALARS):
        return np.uint64(0) if kind == types.uint64 else as_dtype(kind).type(0).item()
    if kind != types.none:
        raise NotImplementedError(f"a result of type `{kind}`")
    return None


def _protected(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple) and _holds_array(kind):
        return types.BaseTuple.from_types([_protected(each) for each in kind], class_of(kind))
    return kind.copy(readonly=True) if isinstance(kind, types.Array) else kind


def _may_write(dispatcher: Any, kinds: tuple[Any, ...], places: list[int]) -> bool:
    """Numba refuses to compile a write to a read-only array."""
    try:
        twin_of(dispatcher, tuple(_protected(kind) if i in places else kind for i, kind in enumerate(kinds)))
    except NumbaError:
        return True
    return False


def _written(dispatcher: Any, kinds: tuple[Any, ...]) -> tuple[bool, ...]:
    places = [i for i, kind in enumerate(kinds) if _protected(kind) != kind]
    if not places or not _may_write(dispatcher, kinds, places):
        places = []
    elif len(places) > 1:
        places = [i for i in places if _may_write(dispatcher, kinds, [i])]
    return tuple(i in places for i in range(len(kinds)))


def _calling(*args: Any, _call: Call, _names: tuple[str, ...], _defaults: Any, _form: Any, **kwargs: Any) -> Any:
    rest = [kwargs[_names[i]] if _names[i] in kwargs else _defaults[i] for i in range(len(args), len(_names))]
    passed = [None if type(x) is CPUDispatcher else stripped(x) for x in (*args, *rest)]
    return _restored(call(_call, *passed), _form)


def routine_calling(dispatcher: Any, signature: Any, count: int, named: list[str]) -> Callable[..., Any]:
    """Returns the routine for a call with `count` positional arguments and these keywords."""
    compiled = dispatcher.overloads[signature.args]
    result, written = _example(result_of(dispatcher, compiled)), _written(dispatcher, signature.args)
    changed = [kind for kind, is_written in zip(signature.args, written, strict=True) if is_written]
    if any(not isinstance(kind, types.Array) for kind in changed):
        raise NotImplementedError("a tuple of arrays that it may write to")
    if any(array.dtype == as_dtype(kind.dtype) for array in _arrays(result) for kind in changed):
        raise NotImplementedError("a result that may be an argument which it has written to")
    is_repeatable = not may_have_effect(dispatcher, compiled)
    may_return_view = len(_arrays(result)) > (0 if any(map(_holds_array, signature.args)) else 1)
    if not is_repeatable and (changed or may_return_view):
        raise NotImplementedError("arrays that it writes to or may return views of, since it may also draw or print")
    code, defaults = dispatcher.py_func.__code__, dispatcher.py_func.__defaults__ or ()
    names = code.co_varnames[: max([count, *(code.co_varnames.index(name) + 1 for name in named)])] if named else ()
    defaults = (None,) * (code.co_argcount - len(defaults)) + defaults
    form, forms = _form_of(signature.return_type), _forms_of_arguments(signature.args, code)
    is_plain = all(each is None for each in (form, *forms))
    description = Call(dispatcher, result, written, is_repeatable, forms=None if is_plain else forms)
    return bound(_calling, _call=description, _names=names, _defaults=defaults, _form=form)


def routine_applying(ufunc: Any, result: Any, count: int) -> Callable[..., Any]:
    """Returns the routine for a function of `numba.vectorize`, which gives a result like this one."""
    description = Call(ufunc, result, (False,) * count, is_repeatable=False, is_elementwise=True)
    return bound(_calling, _call=description, _names=(), _defaults=(), _form=None)
