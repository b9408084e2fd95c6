"""Trains a small network with its parameters and Adam's state sharded over the ranks (ZeRO-3).

It is plain PyTorch, written for Gloo. To run it on both back ends and compare the losses:

    bierlab up leaf-spine:leaves=2,hosts=2,spines=1
    bierlab exec all -- python examples/sharded_training.py
    bierlab exec all --torch bierlab -- python examples/sharded_training.py
    bierlab down
"""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

FEATURES, HIDDEN, BATCH = 32, 256, 64


def train(steps, group=None):
    """Yields each step's loss, averaged over the ranks."""
    rank, ranks = dist.get_rank(group), dist.get_world_size(group)
    torch.manual_seed(rank)
    model = nn.Sequential(nn.Linear(FEATURES, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1))
    weights = padded(parameters_to_vector(model.parameters()).detach(), ranks)
    dist.broadcast(weights, 0, group)
    shard = nn.Parameter(weights.chunk(ranks)[rank].clone())
    shard.grad = torch.empty_like(shard)
    optimiser = torch.optim.Adam([shard], lr=0.01)
    for _ in range(steps):
        dist.all_gather_single(weights, shard.detach(), group)
        vector_to_parameters(weights, model.parameters())
        inputs = torch.randn(BATCH, FEATURES)
        loss = nn.functional.mse_loss(model(inputs), inputs[:, :4].sum(1, keepdim=True).sin())
        gradients = parameters_to_vector(torch.autograd.grad(loss, list(model.parameters())))
        dist.reduce_scatter_single(shard.grad, padded(gradients / ranks, ranks), group=group)
        optimiser.step()
        mean = loss.detach() / ranks
        dist.all_reduce(mean, group=group)
        yield mean.item()


def padded(vector, ranks):
    return nn.functional.pad(vector, (0, -len(vector) % ranks))


if __name__ == "__main__":
    dist.init_process_group("gloo")
    for step, loss in enumerate(train(steps=30), start=1):
        if dist.get_rank() == 0:
            print(f"{dist.get_backend()} step {step:2} loss {loss:.7f}")
    dist.destroy_process_group()
