"""The user's examples of none of the classes."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say, say_cases
from tutelage._runtime.ranks import World
from tutelage.data.sources import list_images
from tutelage.errors import UserError
from tutelage.images.colour import Decoding
from tutelage.images.store import Pixels, build_store

FEWEST = 6


@dataclass(frozen=True)
class OtherImages:
    views: dict[int, Pixels]
    rows: np.ndarray
    """Of the distinct images, in an order that follows their content and is as good as random."""
    fingerprint: bytes

    @property
    def held_out(self) -> np.ndarray:
        return self.rows[::3]

    @property
    def trained(self) -> np.ndarray:
        return np.delete(self.rows, np.s_[::3])


def load_others(
    folder: str | Path,
    sides: Iterable[int],
    decoding: Decoding,
    labelled: Set[bytes],
    world: World,
    fewest: int = FEWEST,
) -> OtherImages:
    """Without those whose digests are among the `labelled` images'."""
    files = [str(file) for file in list_images([Path(folder)])]
    store = build_store(files, sides, world, decoding)
    unreadable = [f"{files[row]}: {why}" for row, why in store.unreadable.items()]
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
    return OtherImages(store.views, np.array([row_of[key] for key in keys]), digest(*keys))
