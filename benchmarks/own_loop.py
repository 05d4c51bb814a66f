"""A plain PyTorch loop against the command, with the same student, optimiser and augmentation.

    python benchmarks/own_loop.py CIFAR10_SAMPLE_FOLDER OUT_FOLDER

30% of the training labels are flipped. Marked lines are the loop's additions.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
import torch
from noisy_labels import write_flipped
from torch.utils.data import TensorDataset

import tutelage
from tutelage._runtime.precision import mixed_precision
from tutelage.images.augment import RANDOM_NUMBERS, shift, to_input
from tutelage.images.square import load_square
from tutelage.models.students import create_student, whiten_patches
from tutelage.models.teachers import load_teacher
from tutelage.process import tune_process
from tutelage.training.optimizers import Optimizers

EPOCHS, BATCH_SIZE, SIDE = 10, 128, 32


def load(rows, split, classes):
    chosen = [(path, label) for path, label, its_split in rows if its_split == split]
    pixels = np.stack([load_square(path, SIDE) for path, _ in chosen])
    return torch.from_numpy(pixels), torch.tensor([classes.index(label) for _, label in chosen])


class Teacher(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.loaded = load_teacher(tutelage.Settings(), SIDE)
        self.network = self.loaded.module

    def forward(self, pixels):
        with mixed_precision(pixels.device):
            return self.network(self.loaded.to_input(pixels.numpy(), pixels.device))


def own_loop(train, test, seed):
    torch.manual_seed(seed)
    rng, student = np.random.default_rng(seed), create_student("tiny", 10, SIDE)
    whiten_patches(student, to_input(train[0][:2000]))
    dataset = TensorDataset(*train)

    lessons = tutelage.teach(Teacher(), dataset, device="cpu")  # +
    loader = tutelage.LessonLoader(
        dataset, lessons, None, BATCH_SIZE, epochs=EPOCHS, seed=seed
    )  # +
    model = tutelage.ProjectedStudent(student, lessons)  # +

    optimizers = Optimizers(model.train().to(memory_format=torch.channels_last), "muon", 0.01)
    for epoch in range(EPOCHS):
        for step, ((pixels, _), lesson) in enumerate(loader, epoch * len(loader)):  # +
            chance = rng.random((len(pixels), RANDOM_NUMBERS))
            with mixed_precision(pixels.device):
                output = model(shift(pixels, chance[:, -1] < 0.5, chance, SIDE))
            lesson.loss(output).backward()  # +
            optimizers.step(step, EPOCHS * len(loader))
    with torch.no_grad():
        return (student.eval()(to_input(test[0])).argmax(1) == test[1]).float().mean().item()


tune_process()
folder, out = map(Path, sys.argv[1:])
rows = write_flipped(folder, out / "noisy.csv", 0.3)
classes = sorted({label for _, label, _ in rows})
train, test = (load(rows, split, classes) for split in ("train", "test"))
options = {"student": "tiny", "epochs": EPOCHS, "val_share": 0, "mirror": True, "device": "cpu"}
found = {"command": [], "own loop": []}
for seed in range(3):
    run = tutelage.distill(out / "noisy.csv", out / str(seed), seed=seed, **options)
    found["command"].append(100 * run.summary["student"]["accuracy"])
    found["own loop"].append(100 * own_loop(train, test, seed))
for name, values in found.items():
    print(f"{name}: {statistics.mean(values):.2f} ± {statistics.stdev(values):.2f}")
