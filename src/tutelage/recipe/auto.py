"""The `auto` curriculum: how far to trust the teacher and the labels, from what the teacher saw."""

from dataclasses import dataclass

import numpy as np

from tutelage.teacher.lead import Lead
from tutelage.teacher.lessons import Lessons

FEATURE_WEIGHT = 10.0
"""With standardised features, this makes their loss about as large as that of the answers."""
FULL_WEIGHTS = {
    (False, False): (0.5, FEATURE_WEIGHT),
    (False, True): (0.5, 25.0),
    (True, False): (0.3, 2.0),
    (True, True): (0.5, 4.0),
}
"""By whether the student is pretrained and the labels noisy: the teacher's share of a labelled
image's loss, and the weight of its features, which wrong labels do not blur."""
TEXT_WEIGHTS = (0.5, 2.0)
"""The same for texts, whose static student is too small to match the features closely."""
SKILL_TO_TRUST = (0.5, 0.9)
"""Of the way from chance to perfect: where trust starts, and where it is full. A weaker teacher
would hold the student to its own mistakes."""
NOISE_WORTH_RELABELLING = 0.03
"""Below this, a teacher's own mistakes are most of what it would change."""
NOISE_TO_HEED = (0.01, 0.05)
"""Between these shares of wrong labels, the weights move from those for clean ones."""
UNLABELLED_TO_NEED_IT = 0.5
"""From this share of unlabelled images on, the student cannot do without the teacher."""
TRUST_TO_MEND_LABELS = 0.8
"""Below this, many wrong labels remain, and revision would dwell on them."""
LEAD_TO_TRUST = (0.25, 0.45)
"""Of the frozen student's mistakes, how many fewer the teacher must make for trust to start, and
to be full. Training alone mends about a third of them."""


@dataclass(frozen=True)
class Advice:
    """All but the reason are the settings of the same names."""

    alpha: float
    temperature: float
    feature_weight: float
    relabel: bool
    revise: bool
    reason: str


def trust_by_lead(lead: Lead | None) -> float:
    return 1.0 if lead is None else float(np.interp(lead.share(), LEAD_TO_TRUST, (0, 1)))


def need_of_teacher(lessons: Lessons, unlabelled_share: float) -> float:
    """From 0 to 1: how far wrong or missing labels leave a student unable to do without it."""
    noisiness = float(np.interp(_least_noise(lessons), NOISE_TO_HEED, (0, 1)))
    return max(noisiness, min(unlabelled_share / UNLABELLED_TO_NEED_IT, 1))


def reason_to_learn_alone(lessons: Lessons, lead: Lead | None) -> str | None:
    """With no lead and no clusters, the teacher's guesses are no better than the student's first.

    Training on the labels alone improves on those, where training on the guesses would keep them.
    """
    if not (lessons.scattered and lead) or trust_by_lead(lead) or need_of_teacher(lessons, 0):
        return None
    return (
        f"the teacher {_lead_in_words(lead, False)}, and finds no clusters among the unlabelled "
        f"images; {describe_labels(lessons)}. To train on its guesses all the same, give --loss kd"
    )


def _relabels(lessons: Lessons) -> bool:
    return lessons.noise > NOISE_WORTH_RELABELLING and lessons.relabelling_pays


def _least_noise(lessons: Lessons) -> float:
    return lessons.noise if _relabels(lessons) else (lessons.noise_interval or (0,))[0]


def choose_auto(
    lessons: Lessons,
    unlabelled_share: float,
    pretrained: bool = False,
    may_revise: bool = False,
    lead: Lead | None = None,
    has_looked: bool = True,
    for_texts: bool = False,
) -> Advice:
    """The `lead` is the teacher's over this student, if that was measured. Unless it
    `has_looked`, the lessons are the student's own."""
    by_chance = 1 / lessons.logits.shape[1]
    accuracy, finding = _judge_teacher(lessons)
    if lessons.labels.ndim == 2:
        by_chance = min(float((lessons.labels > 0).float().mean()), 0.9)
    relabel, need = _relabels(lessons), need_of_teacher(lessons, unlabelled_share)
    noisiness = need_of_teacher(lessons, 0)
    noisy = _least_noise(lessons) > NOISE_WORTH_RELABELLING
    earned = trust_by_lead(lead)
    if lead and need <= earned:
        finding = _lead_in_words(lead, lessons.labels.ndim == 2)
    elif pretrained and not lead:
        # With no student to set it beside, a teacher that misses the rarer classes counts as weak.
        shortfall = (1 - need) * max(accuracy - (lessons.mean_recall or accuracy), 0)
        if shortfall > 0.01:
            finding += f" ({lessons.mean_recall:.0%} in the average class)"
        accuracy -= shortfall
    skill = float(np.interp((accuracy - by_chance) / (1 - by_chance), SKILL_TO_TRUST, (0, 1)))
    skill = max(skill, for_texts)
    trust = round(skill * max(earned, need), 1) * has_looked
    share, feature_weight = (
        clean + noisiness * (wrong - clean)
        for clean, wrong in zip(
            *(FULL_WEIGHTS[pretrained, it] for it in (False, True)), strict=True
        )
    )
    if for_texts:
        share, feature_weight = TEXT_WEIGHTS
    has_few_wrong = not noisy or (relabel and trust >= TRUST_TO_MEND_LABELS)
    revise = may_revise and not pretrained and has_few_wrong
    verdict = "the student is not taught from it"
    if trust:
        verdict = f"trust in it is {trust:.0%}"
        if need > earned:
            finding += ", and wrong or missing labels need it"
    elif unlabelled_share:
        verdict = "the student learns its guesses only for what has no label"
    reasons = [f"the teacher {finding}, so {verdict}"]
    reasons = reasons if has_looked else ["the teacher saw no image, and is not taught from"]
    reasons.append(describe_labels(lessons))
    if lessons.suspect.any():
        reasons.append("suspects are relabelled" if relabel else "suspects keep their labels")
    if revise:
        reasons.append("unlearnt images are revised")
    return Advice(
        alpha=round(1 - share * trust, 2),
        temperature=1.0,  # The teacher's logits are calibrated, so they need no softening.
        feature_weight=round(feature_weight * trust, 2),
        relabel=relabel,
        revise=revise,
        reason="; ".join(reasons),
    )


def _lead_in_words(lead: Lead, has_tags: bool) -> str:
    if has_tags:
        theirs, ours = (1 - errors / lead.labels for errors in lead[:2])
        return (
            f"alone has a mean average precision of {theirs:.0%} on a sample of {lead.labels:,} "
            f"images, and the untrained student {ours:.0%}"
        )
    return (
        f"alone gets {lead.teachers_errors:,} of a sample of {lead.labels:,} images wrong, "
        f"and the untrained student {lead.students_errors:,}"
    )


def _judge_teacher(lessons: Lessons) -> tuple[float, str]:
    """Its accuracy on true labels, as well as that is known, and the same in words."""
    if lessons.accuracy is None:  # With no class large enough to hold out, it is all there is.
        return 1.0, "could not be tested"
    if lessons.mean_average_precision is not None:
        precision = min(lessons.mean_average_precision / (1 - lessons.noise), 1)
        return precision, f"has a mean average precision of about {precision:.0%}"
    seen = lessons.accuracy if lessons.unseen_accuracy is None else lessons.unseen_accuracy
    accuracy = min(seen / (1 - lessons.noise), 1)
    where = "" if lessons.unseen_accuracy is None else " on images that it has not seen"
    if accuracy - seen > 0.005:
        where += " once wrong labels are allowed for"
    return accuracy, f"is about {accuracy:.0%} right{where}"


def describe_labels(lessons: Lessons) -> str:
    """Labels are called clean only if all were checked and none is suspect."""
    suspects = int(lessons.suspect.sum())
    may_know_them = lessons.unseen_accuracy is not None and not suspects
    if lessons.accuracy is None or lessons.near_chance or may_know_them:
        return "the labels could not be checked"
    low, high = lessons.noise_interval or (lessons.noise, lessons.noise)
    if not (suspects or lessons.unchecked) and high <= NOISE_WORTH_RELABELLING:
        return "the labels look clean"
    share = f"about {lessons.noise:.0%} of labels look wrong ({low:.0%} to {high:.0%})"
    if low and lessons.labels.ndim == 2:
        share = f"about {lessons.noise:.0%} of tags look missing or wrong ({low:.0%} to {high:.0%})"
    elif low == 0 and high >= 0.01:
        share = f"up to {high:.0%} of labels may be wrong"
    elif high < 0.01:
        share = "under 1% of labels look wrong"
    unchecked = f", and {lessons.unchecked:,} could not be checked" if lessons.unchecked else ""
    return f"{share}, with {suspects:,} marked as suspect{unchecked}"
