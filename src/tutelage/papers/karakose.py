"""Difficulty from a teacher's last two layers (Karakose and Bilgin 2020)."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tutelage._runtime.batching import chunks
from tutelage._runtime.progress import progress
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.curriculum.scorers import label_loss
from tutelage.images.image_set import Dataset
from tutelage.images.store import Pixels
from tutelage.papers.sample_loss import sample_loss
from tutelage.training.checkpoint import Checkpoint

BATCH_SIZE = 100
LEARNING_RATE = 1e-3
LARGEST_SQUARE = 32
"""The dense layer has a unit for each pixel of an image at most this large."""


class DenseTeacher(nn.Module):
    def __init__(self, tail: nn.Module, width: int, side: int, classes: int) -> None:
        super().__init__()
        self.tail = tail
        self.dense = nn.Linear(width, min(side, LARGEST_SQUARE) ** 2)
        self.classifier = nn.Linear(self.dense.out_features, classes)

    def forward(self, frozen_output: Tensor) -> tuple[Tensor, Tensor]:
        penultimate = self.dense(self.tail(frozen_output.float())).relu()
        return self.classifier(penultimate), penultimate


def fit_dense_teacher(
    teacher: DenseTeacher, inputs: Rows, data: Dataset, epochs: int, file: Path, world: World
) -> float:
    """Train on all labelled training images, resuming from `file`. Returns the seconds taken."""
    rows = data.train[data.labels[data.train] >= 0]
    teacher.to(world.device).train()
    trained = [parameter for parameter in teacher.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(trained, LEARNING_RATE, fused=True)
    checkpoint = Checkpoint(file, teacher, [optimizer])
    done, seconds = checkpoint.restore() or (0, 0.0)
    steps = math.ceil(len(rows) / BATCH_SIZE)
    with progress("Training the teacher", epochs * steps, done * steps) as advance:
        for epoch in range(done, epochs):
            began = time.perf_counter()
            for ids in np.array_split(np.random.default_rng(epoch).permutation(rows), steps):
                logits, _ = teacher(torch.from_numpy(inputs[ids]).to(world.device))
                optimizer.zero_grad()
                labels = torch.from_numpy(data.labels[ids]).to(world.device)
                F.cross_entropy(logits, labels).backward()
                optimizer.step()
                advance(1)
            seconds += time.perf_counter() - began
            checkpoint.save((epoch + 1, seconds))
    return seconds


@torch.no_grad()
def score_layers(
    teacher: DenseTeacher, inputs: Rows, pixels: Pixels, data: Dataset, world: World
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The two raw terms for every image, and how well the teacher learnt."""
    teacher.eval()
    parts = []
    for ids in chunks(np.arange(len(inputs)), 256):
        outputs = teacher(torch.from_numpy(inputs[ids]).to(world.device))
        logits, penultimate = (output.cpu() for output in outputs)
        given = torch.from_numpy(data.labels[ids])
        labels = torch.where(given < 0, logits.argmax(1), given)
        images = torch.from_numpy(pixels[ids]).permute(0, 3, 1, 2)
        right = logits.argmax(1) == given
        parts.append((label_loss(logits, labels), sample_loss(images, penultimate), right))
    by_label, by_sample, right = map(torch.cat, zip(*parts, strict=True))
    labelled = data.train[data.labels[data.train] >= 0]
    facts = {
        "train_accuracy": right[labelled].float().mean().item(),
        "accuracy": right[data.held_out].float().mean().item() if len(data.held_out) else None,
        "trained_parameters": sum(p.numel() for p in teacher.parameters() if p.requires_grad),
        "frozen_parameters": sum(p.numel() for p in teacher.parameters() if not p.requires_grad),
    }
    return {"label-loss": by_label, "sample-loss": by_sample}, facts
