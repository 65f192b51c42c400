"""What the interpreter needs a frame of CPython's for."""


def pause() -> None:
    """Calling any Python function gives signal handlers and other threads their turn."""
