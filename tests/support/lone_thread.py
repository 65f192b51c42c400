"""This plugin lets each worker of pytest-xdist run its tests in a process that has no other thread.

suture compiles and runs code more cautiously while a second Python thread exists, and a worker always has one, which
listens to the controller. The tests would then never reach what a program with one thread gets. So the worker forks,
the child runs the tests, and the worker passes on their reports. It forks before it collects, since OpenMP does not
survive a fork once it has been used.
"""

import contextlib
import multiprocessing
import os
import warnings

import pytest


def fork_worker(config):
    """This returns in both processes, each of which then has the plugin for its side."""
    worker_end, child_end = multiprocessing.Pipe()
    # The child never touches what the other thread may have locked.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child:
        child_end.close()
        config.pluginmanager.register(_Worker(worker_end, child))
        return
    worker_end.close()
    [link_to_controller] = [x for x in config.pluginmanager.get_plugins() if type(x).__name__ == "WorkerInteractor"]
    config.pluginmanager.unregister(link_to_controller)
    config.pluginmanager.register(_Child(child_end, config))


class _Worker:
    def __init__(self, connection, child):
        self._connection, self._child = connection, child

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item, nextitem):
        hook = item.ihook
        hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        try:
            self._connection.send((item.nodeid, nextitem and nextitem.nodeid))
            reports, caught = self._connection.recv()
        except (EOFError, OSError):
            os._exit(1)  # The controller then names the test that has crashed, and starts another worker.
        for data in reports:
            hook.pytest_runtest_logreport(report=hook.pytest_report_from_serializable(config=item.config, data=data))
        for text, filename, lineno in caught:
            message = warnings.WarningMessage(text, Warning, filename, lineno)
            facts = {"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
            hook.pytest_warning_recorded.call_historic(kwargs=facts)
        hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_sessionfinish(self):
        with contextlib.suppress(OSError):
            self._connection.send(None)
        os.waitpid(self._child, 0)


class _Child:
    def __init__(self, connection, config):
        self._connection, self._config = connection, config
        self._reports, self._caught = [], []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        items = {item.nodeid: item for item in session.items}
        with contextlib.suppress(EOFError):
            while request := self._connection.recv():
                self._reports, self._caught = [], []
                session.config.hook.pytest_runtest_protocol(item=items[request[0]], nextitem=items.get(request[1]))
                self._connection.send((self._reports, self._caught))
        return True

    def pytest_runtest_logreport(self, report):
        self._reports.append(self._config.hook.pytest_report_to_serializable(config=self._config, report=report))

    def pytest_warning_recorded(self, warning_message):
        """A warning goes as text, since its class may not be importable."""
        text = f"{warning_message.category.__name__}: {warning_message.message}"
        self._caught.append((text, warning_message.filename, warning_message.lineno))

    def pytest_unconfigure(self):
        """What is left to clean up belongs to the worker."""
        os._exit(0)
