"""What summary.json, gallery.json and compare.json hold, and what `evaluate` finds."""

from typing import Any, NotRequired, TypedDict

FORMAT = 1
"""Keys may be added within a format; `runs.format1` fills them in for older folders."""


class Counts(TypedDict):
    train: int
    val: int
    test: int
    unlabeled: int
    skipped: int
    duplicates: int
    suspects: int


class ScoringTeacher(TypedDict):
    train_accuracy: float
    accuracy: float | None
    trained_parameters: int
    frozen_parameters: int
    epochs: int
    seconds: float


class ModelFigures(TypedDict, total=False):
    name: str
    image_size: int
    accuracy: float | None
    """None for the teacher of a run that had none, which then has only its name besides."""
    agreement: float
    """With the teacher, in place of `accuracy`, if the held-out images are model-labelled."""
    interval: tuple[float, float]
    recall: list[float | None]
    precision: list[float | None]
    mean_recall: float
    parameters: int
    bytes: int
    latency_ms: float | None


class TeacherFigures(ModelFigures, total=False):
    glance_size: int
    close_looks: int
    """Both only if it glanced first: at which side, and how many images it then saw at its own."""
    out_of_fold_accuracy: float | None
    near_chance: bool
    label_noise: float
    label_noise_interval: tuple[float, float] | None
    unseen_accuracy: float | None
    scoring_teacher: ScoringTeacher | None


class Threshold(TypedDict):
    at_least: float
    answered: float
    accuracy: float


class Confidence(TypedDict):
    is_calibrated: bool
    calibration_error: float
    thresholds: list[Threshold]
    recommended: float | None
    unfamiliar_above: float


class CurriculumTrace(TypedDict):
    reason: str
    pool: list[float]
    temperature: list[float]
    image_side: list[int]
    feature_weight: list[float]
    stages: list[dict[str, Any]]


class ClassCounts(TypedDict):
    train: list[int]
    held_out: list[int]


class Summary(TypedDict):
    format: int
    classes: list[str]
    counts: Counts
    held_out: str
    held_out_groups: int
    teacher: TeacherFigures
    student: ModelFigures
    confidence: NotRequired[Confidence]
    int8: NotRequired[ModelFigures]
    steps: int
    train_images_per_second: float
    seconds: dict[str, float]
    device: str
    processes: int
    curriculum: CurriculumTrace
    history: list[dict[str, float]]
    class_counts: ClassCounts
    confusions: list[list[int]]
    skipped: dict[str, str]
    duplicates: dict[str, str]
    conflicts: dict[str, list[str]]
    deep_range: tuple[float, float] | None


class Card(TypedDict):
    name: str
    webp: str


class SuspectCard(Card):
    given: int
    suggested: int
    suspicion: float


class MistakeCard(Card):
    label: int
    answer: int
    confidence: float


Examples = TypedDict("Examples", {"class": int, "easiest": list[Card], "hardest": list[Card]})


class Gallery(TypedDict):
    """Its names lack the folders above the data, since a report gets sent to other people."""

    examples: list[Examples]
    suspects: list[SuspectCard]
    mistakes: list[MistakeCard]
    skipped: list[tuple[str, str]]
    duplicates: list[tuple[str, str]]
    conflicts: list[tuple[str, str]]


class Difference(TypedDict):
    """An arm's accuracy minus the reference's, paired by seed."""

    mean: float
    interval: tuple[float, float] | None
    verdict: str
    seeds_needed: int | None
    """To detect a true difference of this size. None if settled, or if no count would do."""


class Arm(TypedDict):
    accuracy: list[float]
    mean: float
    spread: float | None
    steps: int
    train_seconds: float
    uses_teacher: bool
    reason: str
    settings: dict[str, Any]
    curves: dict[str, list[list[float]]]
    difference: NotRequired[Difference]


class Comparison(TypedDict):
    format: int
    held_out: str
    counts: Counts
    seeds: list[int]
    reference: str
    teacher: TeacherFigures
    device: str
    seconds: dict[str, float]
    arms: dict[str, Arm]


class ClassFigures(TypedDict):
    count: int
    precision: float | None
    recall: float | None


class Mistake(TypedDict):
    path: str
    label: str
    answer: str
    confidence: float


class Evaluation(TypedDict):
    accuracy: float
    interval: tuple[float, float]
    count: int
    mean_recall: float
    calibration_error: float
    classes: dict[str, ClassFigures]
    confusions: list[tuple[str, str, int]]
    mistakes: list[Mistake]
    unknown_classes: dict[str, int]
    """The images of each class that the model lacks. They are not in `count`."""
    trained_on: list[str] | None
    """None if that cannot be known."""
    unseen_accuracy: float | None
    """Without the images that were trained on, if there are both kinds."""
