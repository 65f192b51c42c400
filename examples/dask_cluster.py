"""Runs a compiled function on the blocks of a Dask array, in worker processes. It needs `dask[array,distributed]`."""

import dask.array
import numpy as np
from dask.distributed import Client, LocalCluster

import suture


@suture.compile(fullgraph=True)
def softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def describe_worker() -> str:
    regions = suture.report().regions
    return f"threads: {suture.get_num_threads()}, compiled runs: {sum(region.runs for region in regions)}"


def main() -> None:
    data = np.random.default_rng(0).standard_normal((4096, 256))
    # Dask sets OMP_NUM_THREADS=1 in its workers, and suture obeys it, so the cluster has one thread for each task.
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        blocks = dask.array.from_array(data, chunks=(256, -1))
        result = blocks.map_blocks(softmax, meta=np.empty((0, 0))).compute()
        print(*client.run(describe_worker).values(), sep="\n")
    print(f"same as NumPy: {np.allclose(result, softmax.__wrapped__(data), rtol=1e-12, atol=0)}")


if __name__ == "__main__":
    main()
