"""Provides the Python function that suture's interpreter calls when it needs a real CPython frame."""


def pause() -> None:
    """Does nothing. Calling any Python function gives signal handlers and other threads their turn."""
