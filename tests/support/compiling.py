"""These compile a function, and ask its report what was compiled and what ran."""

import suture

INTERNAL_FAILURE = "B015"


def compile_always(fn=None, options=(), **arguments):
    """This is `suture.compile` that never backs off, since the tests' arrays are too small to pay."""
    return suture.compile(fn, **arguments, options={"back_off": False, **dict(options)})


def runs(fn=None):
    return [region.runs for region in suture.report(fn).regions]


def region_runs(fn=None):
    return sum(region.runs for region in suture.report(fn).regions)


def side_exits(fn):
    return sum(region.side_exits for region in suture.report(fn).regions)


def break_codes(fn=None):
    return [item.code for item in suture.report(fn).breaks]


def assert_no_internal_failure():
    """A failure of the compiler is only a break for users, but it fails a test."""
    reasons = [item.reason for item in suture.report().breaks if item.code == INTERNAL_FAILURE]
    assert not reasons, reasons


def ops(report):
    return [node.op for region in report.regions for node in region.graph.nodes]


def line_of(fn, offset):
    return getattr(fn, "__wrapped__", fn).__code__.co_firstlineno + offset


def assert_stays_native(report):
    assert not report.breaks, report.breaks
    assert "loop" in ops(report)
    assert not any(region.side_exits for region in report.regions)
