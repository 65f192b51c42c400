"""Runs the user's script, and fetches the recorder's answer."""

import contextlib
import dataclasses
import functools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from .. import _core, reports
from .._report.journal import Entries
from . import CommandError
from .recorder import Request
from .startup import REQUEST_VARIABLE

_STDERR = 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclasses.dataclass(frozen=True)
class Script:
    name: str
    arguments: list[str]
    is_module: bool = False

    @property
    def filename(self) -> str:
        """The script's path. For a module, it is right only if the module lies in the working directory."""
        path = self.name.replace(".", os.sep) if self.is_module else self.name
        if os.path.isdir(path):
            return os.path.join(path, "__main__.py")
        return f"{path}.py" if self.is_module else path

    def command(self) -> list[str]:
        # The script inherits our interpreter flags, as a child of multiprocessing does.
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        return [sys.executable, *flags, "-m" if self.is_module else "--", self.name, *self.arguments]


@dataclasses.dataclass(frozen=True)
class Run:
    script: Script
    status: int  # The status is negative if a signal has ended the script.
    imported_suture: bool
    answer: Any  # The answer is None if the script skipped Python's exit handlers.

    def require_success(self) -> None:
        name = self.script.name
        if self.status == -signal.SIGINT:
            raise KeyboardInterrupt
        if self.status < 0:
            raise CommandError(f"{name} was ended by signal {-self.status} ({signal.strsignal(-self.status)})")
        if self.status > 0:
            raise CommandError(f"{name} failed with exit status {self.status}")
        if self.answer is None:
            raise CommandError(f"{name} ended before its records were saved, as after os._exit()")


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _wait_for(start: Callable[[], "subprocess.Popen[Any]"]) -> int:
    """Starts the script and waits for it. It forwards stop signals, so the script cleans up and never outlives us."""
    child: subprocess.Popen[Any] | None = None
    pending: list[int] = []

    def forward(number: int, frame: object) -> None:
        if child is None:
            pending.append(number)
        elif number != signal.SIGINT or not _is_in_foreground():  # A terminal sends Ctrl-C to both processes.
            child.send_signal(number)

    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, forward) for number in heeded}
    try:
        child = start()
        for early in pending:
            child.send_signal(early)
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                # Without a timeout, Python would miss a signal that came just before the wait.
                return child.wait(timeout=1)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _read_answer(request: Request) -> Any:
    try:
        with open(request.answer_path, "rb") as file:
            return pickle.load(file)
    except FileNotFoundError:  # The script never imported suture.
        return request.answer(reports.report_of(Entries([], [], [], []), None))
    except (EOFError, pickle.UnpicklingError):
        return None


def run(script: Script, form: str, *, color: bool, shares_stdout: bool) -> Run:
    """Runs the script. Unless `shares_stdout` is set, its standard output is redirected to the standard error."""
    if not script.is_module and not os.path.exists(script.name):
        raise CommandError(f"there is no script {script.name}")
    _core.target_cpu()  # This raises if SUTURE_CPU is invalid, which would also stop the recorder.
    with tempfile.TemporaryDirectory(prefix="suture-") as folder:
        request = Request(os.getpid(), os.path.abspath(os.path.join(folder, "answer")), form, color)
        start = functools.partial(
            subprocess.Popen,
            script.command(),
            env=os.environ | {REQUEST_VARIABLE: request.encode()},
            stdout=None if shares_stdout else _STDERR,
            close_fds=False,  # An argument may name a descriptor, as the shell's <(...) does.
        )
        status = _wait_for(start)
        return Run(script, status, os.path.exists(request.answer_path), _read_answer(request))
