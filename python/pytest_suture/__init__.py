"""suture's plugin for pytest.

pytest loads it for every project in the environment. So it lies outside the package `suture`, and imports `suture` only
after the project's own code has.
"""

import argparse
import contextlib
import os
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from suture._report.recording import Recording

    from .records import Records

_Site = tuple[str, int, int, str, str]  # A site is a break's file, line, column, code and reason.


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"it must be a whole number, not {text!r}")
    return int(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("suture")
    group.addoption(
        "--suture-fullgraph",
        action="store_true",
        help="compile every function with fullgraph=True, so that a graph break raises GraphBreakError",
    )
    group.addoption(
        "--suture-summary",
        type=_count,
        default=20,
        metavar="N",
        help="list the N most frequent graph breaks after the run (default: 20; 0 for no summary)",
    )


def _require_fullgraph(config: pytest.Config) -> None:
    patch = pytest.MonkeyPatch()
    patch.setenv("SUTURE_FULLGRAPH", "1")
    config.add_cleanup(patch.undo)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Applies the option early, since a conftest.py may import compiled functions before pytest is configured."""
    if early_config.known_args_namespace.suture_fullgraph:
        _require_fullgraph(early_config)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.suture_fullgraph:  # The hook above is not called when a conftest.py or xdist loads the plugin.
        _require_fullgraph(config)
    if config.option.suture_summary:
        config.pluginmanager.register(_Summary(config), "suture-summary")


@pytest.fixture
def suture_records() -> "Records":
    """Drop all compiled code, and provide assertions on what the test then compiles."""
    from .records import Records

    return Records()


class _Summary:
    """Counts the breaks of a whole run, including those in the workers of pytest-xdist."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._recording: Recording | None = None
        self._counts: Counter[_Site] = Counter()

    def _record_once_imported(self) -> None:
        if self._recording is None and "suture" in sys.modules and "suture._core" in sys.modules:
            from suture._report.recording import Recording

            self._recording = Recording()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._record_once_imported()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._record_once_imported()

    def pytest_sessionfinish(self) -> None:
        self._record_once_imported()
        if self._recording:
            # With an invalid SUTURE_CPU no report can be made, and the failing tests have already said why.
            with contextlib.suppress(sys.modules["suture"].CompileError):
                for item in self._recording.finish().breaks:
                    self._counts[item.filename, item.lineno, item.column, item.code, item.reason] += item.count
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["suture"] = list(self._counts.items())

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._counts.update(dict(getattr(node, "workeroutput", {}).get("suture", ())))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._counts:
            return
        most = self._config.option.suture_summary
        folder = os.path.join(self._config.invocation_params.dir, "")
        terminalreporter.section("suture graph breaks")
        for site, count in sorted(self._counts.items(), key=lambda row: (-row[1], row[0]))[:most]:
            filename, lineno, _, code, reason = site
            times = "once" if count == 1 else f"{count} times"
            terminalreporter.line(f"{filename.removeprefix(folder)}:{lineno}: {code} {reason} ({times})")
        if len(self._counts) > most:
            terminalreporter.line(f"... and {len(self._counts) - most} more, which a larger --suture-summary lists")
        terminalreporter.line("`suture codes CODE` says how to mend a break.")
