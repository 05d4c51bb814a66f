import numpy as np
import pytest

from tutelage.images.symmetry import has_handedness

LABELS = np.arange(120) % 2


@pytest.mark.parametrize(("axis", "handed"), [(2, True), (1, False)])
def test_left_and_right_are_not_mirrored_but_up_and_down_are(axis, handed):
    pixels = np.random.default_rng(0).integers(100, size=(120, 32, 32, 3), dtype="u1")
    pixels.swapaxes(1, axis)[LABELS == 0, :16] += 100
    pixels.swapaxes(1, axis)[LABELS == 1, 16:] += 100
    assert has_handedness(pixels, np.arange(120), LABELS) == handed
