"""config.toml: the file from which --config repeats a run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli_w

from tutelage._runtime.files import write_text
from tutelage.recipe.recipe import Recipe, TeacherChoice
from tutelage.recipe.students import StudentChoice
from tutelage.runs.folder import Run
from tutelage.settings.settings import PATH_SETTINGS, Settings, is_there


def write_config(run: Run, asked: Settings, recipe: Recipe) -> None:
    write_text(run.config, tomli_w.dumps(config_of(asked, recipe)))


def config_of(asked: Settings, recipe: Recipe) -> dict[str, Any]:
    """It leaves nothing open, and its paths hold from any working folder."""
    teaching, curriculum = recipe.teaching, recipe.teaching.curriculum
    alike = {key: value for key, value in vars(recipe).items() if key in Settings.model_fields}
    decided = asdict(teaching.objective) | {
        "teacher": asked.teacher or recipe.teacher.name,
        "teacher_size": recipe.teacher.side,
        "glance_size": recipe.teacher.glance_side,
        "warm_start": recipe.warm_start if asked.from_run else None,
        "image_size": recipe.image_side,
        "start_size": next(stage.image_side for stage in recipe.stages if stage.steps),
        "frozen": recipe.stages[-1].frozen,
        "solve_head": recipe.head.start == "solved",
        "curriculum": teaching.preset,
        "revise": teaching.revise,
        "pacing": curriculum.pacing or "none",
        "pool_start": curriculum.pool_start,
        "pool_full_at": curriculum.pool_full_at,
        "temperature_schedule": curriculum.schedule,
        "temperature": curriculum.temperatures.base,
        "min_temperature": curriculum.temperatures.lowest,
        "max_temperature": curriculum.temperatures.highest,
    }
    places = {key: Path(place) for key in PATH_SETTINGS if (place := getattr(asked, key))}
    absolute = {key: str(place.absolute()) for key, place in places.items() if is_there(place)}
    config = asked.model_dump() | alike | decided | absolute
    return {key: value for key, value in config.items() if value is not None}


def networks_of(config: dict[str, Any]) -> tuple[StudentChoice, TeacherChoice]:
    teacher = TeacherChoice(config["teacher"], config.get("teacher_size"), config["glance_size"])
    return StudentChoice(config["student"], config["image_size"]), teacher
