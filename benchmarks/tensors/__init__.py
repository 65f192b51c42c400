"""The programs that need PyTorch. `benchmarks.workloads` lists them without importing it."""
