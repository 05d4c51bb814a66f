"""What some entries hold, whichever kind they are of."""

from collections.abc import Iterable, Sequence

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.ranks import World
from tutelage.data.entry import Entry, are_texts
from tutelage.images.colour import Decoding
from tutelage.images.store import Store, build_store


def store_of(
    entries: Sequence[Entry], sides: Iterable[int], world: World, decoding: Decoding | None = None
) -> Store:
    """Unless `decoding` is given, high-depth images are scaled by the training images' range.

    Texts are the same at every side, which for them is a limit on tokens.
    """
    if not are_texts(entries):
        is_training = np.array([entry.split != "test" for entry in entries])
        return build_store([entry.file for entry in entries], sides, world, decoding, is_training)
    texts = np.array([entry.text for entry in entries], object)
    digests = [digest("text", " ".join(text.split()).encode()) for text in texts]
    return Store({}, digests, digests, dict.fromkeys(sides, texts), Decoding(), np.empty((0, 4)))
