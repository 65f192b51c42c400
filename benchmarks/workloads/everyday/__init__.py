"""Loops as a scientist writes them, with containers, recursion, draws and library calls. None is shaped for suture."""

from benchmarks.workloads.everyday import containers, numerics, recursion, sampling, scans

WORKLOADS = [workload for module in (containers, numerics, recursion, sampling, scans) for workload in module.WORKLOADS]
