"""Labels from names, and from a few labels, where the classes' sizes run from 1:1 to 20:1.

    python benchmarks/class_sizes.py DATA OUT_FOLDER CLASSES [--each 30] [--large NAME=COUNT...]

CLASSES is as for --classes. Both teachers see one pool of training images, from which every case
is drawn. Taught labels are set against SigLIP's plain answers, and self-training against the plain
head. `--named` lowers how many images SigLIP labels at first, so that most labels are spread, as in
a larger set. Cases that OUT_FOLDER already holds are not run again.
"""

import argparse
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from noisy_labels import write_manifest

from tutelage import Settings
from tutelage._runtime.progress import quiet
from tutelage._runtime.ranks import World
from tutelage.data.class_names import read_class_names
from tutelage.data.sources import read_source
from tutelage.data.splits import Splits
from tutelage.images.store import DecodedOnDemand
from tutelage.pipeline import class_names
from tutelage.pipeline.load import list_data, load
from tutelage.pipeline.request import Request
from tutelage.process import tune_process
from tutelage.recipe.teachers import FEWEST_NAMED
from tutelage.teacher import fit
from tutelage.teacher.outputs import teacher_outputs
from tutelage.teacher.protocol import FEATURES, Samples
from tutelage.teacher.readable_names import unread_classes
from tutelage.teacher.spreading import Named, left_in_doubt, spread_lessons

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("out", type=Path)
parser.add_argument("classes")
parser.add_argument("--each", type=int, default=30)
parser.add_argument("--large", nargs="*", default=[])
parser.add_argument("--named", type=int, nargs="*", default=[FEWEST_NAMED, 60])
parser.add_argument("--labels", type=int, default=4, help="a class, for self-training")
parser.add_argument("--draws", type=int, default=5)
options = parser.parse_args()
CPU = World(torch.device("cpu"))


def look_at_the_pool():
    """Its true labels, the usual teacher's features, SigLIP's fits and the classes' words."""
    train = [entry for entry in read_source(options.data) if entry.split == "train"]
    train = [train[row] for row in np.random.default_rng(0).permutation(len(train))]
    large, labels = dict(pair.split("=") for pair in options.large), {}
    for name in read_class_names(options.classes):
        files = [entry.file for entry in train if entry.label == name]
        labels |= dict.fromkeys(files[: int(large.get(name, options.each))], name)
    write_manifest(pool := options.out / "pool.csv", [(file, "", "train") for file in labels])
    asked = Settings(data=pool, classes=options.classes)
    images, plan = load(Request(asked, None), list_data(asked, [], CPU), [], [], None, CPU)
    slow = plan.text_teacher
    files = [entry.file for entry in images.entries]

    def features(teacher, pixels):
        samples = Samples(images.digests, pixels.__getitem__, teacher.batch_size(CPU.device))
        return teacher_outputs(teacher, samples, CPU)[FEATURES][:]

    seen = features(
        slow.image_encoder, DecodedOnDemand(files, slow.image_encoder.side, images.decoding)
    )
    return (
        np.array([images.classes.index(labels[file]) for file in files]),
        features(plan.teacher, images.views[plan.teacher.stored_side]),
        slow.fits(torch.tensor(seen)),
        slow.words,
    )


def cases(rng):
    """The size of each class, from the largest to the rarest."""
    sizes = np.bincount(truth)
    first = rng.choice(np.flatnonzero(sizes >= sizes.max() / 2))
    others = rng.permutation(np.delete(np.arange(len(sizes)), first))
    order, most, each = [first, *others], sizes[first], sizes.min()
    shapes = {
        "equal": [each] * len(order),
        "one rare": [each] * len(others) + [2],
        "one absent": [each] * len(others) + [0],
        "one dominant": [most] + [most / 20] * len(others),
        "long tail": np.geomspace(most, most / 20, len(order)),
        "two, 1:1": [each, each],
        "two, 5:1": [most, most / 5],
        "two, 20:1": [most, most / 20],
        "two, one absent": [most, 0],
    }
    for shape, counts in shapes.items():
        chosen = order[: len(counts)]
        rows = [
            rng.permutation(np.flatnonzero(truth == number))[: int(np.ceil(count))]
            for number, count in zip(chosen, counts, strict=True)
        ]
        yield shape, chosen, rows


def compared(plain, taught, right):
    """For the plain answers and the taught ones. The rare class is the last."""
    return {
        "images": len(right),
        "accuracy": [100 * (found == right).mean() for found in (plain, taught)],
        "rare": int((right == right[-1]).sum()),
        "called rare": [int((found == right[-1]).sum()) for found in (plain, taught)],
        "rare found": [int((it[right == right[-1]] == right[-1]).sum()) for it in (plain, taught)],
    }


def by_names(chosen, rows, right, count):
    raw, own = quick[rows], fits[rows][:, chosen]
    splits = Splits.all_training(np.full(len(rows), -1), np.arange(len(rows)))
    with patch.object(class_names, "images_to_name", lambda _: count):
        seen = class_names.first_to_name(raw, splits, len(chosen))
    if unread_classes(own[seen], [words[number] for number in chosen]):
        return {"refused": True}
    named = Named(torch.tensor(seen), own[seen])
    while more := left_in_doubt(raw, splits, named, CPU.device):
        named = named.and_also(more, own[more])
    taught = spread_lessons(raw, splits, named, CPU.device).suggested.numpy()
    return compared(own.argmax(1).numpy(), taught, right) | {"seen": len(named.rows)}


def by_few_labels(chosen, rows, right, rng):
    """The labelled images are further ones, or else are taken from the case."""
    spare = rng.permutation(len(truth))
    spare = spare[np.isin(spare, rows).argsort(kind="stable")]
    known = np.concatenate([spare[truth[spare] == it][: options.labels] for it in chosen])
    rows, right = (some[~np.isin(rows, known)] for some in (rows, right))
    labels = np.r_[np.full(len(rows), -1), np.repeat(np.arange(len(chosen)), options.labels)]
    splits = Splits.all_training(labels, rng.permutation(len(labels)))

    def answers():
        lessons = fit.fit_lessons(quick[np.r_[rows, known]], splits, len(chosen), CPU.device)
        return lessons.suggested.numpy()[: len(rows)]

    with patch.object(fit, "with_self_training", lambda logits, *_: (logits, False)):
        plain = answers()
    return compared(plain, answers(), right)


def say_summary(way, results):
    found = {case: it for case, it in results.items() if "refused" not in it}
    print(f"{way}: {len(results)} cases, {len(results) - len(found)} refused")
    if not found:
        return
    plain, taught = np.array([it["accuracy"] for it in found.values()]).T
    lost = sum(it["rare found"][0] > 0 == it["rare found"][1] for it in found.values())
    print(f"  plain {plain.mean():.1f}, taught {taught.mean():.1f}, rare class lost in {lost}")
    for (case, it), change in zip(found.items(), taught - plain, strict=True):
        if change < -2:
            print(f"  {case}: {change:+.1f} on {it['images']} images")


tune_process()
file = options.out / "results.json"
results = json.loads(file.read_text()) if file.exists() else {}
with quiet():
    truth, quick, fits, words = look_at_the_pool()
    for draw in range(options.draws):
        for shape, chosen, by_class in cases(np.random.default_rng(draw)):
            right = np.repeat(np.arange(len(chosen)), [len(rows) for rows in by_class])
            case, rows = f"{shape}, draw {draw}", np.concatenate(by_class)
            for count in options.named:
                if case not in (done := results.setdefault(f"names, {count} at first", {})):
                    done[case] = by_names(chosen, rows, right, count)
            if case not in (done := results.setdefault(f"{options.labels} labels a class", {})):
                done[case] = by_few_labels(chosen, rows, right, np.random.default_rng(draw))
            file.with_suffix(".part").write_text(json.dumps(results))
            file.with_suffix(".part").replace(file)
for way, found in results.items():
    say_summary(way, found)
