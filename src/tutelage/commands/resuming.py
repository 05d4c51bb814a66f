"""Going on with what a folder holds, or deciding a recipe and claiming the folder for it."""

from dataclasses import replace
from pathlib import Path

from tutelage._runtime.files import read_json
from tutelage.commands.correcting import latest_corrections
from tutelage.commands.preparation import Inputs, Prepared
from tutelage.commands.sizing import student_within
from tutelage.commands.splitting import format1_splits
from tutelage.config.recipe import Recipe
from tutelage.config.resolve import StudentChoice, choose_student, resolve
from tutelage.config.settings import PATH_SETTINGS, Settings, parse_settings
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.runs import ownership
from tutelage.runs.folder import Run


def fingerprints(inputs: Inputs) -> dict[str, str]:
    teacher = inputs.teacher.identity.hex() if inputs.teacher else "none"
    return {ownership.IMAGES: inputs.images.fingerprint.hex(), ownership.TEACHER: teacher}


def student(run: Run, asked: Settings, image_side: int, classes: list[str]) -> StudentChoice:
    if run.config.exists():
        return choose_student(_stated(run, asked), image_side)
    return student_within(asked, image_side, classes)


def with_teacher_sizes(run: Run, asked: Settings) -> Settings:
    stated = _stated(run, asked)
    return asked.over(Settings(teacher_size=stated.teacher_size, glance_size=stated.glance_size))


def _stated(run: Run, asked: Settings) -> Settings:
    """A run's config leaves nothing open."""
    return parse_settings(run.settings) if run.config.exists() else asked


def earlier_splits(run: Run, inputs: Inputs, out: Path) -> Splits | None:
    """Those of the work in `run`, which must be on these images and this teacher."""
    if not run.config.exists():
        return None
    now = fingerprints(inputs)
    if stored := ownership.stored_splits(run):
        splits = stored[1]
    else:
        splits, now[ownership.IMAGES] = format1_splits(run, inputs.images)
    try:
        ownership.require_same_inputs(run, now, out)
    except UserError as error:
        if inputs.settings.corrections or not (file := latest_corrections(run)):
            raise
        raise UserError(
            f"{error}, and --corrections {file} to keep your corrections",
            retry={**error.retry, "corrections": str(file)},
        ) from None
    return splits


def decide(run: Run, asked: Settings, prepared: Prepared) -> Recipe:
    """The recipe that `run` holds, or else a new one, which it then holds."""
    inputs = prepared.inputs
    if decision := ownership.stored_decision(run):
        # The data may have moved.
        places = inputs.located(asked).model_dump(include=set(PATH_SETTINGS))
        ownership.write_settings(run, parse_settings(run.settings | places))
        return decision.recipe
    stated = _stated(run, asked)
    chosen = choose_student(stated, inputs.image_side)
    if chosen not in inputs.students:  # A size budget chose a smaller one.
        [chosen] = inputs.students
        stated = stated.model_copy(update={"student": chosen.name})
    recipe = resolve(stated, prepared.findings(chosen, ask_handedness=stated.mirror is None))
    if run.config.exists():
        return _with_stored_reason(recipe, run)
    located, digests = inputs.located(asked), inputs.images.digests
    ownership.claim(run, asked, located, recipe, fingerprints(inputs), digests, prepared.splits)
    return recipe


def _with_stored_reason(recipe: Recipe, arm: Run) -> Recipe:
    """An arm with no recipe.json has its reason in the comparison's own file."""
    file = arm.path.parents[1] / "compare.json"
    stored = read_json(file)["arms"].get(arm.path.name) if file.exists() else None
    reason = stored["reason"] if stored else recipe.teaching.reason
    return replace(recipe, teaching=replace(recipe.teaching, reason=reason))
