"""Times suture beside NumPy, Numba, JAX and torch.compile. Run it with `./dev bench`."""
