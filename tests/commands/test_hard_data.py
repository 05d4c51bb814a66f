"""Data on which the labels alone fail, so that a broken objective does too."""

from pathlib import Path

import numpy as np
import pytest
from samples import write_mottled

import tutelage


@pytest.fixture(scope="module")
def accuracy_with(quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mottled")
    write_mottled(folder / "train", 80, wrong_share=0.35)
    write_mottled(folder / "test", 60, seed=1)

    def accuracy(**options):
        """Against the true classes of the training images, a third of whose labels are wrong."""
        out = tmp_path_factory.mktemp("run")
        run = tutelage.distill(folder, out, **quick | {"epochs": 12, "augment": "none"} | options)
        found = tutelage.predict(run, folder / "train")
        return np.mean([Path(path).name.startswith(label) for path, label, _ in found])

    return accuracy


def test_the_labels_alone_are_memorised_mistakes_and_all(accuracy_with):
    assert accuracy_with(teacher="none", teacher_size=None) < 0.75


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 1, "feature_weight": 0},
        {"alpha": 0, "feature_weight": 0, "relabel": False},
    ],
    ids=["auto", "relabelling alone", "the teacher's answers alone"],
)
def test_the_teacher_overcomes_them(accuracy_with, options):
    assert accuracy_with(**options) > 0.85
