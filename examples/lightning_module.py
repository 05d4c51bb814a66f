"""A curriculum and annealed distillation in a Lightning module. Marked lines are the additions.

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

from tutelage import CurriculumSampler, teach  # + tutelage
from tutelage.integrations.lightning import SamplerCheckpoint  # + tutelage
from tutelage.integrations.loader import LessonLoader  # + tutelage

EPOCHS = 5


class Student(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = network(width=32)

    def training_step(self, batch):
        (points, _), lesson = batch  # + tutelage
        return lesson.loss(self.network(points))  # + tutelage

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=0.2)
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def main(out="runs/lightning-module", accumulate=1, save_steps=None, **loader_options):
    dataset, student = spirals(500, seed=0), Student()

    lessons = teach(trained_teacher(), dataset)  # + tutelage
    sampler = CurriculumSampler(lessons.difficulty, lessons.labels, epochs=EPOCHS)  # + tutelage
    loader = LessonLoader(dataset, lessons, sampler, batch_size=16, **loader_options)  # + tutelage

    trainer = L.Trainer(
        max_epochs=EPOCHS,
        accumulate_grad_batches=accumulate,
        devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        callbacks=[
            SamplerCheckpoint(sampler),  # + tutelage
            ModelCheckpoint(out, "last", every_n_train_steps=save_steps),
        ],
        logger=False,
    )
    checkpoint = Path(out, "last.ckpt")
    trainer.fit(student, loader, ckpt_path=checkpoint if checkpoint.exists() else None)

    if trainer.is_global_zero:
        print(f"teacher {accuracy(trained_teacher()):.1%}, student {accuracy(student.network):.1%}")


if __name__ == "__main__":
    main()
