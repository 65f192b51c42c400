"""Holds the routines that are traced in place of PyTorch's own, and tells the tracer about PyTorch's builtins."""
