"""This runs the tests that are marked `own_process` in a second pytest, since they change their process for good.

The marked tests of a module share one child, or one for each argument that the mark is given. The child runs a test
when the parent asks for it, and sends the reports back, so selection, output and pytest-xdist work as usual. To use a
debugger, set SUTURE_TEST_IN_PROCESS=1, and select only tests that can share a process.
"""

import multiprocessing.connection
import os
import subprocess
import sys

import pytest
from _pytest.runner import runtestprotocol

_PARENT = "SUTURE_TEST_PARENT"  # This holds the descriptor of the child's end of the pipe.
_IN_PROCESS = "SUTURE_TEST_IN_PROCESS"
_children = {}


def is_apart():
    return _IN_PROCESS in os.environ


def _start(item):
    ours, theirs = multiprocessing.Pipe()
    with theirs:
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            f"--rootdir={item.config.rootpath}",
            str(item.path),
        ]
        environment = os.environ | {_PARENT: str(theirs.fileno()), _IN_PROCESS: "1", "PYTEST_ADDOPTS": ""}
        child = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()], stdout=subprocess.DEVNULL)
    return child, ours


def _stop(key):
    child, pipe = _children.pop(key)
    pipe.close()
    try:
        return child.wait(30)
    except subprocess.TimeoutExpired:
        child.kill()
        return child.wait()


def _reports_of(item, key):
    if key not in _children:
        _children[key] = _start(item)
    _, pipe = _children[key]
    try:
        pipe.send(item.nodeid)
        return [pytest.TestReport._from_json(report) for report in pipe.recv()]
    except (EOFError, ConnectionError):
        message = f"the test's own process ended with status {_stop(key)}"
        return [pytest.TestReport(item.nodeid, item.location, {}, "failed", message, "call")]


def pytest_runtest_protocol(item, nextitem):
    for key in [key for key in _children if key[0] != item.path]:
        _stop(key)
    if is_apart() or not (mark := item.get_closest_marker("own_process")):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in _reports_of(item, (item.path, mark.args)):
        item.ihook.pytest_runtest_logreport(report=report)
    item.session._setupstate.teardown_exact(nextitem)  # The test before has left the module's fixtures to this one.
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_runtestloop(session):
    if _PARENT not in os.environ:
        return None
    items = {item.nodeid: item for item in session.items}
    with multiprocessing.connection.Connection(int(os.environ.pop(_PARENT))) as pipe:
        while True:
            try:
                item = items[pipe.recv()]
            except EOFError:
                return True
            # Naming the module as the next item keeps its fixtures alive.
            pipe.send([report._to_json() for report in runtestprotocol(item, log=False, nextitem=item.parent)])


def pytest_sessionfinish():
    for key in list(_children):
        _stop(key)
