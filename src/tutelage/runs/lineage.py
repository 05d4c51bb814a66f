"""Which images a run and its ancestors have used, so that a later version is measured fairly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np
import safetensors.numpy

from tutelage._runtime.digests import KEY_BYTES, digest
from tutelage._runtime.files import replacing
from tutelage.data.splits import Splits
from tutelage.runs.folder import Run


@dataclass(frozen=True)
class Lineage:
    """Digests of pixels, by their use."""

    train: frozenset[bytes] = frozenset()
    val: frozenset[bytes] = frozenset()
    test: frozenset[bytes] = frozenset()
    train_paths: frozenset[bytes] = frozenset()
    """Digests of the training images' paths, which still tell a photo that was saved again."""

    def and_then(self, digests: Sequence[bytes], splits: Splits, paths: Iterable[str]) -> "Lineage":
        """With one more run, which trained on these `paths`."""
        train = self.train | {digests[row] for row in splits.train}
        val, test = (
            (earlier | {digests[row] for row in np.flatnonzero(splits.names == name).tolist()})
            - train
            for name, earlier in (("val", self.val), ("test", self.test))
        )
        return Lineage(
            train, val - test, test, self.train_paths | set(map(digest, filter(None, paths)))
        )

    def uses(self, digests: Sequence[bytes], paths: Sequence[str]) -> np.ndarray:
        """The split that each image was in, or an empty name for a new one."""
        known = {key: name for name in ("val", "test", "train") for key in getattr(self, name)}
        by_path = ("train" * (digest(path) in self.train_paths) for path in paths)
        return np.array(list(map(known.get, digests, by_path)), "U5")


def write_ancestry(run: Run, lineage: Lineage) -> None:
    arrays = {
        name: np.frombuffer(b"".join(sorted(keys)), np.uint8).reshape(-1, KEY_BYTES)
        for name, keys in vars(lineage).items()
    }
    with replacing(run.ancestry) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays))


def read_ancestry(run: Run) -> Lineage:
    """That of the runs before this one."""
    if not run.ancestry.exists():
        return Lineage()
    arrays = safetensors.numpy.load(run.ancestry.read_bytes())
    return Lineage(*(frozenset(map(bytes, arrays[it.name])) for it in fields(Lineage)))
