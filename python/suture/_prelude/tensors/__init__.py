"""The routines that are traced in place of PyTorch's own, and what the tracer is told about PyTorch's builtins."""
