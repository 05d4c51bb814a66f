"""Tutelage's method in a plain PyTorch loop. Marked lines are the additions.

    python examples/pytorch_loop.py
    torchrun --nproc-per-node 2 examples/pytorch_loop.py

Stop it at any time: the same command goes on from the last checkpoint.
"""

import atexit
import os
from pathlib import Path

import torch
import torch.distributed as dist
from spirals import accuracy, network, spirals, trained_teacher
from torch.nn.parallel import DistributedDataParallel

from tutelage import LessonLoader, ProjectedStudent, teach  # + tutelage

EPOCHS = 5


def main(out="runs/pytorch-loop", **options):
    if "RANK" in os.environ and not dist.is_initialized():
        dist.init_process_group("gloo")
        atexit.register(dist.destroy_process_group)
    is_first_rank = os.environ.get("RANK", "0") == "0"
    dataset, teacher, student = spirals(500, seed=0), trained_teacher(), network(width=32)

    lessons = teach(teacher, dataset)  # + tutelage
    loader = LessonLoader(dataset, lessons, batch_size=16, epochs=EPOCHS, **options)  # + tutelage
    learner = ProjectedStudent(student, lessons)  # + tutelage
    model = DistributedDataParallel(learner) if dist.is_initialized() else learner

    optimizer = torch.optim.Adam(learner.parameters(), lr=0.2)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, EPOCHS * len(loader))
    parts = {"learner": learner, "optimizer": optimizer, "schedule": schedule}
    parts["loader"] = loader  # + tutelage
    checkpoint = Path(out, "last.pt")
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    for epoch in range(loader.epoch, EPOCHS):  # + tutelage
        loader.set_epoch(epoch)  # + tutelage
        for (points, _), lesson in loader:  # + tutelage
            loss = lesson.loss(model(points))  # + tutelage
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            if is_first_rank and schedule.last_epoch % 4 == 0:
                scratch = checkpoint.with_suffix(".tmp")
                torch.save({name: part.state_dict() for name, part in parts.items()}, scratch)
                scratch.replace(checkpoint)

    if is_first_rank:
        print(f"teacher {accuracy(teacher):.1%}, student {accuracy(student):.1%}")


if __name__ == "__main__":
    main()
