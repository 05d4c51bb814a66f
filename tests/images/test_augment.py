import numpy as np
import pytest
import torch

from tutelage.images.augment import reoriented, shift, to_input
from tutelage.settings.methods import AUGMENTATIONS, load_method

PIXELS = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype="u1"))
MIRRORED = np.array([False, True])


@pytest.mark.parametrize(
    ("name", "chance"),
    [("none", 0.9), ("nudge", 0.5), ("shift", 0.5), ("crop", 1.0), ("relight", 0.5)],
)
def test_at_its_neutral_setting_an_augmentation_only_mirrors(name, chance):
    found = load_method(AUGMENTATIONS, name, "")(PIXELS, MIRRORED, np.full((2, 6), chance), 32)
    plain = to_input(PIXELS)
    torch.testing.assert_close(found, torch.stack([plain[0], plain[1].flip(2)]), atol=1e-4, rtol=0)
    assert found.is_contiguous(memory_format=torch.channels_last)


def test_a_shift_reflects_at_the_edges():
    found = shift(PIXELS, MIRRORED, np.array([[0, 0.99, 0, 0]] * 2), 32)
    padded = torch.nn.functional.pad(to_input(PIXELS), (2, 2, 2, 2), "reflect")
    assert torch.equal(found[0], padded[0, :, :32, 4:])


def test_only_the_marked_images_are_flipped_or_turned():
    plain = to_input(PIXELS)
    found = reoriented(plain.clone(), MIRRORED, ~MIRRORED)
    assert torch.equal(found[0], plain[0].rot90(1, (1, 2))) and torch.equal(
        found[1], plain[1].flip(1)
    )
