"""Records PyTorch's operators whole, and runs them in order or through a backend of `torch.compile`.

This serves regions whose tensors are *handles*, which `frontend/tracer/state/handles.h` explains.
"""
