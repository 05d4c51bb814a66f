"""The `auto` curriculum: how far to trust the teacher and the labels, from what the teacher saw."""

from typing import Any

import numpy as np

from tutelage.config.settings import Settings
from tutelage.teacher.lessons import Lessons

FEATURE_WEIGHT = 10.0
NOISY_FEATURE_WEIGHT = 25.0
"""Wrong labels blur the teacher's answers, but not its features."""
TEACHERS_SHARE = 0.5
"""The most of the loss on a labelled image that goes to the teacher's answer."""
SKILL_TO_TRUST = ((0.5, 0.9), (0.0, 1.0))
NOISE_WORTH_RELABELLING = 0.03
TRUST_TO_MEND_LABELS = 0.8
"""Below this, many wrong labels remain, and revision would dwell on them."""
LEAST_EPOCHS_TO_PACE = 3


def choose_auto(lessons: Lessons, unlabelled_share: float, asked: Settings) -> tuple[Settings, str]:
    """Settings, and the reasons for them in one line."""
    epochs = asked.epochs or 1
    classes = lessons.logits.shape[1]
    # With no class large enough to hold out, the teacher is all there is to go by.
    accuracy = 1.0 if lessons.accuracy is None else min(lessons.accuracy / (1 - lessons.noise), 1)
    skill = (classes * accuracy - 1) / (classes - 1)
    trust = round(float(np.interp(skill, *SKILL_TO_TRUST)), 1)
    relabel = lessons.noise > NOISE_WORTH_RELABELLING
    choices: dict[str, Any] = {
        "alpha": round(1 - TEACHERS_SHARE * trust, 2),
        "temperature": 1.0,
        "feature_weight": (NOISY_FEATURE_WEIGHT if relabel else FEATURE_WEIGHT) * trust,
        "relabel": relabel,
        "revise": epochs > 1 and (not relabel or trust >= TRUST_TO_MEND_LABELS),
    }
    known = "is untested" if lessons.accuracy is None else f"is about {accuracy:.0%} right"
    reasons = [f"the teacher {known}, so it gets {trust:.0%} of its full weight"]
    if relabel:
        reasons.append(
            f"about {lessons.noise:.0%} of labels look wrong, so suspects are relabelled"
        )
    else:
        reasons.append("the labels look clean")
    if asked.revise is False:
        del choices["revise"]
    elif choices["revise"]:
        reasons.append("unlearnt images are revised")
    if unlabelled_share and epochs >= LEAST_EPOCHS_TO_PACE:
        start = round(1 - 0.5 * unlabelled_share, 2)
        choices |= {"pacing": "linear", "pool_start": start, "pool_full_at": 0.15}
        reasons.append("unlabelled images join, surest first, in the first 15% of training")
    return Settings(**choices), "; ".join(reasons)
