"""This keeps the threads of queues from outliving the tests that have started them."""

import threading

import pytest


@pytest.fixture(autouse=True, scope="module")
def idle_workers_end():
    """An idle worker stays for a while, and suture would compile the next tests as for a program with threads."""
    yield
    for thread in threading.enumerate():
        if thread.name == "suture-queue":
            thread.join(10)
