"""A compiled module inside DistributedDataParallel. Each of two ranks runs this file as a script."""

import copy
import os
import subprocess
import sys

import torch
from torch import nn

import suture


def train(model, rank):
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(parallel.parameters(), 0.1)
    for step in range(4):
        optimizer.zero_grad()
        parallel(
            torch.randn(5, 4, generator=torch.Generator().manual_seed(10 * step + rank))
        ).square().mean().backward()
        optimizer.step()
    return parallel.state_dict()


def main(rank, meeting_point):
    torch.distributed.init_process_group("gloo", f"file://{meeting_point}", rank=rank, world_size=2)
    torch.manual_seed(rank)
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))
    compiled = suture.compile(copy.deepcopy(model), fullgraph=True)
    torch.testing.assert_close(train(compiled, rank), train(model, rank))
    print([(region.runs, region.backward_runs) for region in suture.report().regions])
    torch.distributed.destroy_process_group()


def test_two_ranks_train_as_without_suture(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    commands = [[sys.executable, __file__, str(rank), tmp_path / "ranks"] for rank in range(2)]
    ranks = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        assert [rank.communicate(timeout=120)[0].splitlines()[-1] for rank in ranks] == ["[(4, 4)]"] * 2
    finally:
        for rank in ranks:
            rank.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
