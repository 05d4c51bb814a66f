"""Loads the user's examples of none of the classes."""

from collections.abc import Iterable, Set
from pathlib import Path

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say, say_cases
from tutelage._runtime.ranks import World
from tutelage.data.others import OtherSamples
from tutelage.data.sources import list_unlabelled
from tutelage.errors import UserError
from tutelage.images.colour import Decoding
from tutelage.samples.store import store_of

FEWEST = 6


def load_others(
    folder: str | Path,
    sides: Iterable[int],
    decoding: Decoding,
    labelled: Set[bytes],
    world: World,
    is_text: bool,
    fewest: int = FEWEST,
) -> OtherSamples:
    """Without those whose digests are among the `labelled` images'."""
    entries = list_unlabelled(Path(folder), is_text)
    store = store_of(entries, sides, world, decoding)
    unreadable = [f"{entries[row].path}: {why}" for row, why in store.unreadable.items()]
    say_cases("unreadable and skipped", unreadable)
    row_of = {key: row for row, key in enumerate(store.digests) if key not in labelled}
    if count := len(labelled & set(store.digests)):
        say(f"{count:,} images of --others also have a class in the data, and keep that.")
    if len(row_of) < fewest:
        raise UserError(
            f"--others {folder} has {len(row_of)} different images that are not in the data. "
            f"Give at least {fewest}"
        )
    keys = sorted(row_of)
    return OtherSamples(store.views, np.array([row_of[key] for key in keys]), digest(*keys))
