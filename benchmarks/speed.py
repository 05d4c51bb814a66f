"""Speed as ratios, each taken side by side in one run. Use an otherwise idle machine.

python benchmarks/speed.py training CIFAR10_FOLDER
python benchmarks/speed.py teacher FOLDER
python benchmarks/speed.py torchdistill CIFAR10_FOLDER     (pip install torchdistill)
python benchmarks/speed.py plan
python benchmarks/speed.py head
python benchmarks/speed.py latency RUN
"""

import copy
import itertools
import os
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from prepared import WORLD, prepared_job
from torch.utils.data import DataLoader, RandomSampler, Subset
from torchvision import transforms
from torchvision.datasets import ImageFolder

import tutelage
from tutelage._runtime.precision import mixed_precision
from tutelage._runtime.progress import quiet
from tutelage.data.catalogue import list_entries
from tutelage.data.splits import Splits
from tutelage.export.model_file import latency_ms
from tutelage.export.onnx_file import trace
from tutelage.images.store import build_store, typical_side
from tutelage.models.runtime_teacher import sped_up
from tutelage.models.students import create_student
from tutelage.models.teachers import load_teacher
from tutelage.pipeline.train import make_trainer
from tutelage.process import tune_process
from tutelage.teacher.fit import fit_lessons
from tutelage.teacher.outputs import teacher_outputs
from tutelage.teacher.protocol import Samples
from tutelage.training.loop import Record
from tutelage.training.optimizers import Optimizers

DEVICE = WORLD.device

FLIPS = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])

TORCHDISTILL_KD = {
    "student_module_path": ".",
    "student_module_io": "output",
    "teacher_module_path": ".",
    "teacher_module_io": "output",
    "temperature": 3.0,
    "alpha": 0.3,
}
TORCHDISTILL_CONFIG = {
    "num_epochs": 1,
    "train_data_loader": {
        "dataset_id": "train",
        "sampler": {"class_or_func": RandomSampler},
        "kwargs": {"batch_size": 128},
    },
    "teacher": {"requires_grad": False, "forward_proc": "forward_batch_only"},
    "student": {"forward_proc": "forward_batch_only"},
    "optimizer": {"key": "AdamW", "kwargs": {"lr": 0.008}},
    "criterion": {
        "key": "WeightedSumLoss",
        "kwargs": {
            "sub_terms": {
                "kd": {"criterion": {"key": "KDLoss", "kwargs": TORCHDISTILL_KD}, "weight": 1}
            }
        },
    },
}


def seconds(work):
    began = time.perf_counter()
    work()
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - began


def race(count, turns, **contestants):
    """Take turns, so that all meet the same machine, and print each one's median rate."""
    rounds = [{name: seconds(work) for name, work in contestants.items()} for _ in range(turns)]
    for name in contestants:
        rate = count / statistics.median(times[name] for times in rounds)
        ratio = statistics.median(times[name] / times["tutelage"] for times in rounds)
        print(f"{name:28} {rate:10,.1f} a second; tutelage runs at {ratio:.2f} times that")


@contextmanager
def empty_cache():
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, TUTELAGE_CACHE=folder),
    ):
        yield Path(folder)


def training(folder, steps=25):
    *_, job = prepared_job(data=folder, student="tiny", epochs=6)
    recipe, batch_size = job.recipe, job.recipe.batch_size
    student = make_trainer(job, Path("unused"), WORLD)[0]

    def plain_loop(batches, layout=torch.channels_last):
        model = copy.deepcopy(student).to(DEVICE, memory_format=layout).train()
        optimizers = Optimizers(model, recipe.optimizer, recipe.learning_rate)

        def work():
            for number, (images, labels) in enumerate(itertools.islice(batches, steps)):
                with mixed_precision(DEVICE):
                    loss = F.cross_entropy(
                        model(images.to(DEVICE, memory_format=layout)), labels.to(DEVICE)
                    )
                loss.backward()
                optimizers.step(number, steps)

        return work

    def loader(workers):
        images = ImageFolder(Path(folder, "train"), FLIPS)
        return DataLoader(
            images, batch_size, True, num_workers=workers, persistent_workers=workers > 0
        )

    trainer = make_trainer(job, Path("unused"), WORLD)[1]
    all_steps = trainer._steps
    trainer._steps = lambda *where: itertools.islice(all_steps(*where), steps)
    fixed = torch.rand(batch_size, 3, 32, 32).to(DEVICE, memory_format=torch.channels_last)
    answers = torch.randint(10, (batch_size,), device=DEVICE)
    race(
        steps * batch_size,
        turns=13,
        tutelage=lambda: trainer._train_epoch(0, Record(), lambda _: None),
        **{
            "bare step": plain_loop(itertools.repeat((fixed, answers))),
            "ImageFolder": plain_loop(loader(0), torch.contiguous_format),
            "ImageFolder, 2 workers": plain_loop(loader(2), torch.contiguous_format),
            "ImageFolder, channels-last": plain_loop(loader(0)),
        },
    )


def teacher(folder):
    settings = tutelage.Settings(data=folder)
    files = [entry.file for entry in list_entries(settings, with_difficulty=False).entries]
    backbone = load_teacher(settings, typical_side(files))
    quick, side = sped_up(backbone, DEVICE), backbone.stored_side
    batch_size = backbone.batch_size(DEVICE)
    batches = 16 if DEVICE.type == "cpu" else len(files) // batch_size
    files = files[: batches * batch_size]
    images = torch.rand(batch_size, 3, backbone.side, backbone.side, device=DEVICE)

    quick.outputs_of(images)  # Its one export is not timed.

    def whole_pass():
        with empty_cache():
            store = build_store(files, [side], WORLD)
            samples = Samples(
                store.digests, store.views[side].__getitem__, quick.batch_size(DEVICE)
            )
            teacher_outputs(quick, samples, WORLD)

    def bare():
        with torch.no_grad(), mixed_precision(DEVICE):
            for _ in range(batches):
                backbone.module(images)

    race(len(files), turns=7, tutelage=whole_pass, **{"bare forward pass": bare})


def torchdistill(folder, per_class=50, epochs=20):
    """torchdistill runs the teacher at every step. Both are timed on a subset, and scaled."""
    from torchdistill.core.distillation import DistillationBox

    with empty_cache() as scratch:
        for kind in sorted(Path(folder, "train").iterdir()):
            (scratch / "data" / kind.name).mkdir(parents=True)
            for file in sorted(kind.iterdir())[:per_class]:
                (scratch / "data" / kind.name / file.name).symlink_to(file.absolute())
        run = tutelage.distill(scratch / "data", scratch / "run", student="tiny", epochs=epochs)
        spent, counts = run.summary["seconds"], run.summary["counts"]
        ours = spent["load"] + spent["teacher"] + spent["train"]

        backbone = load_teacher(tutelage.Settings(), 32)
        enlarge = torch.nn.Upsample(backbone.side, mode="bicubic")
        big = torch.nn.Sequential(enlarge, backbone.module, torch.nn.Linear(backbone.width, 10))
        images = Subset(ImageFolder(scratch / "data", FLIPS), range(counts["train"]))
        box = DistillationBox(
            big.to(DEVICE),
            create_student("tiny", 10, 32).to(DEVICE),
            {"train": images},
            TORCHDISTILL_CONFIG,
            DEVICE,
            None,
            False,
            1,
        )

        def epoch():
            box.pre_epoch_process(epoch=0)
            for batch, labels, *extra in box.train_data_loader:
                loss = box.forward_process(batch.to(DEVICE), labels.to(DEVICE), *extra)
                box.post_forward_process(loss=loss)

        theirs = epochs * min(seconds(epoch), seconds(epoch))
    print(f"{counts['train']} images, {epochs} epochs: tutelage {ours:.1f} s ({spent})")
    print(f"torchdistill {theirs:.1f} s, from its faster of two epochs: {theirs / ours:.1f} times")


def plan(count=10_000_000):
    rng = np.random.default_rng(0)
    difficulty, labels = rng.random(count), rng.integers(1000, size=count)

    def yardstick():
        torch.randperm(count)
        torch.from_numpy(difficulty).argsort()

    for name in ("easy-to-hard", "cba"):
        print(f"{name}, from building the sampler to its first epoch's ids:")
        race(
            count,
            turns=3,
            tutelage=lambda name=name: tutelage.CurriculumSampler(
                difficulty, labels, name, 10
            ).plan.epoch(5),
            **{"randperm + argsort": yardstick},
        )


def head(count=12_000, classes=2000):
    rng = np.random.default_rng(0)
    labels = np.arange(count) % classes
    features = np.float32(
        rng.normal(size=(classes, 384))[labels] + 3 * rng.normal(size=(count, 384))
    )
    splits = Splits.all_training(labels, np.arange(count))
    spent = seconds(lambda: fit_lessons(features, splits, classes, DEVICE))
    print(
        f"heads, neighbours and review at {classes} classes: {1000 * spent / count:.1f} ms an image"
    )


def latency(folder):
    run = tutelage.Run(Path(folder))
    backbone = load_teacher(tutelage.Settings(**run.settings), 224)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "teacher.onnx")
        trace(backbone.module, backbone.side, file, for_here=True)
        for threads in (1, 2):
            slow, fast = latency_ms(file, threads), latency_ms(run.onnx, threads)
            print(f"{threads} threads: {slow:.1f} ms against {fast:.2f}, {slow / fast:.1f} times")


if __name__ == "__main__":
    benchmarks = {
        work.__name__: work for work in (training, teacher, torchdistill, plan, head, latency)
    }
    tune_process()
    with quiet():
        benchmarks[sys.argv[1]](*sys.argv[2:])
