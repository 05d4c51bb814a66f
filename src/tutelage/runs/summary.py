"""What summary.json, gallery.json and compare.json hold, and what `evaluate` finds."""

from typing import Any, NotRequired, TypedDict

FORMAT = 1
"""Keys may be added within a format; `runs.migrations` fills them in for older folders."""
USUAL_FRAMES = 150
"""So many show a loss of 10 points by a camera's flaws, and cost a thousand predictions."""


class Counts(TypedDict):
    """The first six add up to the readable images."""

    train: int
    unlabeled: int
    val: int
    test: int
    duplicates: int
    """Training images that are identical to a held-out one, and so are left out."""
    unused: int
    """Unlabelled images in a held-out split, or in a group that was held out."""
    skipped: int
    conflicts: int
    """Those of `train` that have several labels, and are taught as if they had none."""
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
    estimated_accuracy: float
    estimated_interval: tuple[float, float]
    """Both only if held-out labels look wrong. The figures by class then use the likeliest ones."""
    accuracy_with_copies: float
    interval_with_copies: tuple[float, float]
    """Both only if `accuracy` leaves out held-out images that have a near-copy in training."""
    recall: list[float | None]
    recall_intervals: list[tuple[float, float] | None]
    precision: list[float | None]
    mean_recall: float
    macro_f1: float
    """This and the next six only with several labels. `accuracy` then needs every tag right."""
    macro_f1_interval: tuple[float, float]
    mean_average_precision: float
    f1: list[float | None]
    average_precision: list[float | None]
    precision_intervals: list[tuple[float, float] | None]
    thresholds: list[float]
    estimated_macro_f1: float
    """Only if held-out tags look missing."""
    parameters: int
    bytes: int
    latency_ms: float | None


class TeacherFigures(ModelFigures, total=False):
    glance_size: int
    close_looks: int
    """Both only after a glance: at which side, and how many images the teacher then saw."""
    glance_model: str
    """The untrained student that glanced. Without it, the glance was the teacher's own."""
    out_of_fold_accuracy: float | None
    near_chance: bool
    label_noise: float
    label_noise_interval: tuple[float, float] | None
    unseen_accuracy: float | None
    scoring_teacher: ScoringTeacher | None


class Threshold(TypedDict):
    at_least: float
    answered: float
    count: int
    accuracy: float
    interval: tuple[float, float]


class Confidence(TypedDict):
    is_calibrated: bool
    calibration_error: float
    thresholds: list[Threshold]
    recommended: float | None
    unfamiliar_above: float


class Kept(TypedDict):
    unfamiliar_above: float | None
    kept: float
    kept_interval: tuple[float, float]
    right: float | None
    """The share of the kept answers that is."""
    flat_refused: float
    others_refused: float | None


class Declining(Kept):
    min_confidence: float
    others: int
    """How many images of no class were tried."""
    kept_by_class: list[float | None]
    limits: list[Kept]


class Flawed(TypedDict):
    right: float
    change_interval: tuple[float, float]


class Frames(TypedDict):
    count: int
    clean: float
    """The share of those images that is right without a flaw."""
    flaws: dict[str, Flawed]


class Paired(TypedDict):
    verdict: str
    count: int
    accuracy: float
    old_accuracy: float
    interval: tuple[float, float]
    """Of the new accuracy minus the old or, with several labels, of the change in macro F1."""
    macro_f1: NotRequired[float]
    old_macro_f1: NotRequired[float]
    fixed: int
    broken: int


class Against(Paired):
    classes: dict[str, dict[str, int]]
    """Each one's `count`, `fixed` and `broken`."""
    added_classes: NotRequired[list[str]]
    removed_classes: NotRequired[list[str]]
    broken_images: list[str]
    trained_on: int
    """How many of the images either model was."""
    unseen: Paired | None
    """Without those, if there are both kinds."""


class CurriculumTrace(TypedDict):
    reason: str
    trials: NotRequired[list[str]]
    augment: NotRequired[str]
    balance: NotRequired[float]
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
    measured: int
    """How many images the figures are on."""
    held_out_groups: int
    multi_label: bool
    modality: str
    """`image` or `text`."""
    missing_held_out_tags: NotRequired[float]
    """Their estimated share."""
    wrong_held_out_labels: int
    """An estimate."""
    disputed_held_out_labels: int
    """Suspects that may as well mark a difference which the teacher cannot see."""
    measured_on_copies: list[str]
    """The classes whose held-out images all have a near-copy in training."""
    teacher: TeacherFigures
    student: ModelFigures
    confidence: NotRequired[Confidence]
    declining: NotRequired[Declining]
    frames: NotRequired[Frames]
    against: NotRequired[Against]
    int8: NotRequired[ModelFigures]
    litert: NotRequired[ModelFigures]
    litert_int8: NotRequired[ModelFigures]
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
    copies: dict[str, str]
    """For each held-out image that has one, a near-copy in training."""
    conflicts: dict[str, list[str]]
    deep_range: tuple[float, float] | None


class Card(TypedDict):
    name: str
    webp: NotRequired[str]
    words: NotRequired[list[tuple[str, float]]]
    """For a text, in place of `webp`: its pieces, each with its heat."""


class SuspectCard(Card):
    given: int | list[int]
    suggested: int | list[int]
    suspicion: float


class MistakeCard(Card):
    label: int | list[int]
    given: NotRequired[int]
    """Only if `label` is not the given one, but the likeliest."""
    answer: int | list[int]
    confidence: float
    tag: NotRequired[int]
    """With several labels, the one that `confidence` and `heat` are for."""
    suggested: NotRequired[int | list[int]]
    """Only if the label is a suspect."""
    heat: NotRequired[str]
    """A layer that shows what drove the answer, as WebP."""


Examples = TypedDict("Examples", {"class": int, "easiest": list[Card], "hardest": list[Card]})


class Gallery(TypedDict):
    """Its names lack the folders above the data, since a report gets sent to other people."""

    examples: list[Examples]
    suspects: list[SuspectCard]
    mistakes: list[MistakeCard]
    refused: list[MistakeCard]
    """The held-out images that are the most unfamiliar, of those over the limit."""
    skipped: list[tuple[str, str]]
    duplicates: list[tuple[str, str]]
    copies: list[tuple[str, str]]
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
    mean_average_precision: NotRequired[list[float]]
    mean: float
    """Of the comparison's `measure`, as `spread` and `difference` are."""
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
    measure: NotRequired[str]
    """`accuracy` or `mean_average_precision`."""
    counts: Counts
    measured: NotRequired[int]
    """How many images the accuracies are on."""
    measured_suspects: NotRequired[int]
    """How many of those have a suspect label, if that is enough to matter."""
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
    recall_interval: tuple[float, float] | None
    precision_interval: NotRequired[tuple[float, float] | None]
    f1: NotRequired[float | None]
    average_precision: NotRequired[float | None]
    threshold: NotRequired[float]


class Mistake(TypedDict):
    path: str
    text: NotRequired[str]
    label: str
    answer: str
    confidence: float


class Evaluation(TypedDict):
    accuracy: float
    interval: tuple[float, float]
    count: int
    modality: str
    mean_recall: float
    macro_f1: NotRequired[float]
    macro_f1_interval: NotRequired[tuple[float, float]]
    mean_average_precision: NotRequired[float]
    calibration_error: float
    classes: dict[str, ClassFigures]
    confusions: list[tuple[str, str, int]]
    mistakes: list[Mistake]
    unknown_classes: dict[str, int]
    """The images of each class that the model lacks. They are not in `count`."""
    trained_on: list[str] | None
    """The images that were trained on, or have a near-copy that was. None if that is not known."""
    unseen_accuracy: float | None
    unseen_interval: tuple[float, float] | None
    """Both without those images, if there are both kinds."""
    declining: Declining
    frames: Frames | None
    against: NotRequired[Against]
    estimated_accuracy: NotRequired[float]
    estimated_interval: NotRequired[tuple[float, float]]
    """Both from the run, if these are its held-out images and their labels look wrong."""
