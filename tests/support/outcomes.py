"""This makes one call, and records all that its caller could see."""

import contextlib
import io
import sys
import traceback
from typing import NamedTuple
from warnings import catch_warnings, filterwarnings

import suture
from tests.support.leaves import is_tensor, leaves
from tests.support.memory import aliases, clone, memory_beside


class Raised(NamedTuple):
    """The class is given by name, since each run of a random program defines its own."""

    kind: str
    message: str
    representation: str
    origin: tuple | None


class Outcome(NamedTuple):
    """The fields are compared in this order, so the first difference is the most telling one."""

    error: Raised | None
    warnings: list
    result: object
    arguments: object
    aliases: list
    memory_beside_arguments: list
    printed: str
    version_increments: list
    next_torch_draw: int | None


def _describe(error, filename):
    if error is None:
        return None
    origin = None
    if filename:
        lines = [(at.name, at.lineno) for at in traceback.extract_tb(error.__traceback__) if at.filename == filename]
        chain = _describe(error.__cause__, filename), _describe(error.__context__, filename)
        origin = lines, *chain, error.__suppress_context__
    return Raised(f"{type(error).__module__}.{type(error).__qualname__}", str(error), repr(error), origin)


@contextlib.contextmanager
def _recording_warnings(action, float_warnings):
    if action is None:
        yield []
        return
    with catch_warnings(record=True, action=action) as caught:
        if not float_warnings:
            filterwarnings("ignore", ".* encountered in")
        yield caught


def observe(function, arguments=(), *, warnings=None, float_warnings=True, traceback_in=None):
    """This calls the function on a copy of the arguments, and gives an `Outcome`.

    warnings: Warnings are recorded under this action of a filter. With None, they are left to the caller's filters.
    float_warnings: False ignores NumPy's, since NumPy may repeat a region to show them, and so hide its results.
    traceback_in: An error also records its lines in this file, its cause and its context.
    """
    arguments, result, error = clone(arguments), None, None
    versions = [(x, x._version) for _, x in leaves(arguments) if is_tensor(x) and not x.is_inference()]
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(0)
    with _recording_warnings(warnings, float_warnings) as caught, contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            result = function(*arguments)
        except Exception as raised:
            # A failed `suture.check` is the program's own error, but the others are the compiler's.
            if isinstance(raised, suture.Error) and not isinstance(raised, suture.CheckError):
                raise
            error = _describe(raised, traceback_in)
    return Outcome(
        error,
        [(each.category, str(each.message), each.filename, each.lineno) for each in caught],
        result,
        arguments,
        aliases({"arguments": arguments, "result": result}),
        memory_beside(arguments),
        printed.getvalue(),
        [x._version - before for x, before in versions],
        torch and torch.randint(2**62, ()).item(),
    )
