"""These make threads compete for the GIL."""

import contextlib
import sys
import threading


def together(work, count=3):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@contextlib.contextmanager
def switch_interval(seconds):
    """This sets how long a thread waits before it asks for the GIL."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(seconds)
    try:
        yield
    finally:
        sys.setswitchinterval(before)
