"""Runs a *segment*: a series of recorded steps that a region's graph calls as one."""

import itertools
import traceback
from collections.abc import Callable
from typing import Any

import torch

from ..._prelude.tensors.modes import INFERENCE
from ...errors import CompileWarning, Error
from ..probes import leaves
from .operands import name_of_register
from .steps import Step, WrongForecastError, write_function

Report = Callable[[str, float], None]  # It takes a sentence for the region's report, and seconds spent compiling.
Results = tuple[Any, ...]


class InOrder:
    """Makes the very calls that the program would have made."""

    def __init__(self, steps: list[Step], parameters: list[str], results: list[str]) -> None:
        self._source = steps, parameters, results
        # An FX graph settles such checks before it runs. Without one, the interpreter must take over at the start.
        self._checks_too_late = any(step.checks and step.is_past_exit for step in steps)
        self._tested: Callable[..., Results] | None = None
        self.run: Callable[..., Results] = self._run_first

    def _run_first(self, *arguments: Any) -> Results:
        if self._checks_too_late:
            raise WrongForecastError
        self._tested = self._tested or write_function(*self._source, tests_forecasts=True)
        returned = self._tested(*arguments)
        self.run = self._run_second
        return returned

    def _run_second(self, *arguments: Any) -> Results:
        self.run = write_function(*self._source)
        return self.run(*arguments)


def _is_from_signal_handler(error: Exception) -> bool:
    """CPython gives a handler the frame that it has interrupted, as no other callee is."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(value is outer for outer, inner in itertools.pairwise(frames) for value in leaves(dict(inner.f_locals)))


def _will_recur(error: Exception) -> bool:
    """Whether the interpreter can repeat the segment, and so raise the error from the right line."""
    if isinstance(error, Error | CompileWarning) or _is_from_signal_handler(error):
        return False
    # A checkpoint counts the calls of its hooks, and raises in order to stop.
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is None


def make(
    steps: list[Step],
    operands: list[int],
    numbers: list[str],
    results: list[int],
    repeatable_count: int,
    repeats_on_error: bool,
    make_fx_segment: Any,
    report: Report,
) -> Callable[..., Results | None]:
    """Returns a function of the operands and numbers, which gives None if the region must take its side exit.

    That exit can be taken only until the first `repeatable_count` steps have run.
    """
    for step in steps[repeatable_count:]:
        step.is_past_exit = True
    inputs, outputs = [*map(name_of_register, operands)], [*map(name_of_register, results)]
    runner = (
        make_fx_segment(steps, inputs, numbers, outputs, report)
        if make_fx_segment
        else InOrder(steps, inputs + numbers, outputs)
    )
    for note in dict.fromkeys(step.note for step in steps if step.note):
        report(note, 0)

    modes = {mode for step in steps for mode in step.modes} - {INFERENCE}  # That one is held by an object.

    def run(*arguments: Any) -> Results | None:
        outer = [(mode, mode.get()) for mode in modes]
        try:
            try:
                return runner.run(*arguments)
            except BaseException:
                for mode, value in outer:  # A signal's handler may have raised while the modes were being switched.
                    mode.set(value)
                raise
        except WrongForecastError:
            return None
        except Exception as error:
            if repeats_on_error and _will_recur(error):
                return None
            raise

    return run
