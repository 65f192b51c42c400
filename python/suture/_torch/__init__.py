"""Holds the part of PyTorch's support that runs as ordinary Python. The traced part is in `_prelude/tensors`.

Importing this package does not import PyTorch, so that `version` can be asked first.
"""
