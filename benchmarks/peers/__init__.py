"""The contenders on each suite. None imports its library before it runs, so listing them needs only NumPy."""

from benchmarks.peers import arrays, pipelines, tensors
from benchmarks.peers.peer import Peer
from benchmarks.workloads import Suite, Workload

BASELINE = "baseline"  # It runs as "suture" does, but imports another build.

# The first peer of a suite is its reference: it runs the plain function, whose answer the others are held to.
_OWN_PEERS: dict[Suite, dict[str, type[Peer]]] = {
    Suite.NUMPY: {
        "numpy": arrays.NumPy,
        "suture": arrays.Suture,
        "suture-dynamic": arrays.DynamicSuture,
        "numba": arrays.Numba,
        "numba-parallel": arrays.ParallelNumba,
        "jax": arrays.Jax,
        "inductor": arrays.InductorOnPort,
    },
    Suite.TORCH: {"eager": tensors.Eager, "suture": tensors.SutureOnTensors, "inductor": tensors.InductorOnTensors},
    Suite.PIPELINE: {
        "eager": pipelines.EagerStages,
        "suture": pipelines.Pipeline,
        "suture-in-turn": pipelines.CompiledStages,
        "suture-one-thread": pipelines.CompiledStagesOnOneThread,
    },
    Suite.SCALING: {"numpy": arrays.NumPy, "suture": arrays.StartedSuture},
}
PEERS = {suite: peers | {BASELINE: peers["suture"]} for suite, peers in _OWN_PEERS.items()}
PEER_NAMES = list(dict.fromkeys(name for peers in _OWN_PEERS.values() for name in peers))


def peers_of(workload: Workload) -> dict[str, type[Peer]]:
    return {name: peer for name, peer in PEERS[workload.kind.suite].items() if peer.runs(workload)}


def reference_of(workload: Workload) -> str:
    return next(iter(PEERS[workload.kind.suite]))
