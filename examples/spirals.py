"""Stand-ins for your data and your teacher, shared by the PyTorch and Lightning examples."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import TensorDataset

CLASSES = 3


def spirals(count, seed):
    """Points on three noisy spiral arms, which are hardest to tell apart near the centre."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % CLASSES
    radius = 3 * torch.rand(count, generator=generator)
    angle = radius + 2 * torch.pi * labels / CLASSES
    points = radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1)
    return TensorDataset(points + 0.15 * torch.randn(count, 2, generator=generator), labels)


def network(width):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, width), nn.GELU(), nn.Linear(width, CLASSES))


@cache
def trained_teacher():
    teacher = network(width=128)
    points, labels = spirals(1000, seed=2).tensors
    optimizer = torch.optim.Adam(teacher.parameters(), lr=0.05)
    for _ in range(100):
        optimizer.zero_grad()
        F.cross_entropy(teacher(points), labels).backward()
        optimizer.step()
    return teacher


def accuracy(model):
    points, labels = spirals(1000, seed=1).tensors
    return (model(points).argmax(1) == labels).float().mean().item()
