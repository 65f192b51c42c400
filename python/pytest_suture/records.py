"""Defines the object that the fixture `suture_records` provides."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import suture


def _recompilations(report: suture.Report) -> int:
    """Counts recompilations, including those that the recompile limit has refused."""
    return len(report.recompiles) + sum(item.code == suture.RecompileLimitError.code for item in report.fallbacks)


class Records:
    """Assertions on what has been compiled since the test began, for one compiled function or for all."""

    def __init__(self) -> None:
        suture.reset()

    def report(self, fn: Callable[..., Any] | None = None) -> suture.Report:
        return suture.report(fn)

    def expect(
        self,
        fn: Callable[..., Any] | None = None,
        *,
        regions: int | None = None,
        breaks: int | None = None,
        recompiles: int | None = None,
        fallbacks: int | None = None,
    ) -> None:
        """Fail, and show the report, unless it has the given numbers of records."""
        __tracebackhide__ = True
        counts = {"regions": regions, "breaks": breaks, "recompiles": recompiles, "fallbacks": fallbacks}
        expected = {kind: count for kind, count in counts.items() if count is not None}
        if not expected:
            raise TypeError(f"expect() needs at least one of {', '.join(counts)}")
        report = self.report(fn)
        found = {kind: len(getattr(report, kind)) for kind in expected}
        if wrong := [
            f"{kind}={count}, but found {found[kind]}" for kind, count in expected.items() if count != found[kind]
        ]:
            raise AssertionError(f"expected {'; '.join(wrong)}\n\n{report}")

    @contextlib.contextmanager
    def no_recompiles(self, fn: Callable[..., Any] | None = None) -> Iterator[None]:
        """Fail, and show the failed guards, if code that was already compiled is recompiled inside the block."""
        __tracebackhide__ = True
        before = _recompilations(self.report(fn))
        yield
        report = self.report(fn)
        if added := _recompilations(report) - before:
            raise AssertionError(f"expected no recompiles in the block, but found {added}\n\n{report}")
