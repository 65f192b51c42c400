"""The benchmark for PyTorch: fused blocks, single layers and whole models."""
