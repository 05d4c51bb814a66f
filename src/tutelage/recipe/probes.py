"""What quick trials on the untrained student showed, and the views and balance that follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import stdtr
from torch import Tensor
from torch.nn.functional import one_hot

from tutelage.teacher.lead import Lead

USUAL_CROP, GENTLE_CROP = 0.65, 0.88
"""The least share of each side that a crop keeps."""
STEADY_TO_CROP = (0.72, 0.88)
STEADY_TO_REORIENT = (0.74, 0.8)
"""Between these steadinesses, a change comes into full use."""
CHANGES = {
    "crop": "cropped",
    "mirror": "mirrored",
    "flip": "upside down",
    "turn": "given a quarter turn",
}


@dataclass(frozen=True)
class Probes:
    steadiness: Mapping[str, float] = field(default_factory=dict)
    """For each of `CHANGES` that was tried: how much of a head's answers it leaves, up to 1."""
    confusing: Mapping[str, str] = field(default_factory=dict)
    """The changes by which a class is lost, each with such a class."""
    tried_mirror: bool = False
    is_blind: bool = False
    """The heads are near chance, so they cannot show that any change is harmless."""
    balance: float = 0.0
    lead: Lead | None = None
    teacher_looked: bool = True
    for_texts: bool = False
    """Texts have no trials, and their teacher always gets full trust."""

    @property
    def allows_mirror(self) -> bool:
        return not self.is_blind and "mirror" not in self.confusing


NOTHING_PROBED = Probes()


@dataclass(frozen=True)
class Views:
    """The fields are the settings of the same names."""

    least_crop: float
    flip: float
    turn: float


def choose_views(probes: Probes) -> Views:
    steadiness = probes.steadiness.get("crop", 0 if probes.is_blind else 1)
    crop = np.interp(steadiness, STEADY_TO_CROP, (GENTLE_CROP, USUAL_CROP))
    flip, turn = (
        0.0 if name in probes.confusing else share_to_reorient(probes.steadiness.get(name, 0))
        for name in ("flip", "turn")
    )
    return Views(round(float(crop), 2), flip, turn)


def steadiness_of(before: Tensor, after: Tensor, labels: Tensor) -> float:
    """From the logits of some images and of their changed copies.

    It is the less of two figures: the correlation of their probabilities, and the share of the
    right class's lead in the logits that remains.
    """

    def centred(values: Tensor) -> Tensor:
        return values - values.mean(0) - values.mean(1, True) + values.mean()

    first, second = (centred(logits.softmax(1)).flatten() for logits in (before, after))
    had, has = (float(centred(it).gather(1, labels[:, None]).mean()) for it in (before, after))
    kept = has / had if had > 0 else 0
    return round(max(min(float(torch.cosine_similarity(first, second, 0)), kept), 0), 2)


def swapped_class(
    before: Tensor, after: Tensor, labels: Tensor, luck: float = 0.02, reversal: float = 0.1
) -> int | None:
    """A class, if any, that a change makes pass for another. The logits are as for a steadiness.

    The change must turn the gap between the two round, to the share `reversal` of its size: one
    that only blurs a class narrows its gaps. The fall must be beyond `luck`, by a t-test that pairs
    each image with its copy, and so sees a gap that is small beside the images' variety.
    """
    classes = before.shape[1]
    members = one_hot(labels, classes).T.float()
    sizes = members.sum(1, True).clamp(min=1)
    leads = [logits.gather(1, labels[:, None]) - logits for logits in (before, after)]
    had, has = (members @ lead / sizes for lead in leads)
    doubt = members @ (leads[0] - leads[1] - (had - has)[labels]).square() / (sizes * (sizes - 1))
    gap, left, error = had + had.T, has + has.T, (doubt + doubt.T).sqrt()
    first, second = (left < -reversal * gap.clamp(min=0)).nonzero().T
    freedom = (sizes[first, 0] + sizes[second, 0] - 2).numpy()
    # Each class has about one rival that is close enough to change places with it by chance.
    is_sure = stdtr(freedom, ((left - gap) / error)[first, second].numpy()) < luck / classes
    return next(iter(first[is_sure].tolist()), None)


def share_to_reorient(steadiness: float) -> float:
    return round(float(np.interp(steadiness, STEADY_TO_REORIENT, (0, 0.5))), 1)


def affordable_balance(logits: Tensor, sizes: Tensor, most_loss: float = 0.005) -> float:
    """The balance with the best mean recall that costs at most `most_loss` of accuracy.

    Both are expected values under the calibrated `logits`, which vary far less than counts do.
    Mean recall must gain more than that limit, or it is not worth changing what is maximised.
    """
    chances, shift = logits.softmax(1), sizes.clamp(min=1).log()
    shares = chances.mean(0)
    weights = torch.stack([torch.ones_like(shares), 1 / (len(shares) * shares + 1e-9)])

    def figures(balance: float) -> Tensor:
        answers = (logits - balance * shift).argmax(1)
        return (weights[:, answers] * chances[torch.arange(len(answers)), answers]).mean(1)

    unbalanced = figures(0)
    changes = {step / 10: (figures(step / 10) - unbalanced).tolist() for step in range(11)}
    gains = {it: recall for it, (accuracy, recall) in changes.items() if accuracy >= -most_loss}
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] > most_loss else 0.0


def in_words(probes: Probes, views: Views) -> tuple[str, ...]:
    outcomes = {
        "crop": f"a crop keeps at least {views.least_crop:.0%} of each side "
        f"(--least-crop {views.least_crop})",
        "mirror": "no image is shown that way (--no-mirror)",
        "flip": _shown_so("flip", views.flip),
        "turn": _shown_so("turn", views.turn),
    }
    findings = {
        name: f"{'' if name == 'crop' or getattr(views, name) else 'only '}{steadiness:.0%} "
        "of what tells the classes apart remains"
        for name, steadiness in probes.steadiness.items()
    } | {name: f"{lost!r} may pass for another class" for name, lost in probes.confusing.items()}
    sentences = [
        f"When images are {how}, {findings[name]}, so {outcomes[name]}."
        for name, how in CHANGES.items()
        if name in findings
    ]
    if probes.is_blind:
        sentences.append(
            "The untrained student cannot tell the classes apart, so no change to the images "
            "was found harmless."
            + " If left and right do not matter, give --mirror."
            * probes.tried_mirror
        )
    elif probes.tried_mirror and probes.allows_mirror:
        sentences.append(
            "Half of the images are shown mirrored, since no class was seen to suffer. "
            "If left and right tell your classes apart, give --no-mirror."
        )
    if probes.balance:
        sentences.append(
            f"Rare classes are favoured with --balance {probes.balance}, which should cost under "
            "half a point of accuracy. Give 0 for accuracy alone, or 1 to count all classes alike."
        )
    return tuple(sentences)


def _shown_so(option: str, share: float) -> str:
    return (
        f"{share:.0%} are" if share else "no image is"
    ) + f" shown that way (--{option} {share:g})"
