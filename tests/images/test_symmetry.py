import numpy as np
import pytest
from samples import prepared_from, scene, write_rows

from tutelage.images.augment import left_to_right
from tutelage.images.symmetry import class_lost_by

LABELS = np.arange(120) % 2


@pytest.mark.parametrize(("axis", "handed"), [(2, True), (1, False)])
def test_left_and_right_are_not_mirrored_but_up_and_down_are(axis, handed):
    pixels = np.random.default_rng(0).integers(100, size=(120, 32, 32, 3), dtype="u1")
    pixels.swapaxes(1, axis)[LABELS == 0, :16] += 100
    pixels.swapaxes(1, axis)[LABELS == 1, 16:] += 100
    assert (class_lost_by(pixels, np.arange(120), LABELS, left_to_right) is not None) == handed


def test_several_shots_of_each_thing_do_not_pass_for_a_left_and_a_right(tmp_path):
    rows = []
    for thing in range(40):
        for shot in range(4):
            file = tmp_path / f"{thing}-{shot}.png"
            scene(thing, 36).crop((shot % 2, shot // 2, 32 + shot % 2, 32 + shot // 2)).save(file)
            rows.append({"path": file, "label": thing % 5, "group": thing})
    _, job = prepared_from(write_rows(tmp_path / "labels.csv", rows), teacher="none")
    assert class_lost_by(job.pixels, job.rows, job.labels, left_to_right) is not None
    assert job.recipe.mirror
