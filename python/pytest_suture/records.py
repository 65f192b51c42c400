"""The value of the fixture `suture_records`."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import suture


def _recompilations(report: suture.Report) -> int:
    """A call past the recompile limit needed one too."""
    return len(report.recompiles) + sum(item.code == suture.RecompileLimitError.code for item in report.fallbacks)


class Records:
    """What has been compiled since the test began. Each method covers one compiled function, or all of them."""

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
        """Fails, and shows the report, unless it has these numbers of records."""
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
        """Fails, and shows the guards, if code that was compiled once is compiled again inside the block."""
        __tracebackhide__ = True
        before = _recompilations(self.report(fn))
        yield
        report = self.report(fn)
        if added := _recompilations(report) - before:
            raise AssertionError(f"expected no recompiles in the block, but found {added}\n\n{report}")
