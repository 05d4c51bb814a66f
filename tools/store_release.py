"""Archive what a released Tutelage stores, for the tests that open it in later ones.

    PYTHONPATH=RELEASE/src:RELEASE/tests python tools/store_release.py tests/stored/format-1.tar.xz

The folder that the files were made in is written as `/stored`.
"""

import contextlib
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from samples import write_classes, write_teacher

import tutelage
from tutelage.training.checkpoint import Checkpoint

archive, save = Path(sys.argv[1]).absolute(), Checkpoint.save


def save_and_stop(*arguments):
    save(*arguments)
    raise KeyboardInterrupt


def without_owner(member):
    member.uname = member.gname = ""
    return member


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    write_classes(Path("photos"), 20, size=(18, 18))
    small = {"student": "vanilla", "image_size": 18, "batch_size": 8, "optimizer": "adam"}
    taught = {"teacher": write_teacher(Path("teacher")), "teacher_size": 32}
    tutelage.distill("photos", "run", epochs=6, **small | taught)
    tutelage.score("photos", "teacher/scores.csv", **taught).save("lessons.safetensors")
    alone = small | {"teacher": "none", "epochs": 2}
    tutelage.compare("photos", "comparison", arms="baseline,balanced", seeds=2, workers=1, **alone)
    with mock.patch.object(Checkpoint, "save", save_and_stop), contextlib.suppress(BaseException):
        tutelage.distill("photos", "unfinished", **alone)
    shutil.rmtree("teacher")
    for file in Path().rglob("*"):
        if file.suffix in (".csv", ".json", ".toml"):
            file.write_text(file.read_text().replace(folder, "/stored"))
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(".", filter=without_owner)
