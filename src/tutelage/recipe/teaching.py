"""Decides the curriculum and the objective, alike for the command and for a user's own loop."""

from dataclasses import replace
from typing import Any

from tutelage.curriculum.pacing import Temperatures
from tutelage.curriculum.presets import CURRICULA, Curriculum
from tutelage.recipe.auto import FEATURE_WEIGHT, choose_auto, reason_to_learn_alone
from tutelage.recipe.overrides import as_asked
from tutelage.recipe.probes import NOTHING_PROBED, Probes
from tutelage.recipe.recipe import Objective, TeachingRecipe
from tutelage.settings.settings import Settings
from tutelage.teacher.lessons import Lessons

LABELS_ALONE: dict[str, Any] = {"loss": "labels", "feature_weight": 0, "relabel": False}
TEXTBOOK = Objective(
    "kd",
    alpha=0.3,
    feature_weight=FEATURE_WEIGHT,
    relabel=False,
    lift_rare=False,
    smoothing=0,
    balance=0,
)
SMOOTHING = 0.1
"""A pretrained student soon fits its few samples, and would then grow too sure of them."""


def choose_teaching(
    asked: Settings,
    lessons: Lessons | None,
    unlabelled_share: float,
    pretrained: bool,
    epochs: int = 1,
    probes: Probes = NOTHING_PROBED,
) -> TeachingRecipe:
    """What was asked outranks `auto`, which outranks the preset."""
    name, is_auto = asked.curriculum, asked.curriculum == "auto"
    smooths = pretrained and (asked.loss is None or (is_auto and asked.loss == "labels"))
    usual = replace(
        TEXTBOOK, lift_rare=is_auto, smoothing=SMOOTHING * smooths, balance=probes.balance
    )
    if lessons is None or lessons.near_chance:
        why = "there is no teacher" if lessons is None else "the teacher is near chance"
        return _alone(asked, usual, why)
    if asked.loss == "labels":
        return _decided(asked, replace(usual, **LABELS_ALONE), f"{name}, as asked")
    if not is_auto:
        return _decided(asked, usual, f"{name}, as asked")
    wants_teacher = weighs_teacher(asked) or asked.relabel
    if not wants_teacher and (cause := reason_to_learn_alone(lessons, probes.lead)):
        return _alone(asked, usual, cause)
    may_revise = epochs > 1 and asked.revise is not False and not probes.for_texts
    advice = choose_auto(
        lessons,
        unlabelled_share,
        pretrained,
        may_revise,
        probes.lead,
        probes.teacher_looked,
        probes.for_texts,
    )
    chosen = as_asked(advice, asked)
    overruled = [key for key, value in vars(advice).items() if getattr(chosen, key) != value]
    reason = f"auto: {advice.reason}" + f"; but {', '.join(overruled)} as asked" * bool(overruled)
    if unlabelled_share and advice.alpha == chosen.alpha == 1 and not asked.classes:
        reason += ". To leave out what has no label, give --loss labels"
    advised = replace(
        usual, alpha=advice.alpha, feature_weight=advice.feature_weight, relabel=advice.relabel
    )
    objective = as_asked(advised, asked)
    return TeachingRecipe(
        name, curriculum_of(asked, chosen.temperature), chosen.revise, objective, reason
    )


def weighs_teacher(asked: Settings) -> bool:
    """Whether the user gave the teacher a part in the loss, which `auto` then leaves to it."""
    return (
        asked.loss not in (None, "labels") or asked.alpha is not None or bool(asked.feature_weight)
    )


def textbook_teaching(asked: Settings) -> TeachingRecipe:
    """Distillation alone, with each further term only if it is asked for."""
    return replace(
        _decided(asked, replace(TEXTBOOK, feature_weight=0), "as asked"), preset="shuffled"
    )


def _alone(asked: Settings, usual: Objective, why: str) -> TeachingRecipe:
    teaching = _decided(asked, usual, f"{asked.curriculum}: the labels alone, since {why}")
    return replace(teaching, objective=replace(teaching.objective, **LABELS_ALONE))


def _decided(asked: Settings, usual: Objective, reason: str) -> TeachingRecipe:
    objective = as_asked(usual, asked)
    return TeachingRecipe(
        asked.curriculum, curriculum_of(asked), bool(asked.revise), objective, reason
    )


def curriculum_of(asked: Settings, temperature: float | None = None) -> Curriculum:
    """The preset, with what the settings change in it."""
    paced = asked.pacing not in (None, "none")
    preset = CURRICULA.get(asked.curriculum) or Curriculum("cba" if paced else "shuffled")
    if asked.pacing == "none" and preset.pacing:
        preset = Curriculum(schedule=preset.schedule, follows_student=preset.follows_student)
    return preset.adjusted(
        pacing=asked.pacing if paced else None,
        schedule=asked.temperature_schedule,
        pool_start=asked.pool_start,
        pool_full_at=asked.pool_full_at,
        temperatures=Temperatures(
            asked.temperature or temperature or preset.temperatures.base,
            asked.min_temperature or preset.temperatures.lowest,
            asked.max_temperature or preset.temperatures.highest,
        ),
    )
