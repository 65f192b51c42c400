"""The error that the benchmark reports without a traceback."""


class BenchmarkError(Exception):
    """A measurement cannot be taken, or would not mean what it claims to."""
