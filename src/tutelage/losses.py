"""Distillation losses. Each is computed in float32, with the teacher detached.

`labels` holds class indices, negative where a sample is unlabelled, or is None. For several labels
a sample, it is multi-hot, with a row of -1 for an unlabelled one. Each tag is then a question of
its own, and a sample's loss is the sum over its tags.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage.errors import UserError


def even_loss(logits: Tensor, labels: Tensor | None = None) -> Tensor:
    """The cross-entropy with one label that is spread evenly over the classes."""
    if are_tags(labels):
        return cross_entropy(
            logits, torch.full(logits.shape, 1 / logits.shape[1]).to(logits.device)
        ).mean()
    return -class_logits(logits).log_softmax(1).mean()


def are_tags(labels: Tensor | None) -> bool:
    return labels is not None and labels.ndim == 2 and labels.shape[1] > 1


def kd_loss(
    student: Tensor,
    teacher: Tensor,
    labels: Tensor | None = None,
    temperature: float = 3.0,
    alpha: float = 0.3,
) -> Tensor:
    """alpha CE + (1 - alpha) T^2 KL(teacher || student), after Hinton et al. (2015).

    For an unlabelled sample it is the second term at full weight.
    """
    student, teacher = _class_logits(student, teacher)
    divergence = temperature**2 * _kl(student / temperature, teacher / temperature, labels)
    return _blend(student, labels, alpha, divergence)


def standardised_kd_loss(
    student: Tensor,
    teacher: Tensor,
    labels: Tensor | None = None,
    temperature: float = 2.0,
    alpha: float = 0.3,
) -> Tensor:
    """KD between each sample's z-scored logits (Sun et al. 2024)."""
    student, teacher = _class_logits(student, teacher)
    student_z, teacher_z = (F.layer_norm(z, z.shape[1:]) for z in (student, teacher))
    divergence = temperature**2 * _kl(student_z / temperature, teacher_z / temperature, labels)
    return _blend(student, labels, alpha, divergence)


def dkd_loss(
    student: Tensor,
    teacher: Tensor,
    labels: Tensor | None = None,
    temperature: float = 4.0,
    warm_up: float = 1.0,
) -> Tensor:
    """Decoupled KD (Zhao et al. 2022): the label's share and the other classes, weighed apart."""
    student, teacher = _class_logits(student, teacher)
    if are_tags(labels):  # A tag has no other classes, so its own share is all that there is.
        divergence = _kl(student / temperature, teacher / temperature, labels)
        return (cross_entropy(student, labels) + warm_up * temperature**2 * divergence).mean()
    target = teacher.argmax(1)
    if labels is not None:
        target = torch.where(labels < 0, target, labels)
    others = torch.arange(student.shape[1] - 1, device=student.device)
    others = others + (others >= target[:, None])

    def decouple(logits: Tensor) -> tuple[Tensor, Tensor]:
        own, rest = logits.gather(1, target[:, None]), logits.gather(1, others)
        return torch.cat([own, rest.logsumexp(1, keepdim=True)], 1), rest

    student_share, student_rest = decouple(student / temperature)
    teacher_share, teacher_rest = decouple(teacher / temperature)
    divergence = _kl(student_share, teacher_share) + 8 * _kl(student_rest, teacher_rest)
    return (cross_entropy(student, labels) + warm_up * temperature**2 * divergence).mean()


def dist_loss(student: Tensor, teacher: Tensor, labels: Tensor | None = None) -> Tensor:
    """DIST (Huang et al. 2022): match how probabilities correlate, by sample and by class."""
    student, teacher = _class_logits(student, teacher)
    p, q = chances(student, labels), chances(teacher, labels)
    by_sample, by_class = (
        F.cosine_similarity(p - p.mean(dim, True), q - q.mean(dim, True), dim).mean()
        for dim in (1, 0)
    )
    return cross_entropy(student, labels).mean() + 2 * (1 - by_sample) + 2 * (1 - by_class)


def feature_loss(projected: Tensor, teacher_features: Tensor) -> Tensor:
    """Mean squared error from the student's projected features to the teacher's standardised."""
    return F.mse_loss(*_comparable(projected, teacher_features))


def rare_class_handicap(sizes: Tensor) -> Tensor:
    """Added to the logits in training only, so that a rare class has to win by a margin.

    Logit adjustment (Menon et al. 2021), up to a quarter of the median class's size.
    """
    sizes = sizes.float().clamp(min=1)
    return (4 * sizes / sizes.quantile(0.5)).clamp(max=1).log()


def cross_entropy(logits: Tensor, labels: Tensor | None) -> Tensor:
    """One loss a sample, and 0 where there is no label."""
    if labels is None:
        return logits.new_zeros(len(logits), dtype=torch.float32)
    if are_tags(labels):
        logits, tags = _comparable(logits, labels, "the labels")
        each = F.binary_cross_entropy_with_logits(logits, tags.clamp(min=0), reduction="none")
        return (each * (tags >= 0)).sum(1)
    labels = labels.long().clamp(min=-1)
    return F.cross_entropy(class_logits(logits), labels, ignore_index=-1, reduction="none")


def chances(logits: Tensor, labels: Tensor | None) -> Tensor:
    return logits.float().sigmoid() if are_tags(labels) else logits.float().softmax(1)


def is_labelled(labels: Tensor) -> Tensor:
    return (labels[:, 0] if are_tags(labels) else labels) >= 0


def class_logits(logits: Tensor) -> Tensor:
    """One logit a sample is the log-odds of the second of two classes."""
    logits = logits.float()
    if logits.ndim == 1 or logits.shape[1:] == (1,):
        return F.pad(logits.reshape(-1, 1), (1, 0))
    return logits


def _class_logits(student: Tensor, teacher: Tensor) -> tuple[Tensor, Tensor]:
    return _comparable(class_logits(student), class_logits(teacher))


def _comparable(
    student: Tensor, teacher: Tensor, whose: str = "the teacher's"
) -> tuple[Tensor, Tensor]:
    if student.shape != teacher.shape:
        raise UserError(
            f"the student's outputs have shape {tuple(student.shape)}, "
            f"but {whose} have {tuple(teacher.shape)}"
        )
    return student.float(), teacher.detach().to(student.device, torch.float32)


def _kl(student: Tensor, teacher: Tensor, labels: Tensor | None = None) -> Tensor:
    """KL(softmax(teacher) || softmax(student)) for each sample, or its sum over the tags."""
    if are_tags(labels):
        pairs = (class_logits(logits.flatten()) for logits in (student, teacher))
        return _kl(*pairs).view_as(student).sum(1)
    log_q = teacher.log_softmax(1).clamp(min=torch.finfo(teacher.dtype).min / 2)
    return (log_q.exp() * (log_q - student.log_softmax(1))).sum(1)


def _blend(student: Tensor, labels: Tensor | None, alpha: float, divergence: Tensor) -> Tensor:
    if labels is None:
        return divergence.mean()
    weight = alpha * is_labelled(labels).float()
    return (weight * cross_entropy(student, labels) + (1 - weight) * divergence).mean()
