"""The tests are one package, so that `tests.numpy` and `tests.torch` cannot be taken for the libraries.

Those folders have no `__init__.py`, so the libraries win even for a process that has this folder on its path.
"""
