"""Small image sets and a small teacher, made on the spot."""

import csv
import struct
import zlib
from itertools import product
from types import SimpleNamespace

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from scipy.ndimage import gaussian_filter

from tutelage import Settings, load_image
from tutelage._runtime.ranks import World
from tutelage.data.sources import read_source
from tutelage.data.splits import Splits
from tutelage.pipeline.decide import findings_of
from tutelage.pipeline.load import list_data, load, tried_out
from tutelage.pipeline.request import Request
from tutelage.pipeline.teach import teach_samples
from tutelage.pipeline.train import make_job
from tutelage.recipe.resolve import resolve
from tutelage.recipe.students import choose_student
from tutelage.teacher.fit import fit_lessons

COLOURS = {"blue": (60, 70, 200), "green": (60, 190, 70), "red": (200, 60, 60)}
CPU = World(torch.device("cpu"))
ARCHITECTURE = "test_resnet"


def write_image(path, colour, seed, size=(32, 32)):
    noise = np.random.default_rng(seed).normal(0, 25, (size[1], size[0], 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((noise + colour).clip(0, 255).astype(np.uint8)).save(path)
    return path


def write_classes(folder, per_class, seed=0, colours=COLOURS, size=(32, 32)):
    for number, (name, colour) in enumerate(colours.items()):
        for index in range(per_class):
            write_image(folder / name / f"{index}.png", colour, [seed, number, index], size)
    return folder


def write_tagged(folder, count=400):
    """Each of three bands has the colour of its tag, or is grey. A fifth is for the test."""
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        marks = dict(zip(COLOURS, rng.random(3) < 0.4, strict=True))
        bands = [COLOURS[name] if is_on else (128,) * 3 for name, is_on in marks.items()]
        colours = np.repeat(rng.permutation(bands), (11, 10, 11), 0)
        file = write_image(folder / f"{number}.png", colours, number)
        label, split = "|".join(filter(marks.get, marks)), "train" if number % 5 else "test"
        rows.append({"path": file, "label": label, "split": split})
    return write_rows(folder / "tags.csv", rows)


def write_garments(folder, side=28, train=40, test=20):
    """Real pictures, from the demo.

    Images of one noise leave batch norm with no variance to measure. A pretrained student then
    fails on noise of any other grain, as resizing or cropping gives, so it is tested on these.
    """
    entries = read_source("demo")
    for label, (split, count) in product(
        ("Bag", "Sneaker", "Trouser"), (("train", train), ("test", test))
    ):
        (own := folder / split / label).mkdir(parents=True)
        chosen = [entry for entry in entries if (entry.label, entry.split) == (label, split)]
        for number, entry in enumerate(chosen[:count]):
            load_image(entry.file).resize((side, side)).save(own / f"{number}.png")
    return folder


def write_teacher(folder, seed=0, architecture=ARCHITECTURE):
    """Random weights are enough to tell colours apart."""
    torch.manual_seed(seed)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{architecture}.safetensors"
    save_file(timm.create_model(architecture).state_dict(), file)
    return file


def read_rows(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write_rows(file, rows):
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return file


def blobs(sizes, spread, seed=0, width=24):
    """Features and labels of Gaussian classes."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = rng.normal(size=(len(sizes), width))
    return np.float32(centres[labels] + spread * rng.normal(size=(len(labels), width))), labels


def prepared_from(folder, **options):
    """What the teacher made of a folder, and the training job that follows from it."""
    asked = Settings(data=folder, **options)
    scorers = [asked.scorer]
    listing = list_data(asked, scorers, CPU)
    student = tried_out(choose_student(asked, listing.image_side), None)
    images, plan = load(Request(asked, None), listing, scorers, [student], None, CPU)
    taught = teach_samples(asked, images, plan, scorers, [student], None, CPU)
    findings = findings_of(asked, student, images, listing.image_side, taught, CPU)
    job = make_job(resolve(asked, findings, student), images, taught, {"val": taught.splits.val})
    return SimpleNamespace(**vars(taught), lessons=taught.lessons, images=images), job


def lessons_for(features, labels, names=None, groups=None, classes=None):
    names = np.full(len(labels), "train") if names is None else np.array(names)
    groups = np.random.default_rng(0).permutation(len(labels)) if groups is None else groups
    splits = Splits(names, labels, groups, np.full(len(labels), -1))
    return fit_lessons(features, splits, classes or labels.max() + 1, CPU.device)


def write_mottled(folder, per_class, seed=0, wrong_share=0.0):
    """Faint class colours under strong blotches, by which a student can memorise a wrong label.

    A file's name starts with its true class.
    """
    rng, names = np.random.default_rng(seed), list(COLOURS)
    for number, (name, colour) in enumerate(COLOURS.items()):
        for index in range(per_class):
            blotches = gaussian_filter(rng.normal(0, 150, (32, 32, 3)), (1, 1, 0), mode="wrap")
            pixels = 128 + 0.45 * (np.array(colour) - 128) + blotches
            is_wrong = index < wrong_share * per_class
            label = names[(number + 1 + index % 2) % 3] if is_wrong else name
            (folder / label).mkdir(parents=True, exist_ok=True)
            image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
            image.save(folder / label / f"{name}-{index}.png")
    return folder


def scene(seed, side=96):
    """A grey picture with detail at every size, as a photo has."""
    rng = np.random.default_rng(seed)
    layers = [gaussian_filter(rng.normal(size=(side, side)), size) for size in (1.5, 4, 12)]
    pixels = 128 + 25 * sum(layer / layer.std() for layer in layers)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert("RGB")


def png(width, height, depth, colour_type, rows):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks
