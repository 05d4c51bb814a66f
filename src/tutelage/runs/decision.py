"""What a run records before it trains, and reads back to go on: its recipe and its splits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
import tomli_w
from pydantic import TypeAdapter

from tutelage._runtime.files import read_json, replacing, write_text
from tutelage.data.splits import Splits
from tutelage.recipe.recipe import Recipe
from tutelage.runs.config import write_config
from tutelage.runs.folder import Run
from tutelage.runs.lineage import Lineage, write_ancestry
from tutelage.runs.migrations.recipes import whole_recipe
from tutelage.settings.settings import PATH_SETTINGS, Settings

# The data and the teacher are compared by content, so that their files may move.
NOT_PART_OF_IDENTITY = (
    *PATH_SETTINGS,
    "teacher_architecture",
    "label_column",
    "text_column",
    "device",
)
SPLIT_NAMES = np.array(["test", "train", "val"])


@dataclass(frozen=True)
class Decision:
    """What recipe.json holds."""

    asked: dict[str, Any]
    recipe: Recipe


def claim(
    run: Run,
    asked: Settings,
    recipe: Recipe,
    fingerprints: Mapping[str, str],
    digests: list[bytes],
    splits: Splits,
    ancestry: Lineage | None,
) -> None:
    """The fingerprint marks the folder as ours, and the config as decided."""
    write_text(run.fingerprint, tomli_w.dumps(fingerprints))
    if ancestry:
        write_ancestry(run, ancestry)
    arrays = {
        "digests": np.frombuffer(b"".join(digests), np.uint8).reshape(len(digests), -1),
        "names": SPLIT_NAMES.searchsorted(splits.names).astype(np.uint8),
        "labels": splits.labels,
        "groups": splits.groups,
        "twins": splits.twins,
        **({} if splits.origins is None else {"origins": splits.origins}),
        **({} if splits.tags is None else {"tags": splits.tags}),
    }
    with replacing(run.splits_file) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays))
    decision = Decision(asked.model_dump(exclude=set(NOT_PART_OF_IDENTITY)), recipe)
    write_text(run.recipe_file, TypeAdapter(Decision).dump_json(decision, indent=1).decode())
    write_config(run, asked, recipe)


def stored_decision(run: Run) -> Decision | None:
    if not (run.config.exists() and run.recipe_file.exists()):
        return None
    stored = read_json(run.recipe_file)
    stored["recipe"] = whole_recipe(stored["recipe"], run.settings)
    return TypeAdapter(Decision).validate_python(stored)


def stored_splits(run: Run) -> tuple[list[bytes], Splits] | None:
    """The digests of the run's images, and what each was used for."""
    if not (run.config.exists() and run.splits_file.exists()):
        return None
    arrays = safetensors.numpy.load(run.splits_file.read_bytes())
    digests = [row.tobytes() for row in arrays.pop("digests")]
    return digests, Splits(SPLIT_NAMES[arrays.pop("names")], **arrays)
