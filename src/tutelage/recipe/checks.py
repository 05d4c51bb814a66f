"""What needs a teacher, and which settings contradict each other."""

from tutelage.curriculum.presets import CURRICULA, Curriculum
from tutelage.errors import UserError
from tutelage.recipe.recipe import TeachingRecipe
from tutelage.recipe.teaching import curriculum_of
from tutelage.settings.methods import IMAGE_SCORERS, load_method
from tutelage.settings.settings import Settings


def uses_teacher(teaching: TeachingRecipe, scorer: str) -> bool:
    objective = teaching.objective
    matches = objective.reads_teachers_answers or objective.feature_weight > 0
    return matches or _needs_teachers_scores(teaching.curriculum, scorer)


def _needs_teachers_scores(curriculum: Curriculum, scorer: str) -> bool:
    if not curriculum.reads_difficulty or curriculum.follows_student:
        return False
    return scorer not in IMAGE_SCORERS or load_method(IMAGE_SCORERS, scorer, "scorer").needs_teacher


def check(asked: Settings) -> None:
    """Refuse settings that contradict each other, before any long work."""
    curriculum, preset = curriculum_of(asked), CURRICULA.get(asked.curriculum)
    if asked.revise and preset and preset.order != "shuffled" and not preset.pacing:
        raise UserError(f"--revise would undo the fixed order of --curriculum {asked.curriculum}")
    if asked.warm_start and not asked.from_run:
        raise UserError("--warm-start needs --from, with the run to start from")
    if asked.classes and (asked.teacher == "none" or asked.loss == "labels"):
        raise UserError("--classes needs a teacher; leave out --teacher none and --loss labels")
    if asked.teacher != "none":
        return
    needs_teacher = {
        f"--curriculum {asked.curriculum}": _needs_teachers_scores(curriculum, asked.scorer),
        "--unlabeled": asked.unlabeled,
        f"--loss {asked.loss}": asked.loss not in (None, "labels"),
        "--feature-weight": asked.feature_weight,
        "--relabel": asked.relabel,
    }
    for option, is_set in needs_teacher.items():
        if is_set:
            raise UserError(f"{option} needs a teacher; leave out that or --teacher none")
