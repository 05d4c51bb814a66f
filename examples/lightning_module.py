"""Tutelage's method in a Lightning module. Marked lines are the additions.

    python examples/lightning_module.py
    torchrun --nproc-per-node 2 examples/lightning_module.py

Stop it at any time: the same command goes on from the last checkpoint.
"""

import os
from pathlib import Path

import lightning as L
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from spirals import accuracy, network, spirals, trained_teacher

from tutelage import LessonLoader, ProjectedStudent, teach  # + tutelage
from tutelage.integrations.lightning import SamplerCheckpoint  # + tutelage

EPOCHS = 5


class Student(L.LightningModule):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def training_step(self, batch):
        (points, _), lesson = batch  # + tutelage
        return lesson.loss(self.network(points))  # + tutelage

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=0.2)
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def main(out="runs/lightning-module", accumulate=1, save_steps=None, **options):
    dataset, teacher, small = spirals(500, seed=0), trained_teacher(), network(width=32)

    lessons = teach(teacher, dataset)  # + tutelage
    loader = LessonLoader(dataset, lessons, batch_size=16, epochs=EPOCHS, **options)  # + tutelage
    student = Student(ProjectedStudent(small, lessons))  # + tutelage

    trainer = L.Trainer(
        max_epochs=EPOCHS,
        accumulate_grad_batches=accumulate,
        devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        callbacks=[
            SamplerCheckpoint(loader),  # + tutelage
            ModelCheckpoint(out, "last", every_n_train_steps=save_steps),
        ],
        logger=False,
    )
    checkpoint = Path(out, "last.ckpt")
    trainer.fit(student, loader, ckpt_path=checkpoint if checkpoint.exists() else None)

    if trainer.is_global_zero:
        print(f"teacher {accuracy(teacher):.1%}, student {accuracy(small):.1%}")


if __name__ == "__main__":
    main()
