"""The recipes of earlier runs, which recorded less of them or nothing."""

from dataclasses import asdict, replace
from typing import Any

from tutelage._runtime.files import read_json
from tutelage._runtime.progress import say
from tutelage.recipe.recipe import Head, Recipe
from tutelage.recipe.resolve import Findings, resolve
from tutelage.runs.config import networks_of
from tutelage.runs.folder import Run
from tutelage.runs.migrations.configs import VIEWS_OF_EARLIER_RUNS
from tutelage.settings.settings import parse_settings


def whole_recipe(stored: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """With what the second release decided in its code, outside the recipe."""
    student, teacher = networks_of(config)
    head = Head("zero", 2) if student.is_pretrained else Head("random")
    if config["solve_head"]:
        head = Head("solved", 1, 40, 2048) if student.side > 96 else Head("solved", 2, 1, 2048)
    decided: dict[str, Any] = {"teacher": asdict(teacher), "head": asdict(head)}
    decided |= VIEWS_OF_EARLIER_RUNS
    return decided | {"freezes_wide_filters": config["frozen"] > 0} | stored


def lacks_a_recipe(run: Run) -> bool:
    return run.config.exists() and not run.recipe_file.exists()


def recipe_of_arm(arm: Run, findings: Findings) -> Recipe:
    """Its config leaves nothing open, and its reason is in the comparison's own file."""
    recipe = resolve(parse_settings(arm.settings), findings, *networks_of(arm.settings))
    file = arm.path.parents[1] / "compare.json"
    stored = read_json(file)["arms"].get(arm.path.name) if file.exists() else None
    reason = stored["reason"] if stored else recipe.teaching.reason
    return replace(recipe, teaching=replace(recipe.teaching, reason=reason))


def start_again(run: Run) -> None:
    """Training cannot go on from a checkpoint whose recipe is unknown."""
    say(f"An earlier version of Tutelage left {run.path} unfinished. Training starts again.")
    for file in (run.checkpoint, run.summary_file, run.config):
        file.unlink(missing_ok=True)
