"""What a comparison runs: arms and seeds, from a recipe, a config file and options."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tutelage.curriculum.arrays import look_up
from tutelage.curriculum.presets import CURRICULA
from tutelage.errors import UserError
from tutelage.pipeline.request import read_config
from tutelage.recipe.teaching import LABELS_ALONE
from tutelage.settings.settings import Settings, parse_settings

RECIPES: dict[str, dict[str, Any]] = {
    "karakose2020": {
        "arms": ["shuffled", "ascending", "descending", "cba", "cbd", "balanced"],
        "seeds": 10,
        "teacher": "legacy_xception",
        "scorer": "karakose",
        "student": "vanilla",
        "loss": "labels",
        "feature_weight": 0,
        "epochs": 7,
        "val_share": 0,
        "batch_size": 100,
        "optimizer": "adam",
        "learning_rate": 0.001,
        "augment": "none",
    }
}
DEFAULTS: dict[str, Any] = {"arms": ["baseline", "shuffled", "auto"], "seeds": 3}
BASELINE: dict[str, Any] = {"curriculum": "auto"} | LABELS_ALONE
"""The default recipe with all that needs no teacher, so that a gain over it is the teacher's."""
PRESETS = {"baseline": BASELINE} | {name: {"curriculum": name} for name in ("auto", *CURRICULA)}
SHARED_BY_ALL_ARMS = (
    "data", "root", "label_column", "test", "unlabeled", "val_share", "seed", "device",
    "image_size", "teacher", "teacher_architecture", "teacher_size", "teacher_blocks",
    "teacher_epochs", "glance_size", "effort", "corrections", "classes", "text_teacher", "others",
    "from_run", "multi_label", "text_column",
)  # fmt: skip


@dataclass(frozen=True)
class Experiment:
    shared: Settings
    arms: dict[str, Settings]
    reference: str
    seeds: list[int]


def plan_experiment(
    options: Mapping[str, Any],
    config: str | Path | None = None,
    recipe: str | None = None,
    arms: str | Sequence[str] | None = None,
    seeds: int | None = None,
    reference: str | None = None,
) -> Experiment:
    """Options override the config file, and the file overrides the recipe."""
    from_file = read_config(config)
    tables = from_file.get("arms") if isinstance(from_file.get("arms"), dict) else None
    recipe = recipe or from_file.get("recipe")
    from_file.pop("recipe", None)
    stated = {"arms": arms, "seeds": seeds, "reference": reference}
    values = DEFAULTS | (look_up(RECIPES, recipe, "--recipe") if recipe else {}) | from_file
    values |= {key: value for key, value in stated.items() if value is not None}
    names, count = _names(values.pop("arms")), values.pop("seeds")
    reference = values.pop("reference", None) or _default_reference(names)
    if reference not in names:
        raise UserError(f"--reference {reference} is not among the arms: {', '.join(names)}")
    if not isinstance(count, int) or count < 1:
        raise UserError(f"--seeds must be a whole number of at least 1, not {count!r}")
    shared = parse_settings(values, f"{config}: ").given() | parse_settings(options).given()
    if "curriculum" in shared:
        raise UserError("a comparison takes its curricula from --arms, not from --curriculum")
    settings = parse_settings(shared)
    if settings.from_run:
        raise UserError("a comparison cannot start --from a run; use `evaluate --against`")
    return Experiment(
        settings,
        {name: _arm(name, shared, tables or {}) for name in names},
        reference,
        list(range(settings.seed, settings.seed + count)),
    )


def _names(arms: Any) -> list[str]:
    listed = arms.split(",") if isinstance(arms, str) else arms
    if not isinstance(listed, list | tuple | dict):
        raise UserError(f"arms must be a list of names or a set of tables, not {arms!r}")
    names = list(dict.fromkeys(filter(None, (str(name).strip() for name in listed))))
    if not names:
        raise UserError("--arms names no arm; try --arms baseline,auto")
    return names


def _default_reference(names: list[str]) -> str:
    return next((name for name in ("baseline", "shuffled") if name in names), names[0])


def _arm(name: str, shared: dict[str, Any], tables: dict[str, Any]) -> Settings:
    if not re.fullmatch(r"\w[\w .+=-]*", name):
        raise UserError(f"arm {name!r}: a name may hold letters, digits, spaces and . + = - _")
    table = tables[name] if name in tables else look_up(PRESETS | tables, name, "arm")
    if not isinstance(table, dict):
        raise UserError(f"arms.{name} in the config file must be a table of settings")
    own = PRESETS.get(name, {}) | table
    if own.get("teacher") == "none":
        own = BASELINE | {key: value for key, value in own.items() if key != "teacher"}
    if clash := [key for key in SHARED_BY_ALL_ARMS if key in own]:
        raise UserError(f"arm {name} sets {clash[0]}, which all arms must share; move it up")
    # A shared --pacing changes the paced arms. It must not pace their unpaced controls.
    preset = CURRICULA.get(own.get("curriculum", "auto"))
    if preset is None or preset.pacing is None:
        shared = {key: value for key, value in shared.items() if key != "pacing"}
    return parse_settings(shared | own, f"arm {name}: ")
