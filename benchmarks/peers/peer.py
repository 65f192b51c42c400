"""The steps of running a workload, which each library overrides as it needs."""

import importlib
from typing import Any, ClassVar

from benchmarks.memory import peak_bytes
from benchmarks.workloads import Extra, Function, Program, Work, Workload


class Peer:
    """Making a peer imports its library, which is never timed. This class runs the plain function."""

    package: ClassVar[str]
    also_needs: ClassVar[tuple[str, ...]] = ()
    slow_set_up: ClassVar[bool] = False  # It spends many seconds on an empty cache, whatever it compiles.
    # The peer can give these figures. Peak memory needs a library whose threads survive a fork.
    extras: ClassVar[tuple[Extra, ...]] = ()

    def __init__(self, workload: Workload, program: Program) -> None:
        self.workload, self.program = workload, program
        self.library = importlib.import_module(self.package)

    @classmethod
    def runs(cls, workload: Workload) -> bool:
        return True

    def arguments(self) -> tuple[Any, ...]:
        """Gives the program's arguments in the library's own types."""
        return self.program.arguments()

    def compile(self) -> Function:
        """Gives the function to time, which returns only once its results are ready."""
        return self.program.function

    def verify(self, calls: int) -> str:
        """Checks, after that many calls, that the library ran as intended, and says how it was set up."""
        return ""

    def count_work(self, call: Function) -> Work | None:
        """Counts the work of a call, if the library can."""
        return None

    # An extra figure comes from the method of the same name.

    def peak_bytes(self, call: Function) -> int:
        return peak_bytes(call, self.arguments())
